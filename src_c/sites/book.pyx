# A book: many sites' packed files, found by host. It grows in memory, or is a mapped file.
#
# It holds offsets in place of pointers, so the bytes that one process wrote serve any other. That
# is also why it has a table of its own: each slot is 32 bits of hash and 32 of offset.
#
# A mapped book is trusted only block by block. Every read goes through `book_read`, which checks a
# block's sum the first time that it is touched, so damage is found before it can be believed.

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy

import os

cdef enum:
    UNIT_BYTES = 16  # Offsets count in these, so a book holds up to 64 GiB.
    SUMMED_BYTES = 1 << 12  # Tuned on test_web_shard.
    GUESSED_SLOTS = 4
    WRITTEN_BYTES = 1 << 21  # Linux caches a file that is written this way in huge pages.

# It is followed by its steps, best first, and by its host.
cdef struct Site:
    uint32_t step_count
    uint16_t host_bytes
    uint16_t has_port  # Then the same text in a URL may stand for another origin.

cdef struct Layout:
    uint64_t[3] seeds
    uint64_t size
    uint64_t slots_at
    uint64_t slot_mask

# What a search reads. It borrows everything.
cdef struct Pages:
    const uint8_t* data
    const uint64_t* slots
    const uint64_t* sums  # By block. NULL in memory, where nothing needs checking.
    uint8_t* checked  # A bit for each block. Threads that race may lose one, and check it again.
    Layout layout
    bint is_damaged


cdef uint64_t _block_sum(const Layout* layout, const uint8_t* block, size_t number) noexcept nogil:
    cdef uint64_t[4] lanes = [1, 2, 3, 4]
    cdef const uint8_t* end = block + SUMMED_BYTES
    cdef uint64_t seed = layout.seeds[0], other = layout.seeds[1] + number
    cdef size_t i
    while block < end:
        for i in range(4):
            lanes[i] += rf_fold_multiply(
                rf_load8(block + 16 * i) ^ seed, rf_load8(block + 16 * i + 8) ^ other
            )
        seed += layout.seeds[2]
        block += 64
    return hash_seeded(Span(<const uint8_t*>lanes, sizeof(lanes)), layout.seeds)


cdef inline bint _is_checked(const Pages* pages, size_t block) noexcept nogil:
    return pages.checked[block // 8] >> block % 8 & 1


cdef bint _check_blocks(Pages* pages, size_t start, size_t end) noexcept nogil:
    cdef size_t block
    if end > pages.layout.size:
        pages.is_damaged = True
        return False
    for block in range(start // SUMMED_BYTES, (end - 1) // SUMMED_BYTES + 1):
        if not _is_checked(pages, block):
            if pages.sums[block] != _block_sum(
                &pages.layout, pages.data + block * SUMMED_BYTES, block
            ):
                pages.is_damaged = True
                return False
            pages.checked[block // 8] |= 1 << block % 8
    return True


cdef inline const void* book_read(Pages* pages, size_t start, size_t size) noexcept nogil:
    """Those bytes, or NULL if they are damaged."""
    if pages.sums == NULL or (
        start + size <= pages.layout.size and size <= SUMMED_BYTES
        and _is_checked(pages, start // SUMMED_BYTES)
        & _is_checked(pages, (start + size - 1) // SUMMED_BYTES)
    ) or _check_blocks(pages, start, start + size):
        return pages.data + start
    return NULL


cdef inline size_t offset_of(uint64_t units) noexcept nogil:
    return <size_t><uint32_t>units * UNIT_BYTES


cdef inline const Step* steps_of(const Site* site) noexcept nogil:
    return <const Step*>(site + 1)


cdef inline uint32_t host_tag(const Pages* pages, Span host) noexcept nogil:
    return <uint32_t>hash_seeded(host, pages.layout.seeds)


cdef inline size_t guess_place(const Pages* pages, uint32_t tag) noexcept nogil:
    """The likely slot of a tag: the first of a few that has it. Nothing is checked."""
    cdef size_t place = tag, i
    for i in range(GUESSED_SLOTS - 1, -1, -1):  # With no branch, since no guess would be good.
        place = rf_if_below(
            pages.slots[(tag + i) & pages.layout.slot_mask] >> 32 ^ tag, 1, tag + i, place
        )
    return place & pages.layout.slot_mask


cdef inline size_t guess_site(const Pages* pages, uint32_t tag) noexcept nogil:
    """The likely offset of a site. Nothing is checked, so it serves only to `touch_all`."""
    return offset_of(pages.slots[guess_place(pages, tag)])


cdef inline size_t guess_file(const Pages* pages, size_t site) noexcept nogil:
    """As `guess_site`, for the file of the first answer of the site at an offset."""
    if site + sizeof(Site) + sizeof(Step) > pages.layout.size:
        return 0
    return offset_of(steps_of(<const Site*>(pages.data + site)).file)


cdef inline size_t guess_patterns(const Pages* pages, size_t file, size_t bucket) noexcept nogil:
    """As `guess_site`, for a bucket of the first program of the file at an offset."""
    cdef size_t patterns = file + sizeof(PackedFile) + PROGRAM_HEAD_BYTES
    if not file or patterns > pages.layout.size:
        return 0
    cdef const Program* program = first_program(<const PackedFile*>(pages.data + file))
    return patterns + program.bucket_starts[bucket] * sizeof(Pattern)


cdef inline void touch_all(
    const Pages* pages, const size_t* offsets, size_t count, size_t further
) noexcept nogil:
    """Bring bytes into the cache, so that the waits for them overlap."""
    cdef size_t i
    for i in range(count):
        rf_touch(pages.data + min(offsets[i] + further, pages.layout.size - 1))


cdef inline const Site* site_at(Pages* pages, size_t place, Span host) noexcept nogil:
    """The site in a slot, if it is this host's and is not damaged."""
    if book_read(pages, pages.layout.slots_at + 8 * place, 8) == NULL:
        return NULL
    cdef size_t offset = offset_of(pages.slots[place])
    cdef const Site* site = <const Site*>book_read(pages, offset, sizeof(Site))
    if not offset or site == NULL:
        return NULL
    cdef size_t steps_end = sizeof(Site) + site.step_count * sizeof(Step)
    if book_read(pages, offset, steps_end + site.host_bytes) == NULL:
        return NULL
    return site if same_bytes(Span(<uint8_t*>site + steps_end, site.host_bytes), host) else NULL


cdef const Site* find_site(Pages* pages, Span host, uint32_t tag) noexcept nogil:
    """NULL if the book lacks it, or is damaged."""
    cdef size_t place = tag & pages.layout.slot_mask
    cdef const Site* site = NULL
    while site == NULL and book_read(pages, pages.layout.slots_at + 8 * place, 8) != NULL:
        if not pages.slots[place]:
            break
        if pages.slots[place] >> 32 == tag:
            site = site_at(pages, place, host)
        place = (place + 1) & pages.layout.slot_mask
    return site


cdef inline const PackedFile* find_file(Pages* pages, uint32_t units) noexcept nogil:
    """NULL if it is damaged."""
    cdef const PackedFile* file = <const PackedFile*>book_read(pages, offset_of(units), 8)
    if file == NULL or book_read(pages, offset_of(units), file.size) == NULL:
        return NULL
    return file


cdef inline void _place_slot(uint64_t* slots, size_t mask, uint64_t slot) noexcept nogil:
    cdef size_t place = slot >> 32
    while slots[place & mask]:
        place += 1
    slots[place & mask] = slot


@cython.final
cdef class Book:
    """Sites, packed for one question. It starts empty, unless it is given what `take` gave.

    Any number of threads may search a mapped one. One that grows has one owner at a time.
    """

    cdef Question question
    cdef Pages pages
    cdef Buffer data
    cdef Packer packer
    cdef Buffer files  # Step: by a body's number, the fields that come from its packed file.
    cdef size_t taken_bytes
    cdef size_t site_count
    cdef Buffer sums  # uint64_t, for each block taken
    cdef const uint8_t[::1] mapped

    def __cinit__(self, Question question not None, mapped=None, bytes layout=None):
        self.question, self.packer.out = question, &self.data
        if mapped is None:
            self.pages.layout.seeds = memoryview(os.urandom(24)).cast("Q").tolist()
            push_zeros(&self.data, UNIT_BYTES)  # No offset is 0.
            self.pages.data, self.pages.layout.size = self.data.data, self.data.size
            self._resize_slots(16)
            return
        self.mapped = mapped
        if layout is None or len(layout) != sizeof(Layout):
            raise ValueError("not the layout of a book")
        memcpy(&self.pages.layout, <const char*>layout, sizeof(Layout))
        cdef size_t size = self.pages.layout.size
        if <size_t>len(self.mapped) < size + size // SUMMED_BYTES * sizeof(uint64_t):
            raise ValueError("the book is cut short")
        self.pages.checked = <uint8_t*>allocate_zeros(size // SUMMED_BYTES // 8 + 1, 1)
        if self.pages.checked == NULL:
            raise MemoryError
        self.pages.data = &self.mapped[0]
        self.pages.slots = <const uint64_t*>(self.pages.data + self.pages.layout.slots_at)
        self.pages.sums = <const uint64_t*>(self.pages.data + size)

    def __dealloc__(self):
        release(<void*>self.pages.slots if self.pages.sums == NULL else self.pages.checked)
        buffer_release(&self.data)
        buffer_release(&self.sums)
        buffer_release(&self.files)
        packer_release(&self.packer)

    @property
    def is_damaged(self):
        return self.pages.is_damaged

    @property
    def is_mapped(self):
        """If so, it has every site of its store."""
        return self.pages.sums != NULL

    @property
    def size_bytes(self):
        """The memory that it owns."""
        slots = 8 * (self.pages.layout.slot_mask + 1) * (self.data.size > 0)
        return self.data.capacity + self.files.capacity + slots

    cdef int _reserve_slots(self, size_t site_count) except -1 nogil:
        # A small table stays sparse, since a probe that goes on is a mispredicted branch.
        cdef size_t spread = 16 if site_count < 2048 else 3, count = self.pages.layout.slot_mask + 1
        while spread * site_count >= 2 * (count - 1):
            count *= 2
        return self._resize_slots(count) if count > self.pages.layout.slot_mask + 1 else 0

    cdef int _resize_slots(self, size_t count) except -1 nogil:
        cdef uint64_t* slots = <uint64_t*>allocate_zeros(count, sizeof(uint64_t))
        cdef size_t i
        check_memory(NO_MEMORY if slots == NULL else 0)
        for i in range(self.pages.layout.slot_mask + 1 if self.pages.slots != NULL else 0):
            if self.pages.slots[i]:
                _place_slot(slots, count - 1, self.pages.slots[i])
        release(<void*>self.pages.slots)
        self.pages.slots, self.pages.layout.slot_mask = slots, count - 1
        return 0

    cdef uint64_t _next_offset(self) except 0 nogil:
        push_zeros(&self.data, -self.data.size % UNIT_BYTES)
        cdef uint64_t units = (self.taken_bytes + self.data.size) // UNIT_BYTES
        if units >> 32:
            with gil:
                raise OverflowError("the book is full")
        return units

    def add(self, Draft draft not None):
        """Add sites that it lacks. A draft that knew bodies must follow those that had them."""
        cdef const DraftSite* sites = <DraftSite*>draft.sites.data
        cdef const Step* steps = <Step*>draft.steps.data
        cdef size_t i
        if self.pages.sums != NULL:
            raise ValueError("a mapped book cannot grow")
        if draft.known_count > self.files.size // sizeof(Step):
            raise ValueError("the draft is out of turn")
        self.files.size = draft.known_count * sizeof(Step)
        try:
            with nogil:
                # Sites lie together, apart from their files, so that more of them stay in cache.
                for i in range(draft.texts.size // sizeof(Span)):
                    self._add_file((<Span*>draft.texts.data)[i])
                self._reserve_slots(self.site_count + draft.site_count)
                for i in range(draft.site_count):
                    self._add_site(sites[i].host, steps, sites[i].step_count)
                    steps += sites[i].step_count
        finally:
            self.pages.data, self.pages.layout.size = self.data.data, self.data.size

    cdef int _add_file(self, Span text) except -1 nogil:
        cdef Step* summary = <Step*>push_zeros(&self.files, sizeof(Step))
        cdef uint64_t units = self._next_offset()
        cdef size_t start = self.data.size
        self.question.pack(&self.packer, text)
        if self.data.size - start == sizeof(PackedFile):  # It refuses nothing.
            self.data.size = start
            return 0
        cdef const PackedFile* file = <PackedFile*>(self.data.data + start)
        summary.file = units
        if file.pattern_count:  # Else it is packed whole.
            sum_up_file(summary, file)
        return 0

    cdef int _add_site(self, Span host, const Step* drafted, size_t step_count) except -1 nogil:
        cdef uint64_t units = self._next_offset()
        cdef Site* site = <Site*>push_zeros(
            &self.data, sizeof(Site) + step_count * sizeof(Step) + host.length
        )
        cdef Step* steps = <Step*>steps_of(site)
        cdef size_t i
        site[0] = Site(step_count, host.length, memchr(host.text, c":", host.length) != NULL)
        for i in range(step_count):
            if drafted[i].file:
                steps[i] = (<Step*>self.files.data)[drafted[i].file - 1]
            steps[i].time, steps[i].schemes = drafted[i].time, drafted[i].schemes
            steps[i].reason = drafted[i].reason
        memcpy(steps + step_count, host.text, host.length)
        units |= <uint64_t>host_tag(&self.pages, host) << 32
        _place_slot(<uint64_t*>self.pages.slots, self.pages.layout.slot_mask, units)
        self.site_count += 1
        return 0

    def take(self):
        """Remove and return the bytes that are ready to be saved. It can no longer be searched."""
        return self._take(WRITTEN_BYTES)

    cdef bytes _take(self, size_t unit):
        cdef size_t size = self.data.size - self.data.size % unit, at
        cdef uint64_t total
        for at in range(0, size, <size_t>SUMMED_BYTES):
            total = _block_sum(
                &self.pages.layout, self.data.data + at, (self.taken_bytes + at) // SUMMED_BYTES
            )
            buffer_append(&self.sums, &total, sizeof(total))
        taken = bytes_of(Span(self.data.data, size))
        if size:
            memcpy(self.data.data, self.data.data + size, self.data.size - size)
        self.data.size -= size
        self.taken_bytes += size
        return taken

    def finish(self, write):
        """Pass the rest of its bytes to `write`, and return its layout."""
        cdef size_t size = 8 * (self.pages.layout.slot_mask + 1), piece = min(size, <size_t>1 << 20)
        cdef size_t at
        self.pages.layout.slots_at = self._next_offset() * UNIT_BYTES
        for at in range(0, size, piece):
            push_bytes(&self.data, <const uint8_t*>self.pages.slots + at, piece)
            write(self.take())
        push_zeros(&self.data, -self.data.size % SUMMED_BYTES)
        write(self._take(SUMMED_BYTES))
        write(bytes_of(Span(self.sums.data, self.sums.size)))
        self.pages.layout.size = self.taken_bytes
        return bytes_of(Span(<const uint8_t*>&self.pages.layout, sizeof(Layout)))
