# An index of hosts for one dialect, which serves every agent, use and time. It either grows in
# memory as hosts are loaded, or holds a whole store in a mapped file. `view.pyx` has its format.

cimport cython
from libc.math cimport NAN
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcpy

import os

cdef enum:
    CACHE_LINE_BYTES = 64
    WRITTEN_BYTES = 1 << 21  # Linux can cache a file in huge pages if it is written in these units.
    # A lookup in a file that is not cached takes about as long as reading this much in sequence.
    LOOKUP_BYTES = 1 << 17
    LEAST_RANDOM_LOOKUPS = 4096

INDEX_MAGIC = b"robotsfast index"  # It fills the first unit, so that no offset is 0.

# A tombstone: it matches no host, and probing goes on.
cdef uint64_t REMOVED_SLOT = <uint64_t>1 << 32


cdef inline void _place_slot(uint64_t* slots, size_t mask, uint64_t slot) noexcept nogil:
    """Robin Hood insertion, which keeps nearly all slots within GUESSED_SLOTS of their home."""
    cdef size_t place = slot >> 32 & mask
    while slots[place]:
        if (place - (slots[place] >> 32)) & mask < (place - (slot >> 32)) & mask:
            slots[place], slot = slot, slots[place]
        place = (place + 1) & mask
    slots[place] = slot


@cython.final
cdef class HostIndex:
    """Made by `new_index` or `mapped_index`.

    Any number of threads may search a complete one. One that grows has one owner at a time.
    """

    cdef IndexView view
    cdef readonly bint is_complete  # It has every host of its source.
    cdef bint is_one_site  # Every URL, even a bare path, uses the entries of the empty host.
    cdef Packer packer
    cdef Buffer files  # ResponseEntry: by a body's number, the fields that come from its file.
    cdef size_t site_count
    cdef Buffer checksums  # uint64_t, for each block taken
    cdef const uint8_t[::1] mapped
    cdef object has_changed
    cdef object read_ahead
    cdef size_t random_lookups_left  # Threads that race only make it last longer.

    def __dealloc__(self):
        release(<void*>self.view.slots if self.view.checksums == NULL else self.view.checked)
        buffer_release(&self.checksums)
        buffer_release(&self.files)

    cdef size_t size_bytes(self) noexcept:
        """The memory that it owns."""
        if self.packer is None:
            return 0
        return (
            self.packer.data.capacity + table_bytes(&self.packer.shared) + self.files.capacity
            + 8 * (self.view.layout.slot_mask + 1)
        )

    cpdef bint verify(self) except -1:
        """Whether everything read from it so far was intact."""
        if self.has_changed is not None and self.has_changed():
            self.view.is_damaged = True
        return not self.view.is_damaged

    cdef inline int count_lookups(self, size_t count) except -1 nogil:
        """Start reading ahead in a mapped file, once reading page by page would cost more."""
        cdef size_t left = self.random_lookups_left
        if rf_unlikely(left):
            self.random_lookups_left = left - min(left, count)
            if count >= left:
                with gil:
                    self.read_ahead()
        return 0

    def verify_whole(self):
        with nogil:
            self.count_lookups(self.random_lookups_left)
            index_read(&self.view, 0, self.view.layout.size)
        return self.verify()

    cdef int _reserve_slots(self, size_t site_count) except -1 nogil:
        # A small table stays sparse, since each extra probe is a mispredicted branch.
        cdef size_t spread = 16 if site_count < 2048 else 3, count = self.view.layout.slot_mask + 1
        while spread * site_count >= 2 * (count - 1):
            count *= 2
        return self._resize_slots(count) if count > self.view.layout.slot_mask + 1 else 0

    cdef int _resize_slots(self, size_t count) except -1 nogil:
        cdef uint64_t* slots = <uint64_t*>allocate_zeros(count, sizeof(uint64_t))
        cdef size_t i
        check_memory(NO_MEMORY if slots == NULL else 0)
        for i in range(self.view.layout.slot_mask + 1 if self.view.slots != NULL else 0):
            if self.view.slots[i] and self.view.slots[i] != REMOVED_SLOT:
                _place_slot(slots, count - 1, self.view.slots[i])
        release(<void*>self.view.slots)
        self.view.slots, self.view.layout.slot_mask = slots, count - 1
        return 0

    cdef int _require_growing(self) except -1:
        if self.is_complete:
            raise ValueError("the index is complete")
        return 0

    cdef void _follow_data(self) noexcept:
        self.view.data, self.view.layout.size = self.packer.data.data, self.packer.data.size

    def add(self, IndexChunk chunk not None):
        """Add sites that it lacks. Chunks that share body numbers must be added in order."""
        cdef const ChunkSite* sites = <ChunkSite*>chunk.sites.data
        cdef const ResponseEntry* entries = <ResponseEntry*>chunk.entries.data
        cdef size_t i
        self._require_growing()
        if chunk.known_count > self.files.size // sizeof(ResponseEntry):
            raise ValueError("the chunk is out of turn")
        self.files.size = chunk.known_count * sizeof(ResponseEntry)
        try:
            with nogil:
                # Site records are kept together, apart from the files, so more of them stay cached.
                for i in range(chunk.texts.size // sizeof(Span)):
                    self._add_file((<Span*>chunk.texts.data)[i])
                self._reserve_slots(self.site_count + chunk.site_count)
                for i in range(chunk.site_count):
                    self._add_site(sites[i].host, entries, sites[i].entry_count)
                    entries += sites[i].entry_count
        finally:
            self.packer.release_working_space()
            self._follow_data()

    def hold_one_site(self, dict files not None):
        """Apply {time: Robots} to every URL. Give the latest first; a negative time is undated."""
        cdef ResponseEntry entry = NO_ENTRY
        cdef Buffer entries = Buffer(NULL, 0, 0)
        cdef Robots robots
        self._require_growing()
        entry.schemes, entry.reason, self.files.size = NO_SCHEME | HTTP | HTTPS, BY_DEFAULT, 0
        try:
            for time, robots in files.items():
                self._add_file(robots.file.document.text)
                entry.time, entry.file = time if time >= 0 else NAN, entry.file + 1
                push_bytes(&entries, &entry, sizeof(ResponseEntry))
            self._add_site(Span(<const uint8_t*>"", 0), <ResponseEntry*>entries.data, entry.file)
        finally:
            buffer_release(&entries)
            self._follow_data()
        self.is_complete = self.is_one_site = True

    cdef int _add_file(self, Span text) except -1 nogil:
        cdef ResponseEntry* entry = <ResponseEntry*>push_zeros(&self.files, sizeof(ResponseEntry))
        return self.packer.pack(text, self.view.google, entry)

    cdef int _add_site(self, Span host, const ResponseEntry* given, size_t count) except -1 nogil:
        """Add one site. In `given`, each entry's `file` is a body's number, or 0 for none."""
        cdef size_t size = sizeof(SiteRecord) + count * sizeof(ResponseEntry) + host.length
        push_zeros(&self.packer.data, -offset_of(self.packer.next_offset()) % (2 * UNIT_BYTES))
        cdef size_t rest_of_line = -offset_of(self.packer.next_offset()) % CACHE_LINE_BYTES
        if rest_of_line < size <= CACHE_LINE_BYTES:  # Most sites then cost one cache miss.
            push_zeros(&self.packer.data, rest_of_line)
        cdef uint64_t units = self.packer.next_offset()
        cdef SiteRecord* site = <SiteRecord*>push_zeros(&self.packer.data, size)
        cdef ResponseEntry* entries = <ResponseEntry*>entries_of(site)
        cdef size_t i
        site[0] = SiteRecord(count, host.length, memchr(host.text, c":", host.length) != NULL, 0)
        site.plain_schemes = given.schemes if count and not site.has_port else 0
        for i in range(count):
            if given[i].file:
                entries[i] = (<ResponseEntry*>self.files.data)[given[i].file - 1]
            entries[i].time, entries[i].schemes = given[i].time, given[i].schemes
            entries[i].reason = given[i].reason
        memcpy(entries + count, host.text, host.length)
        units |= <uint64_t>host_tag(&self.view, host) << 32 | self._flag_twin(host)
        _place_slot(<uint64_t*>self.view.slots, self.view.layout.slot_mask, units)
        self.site_count += 1
        return 0

    cdef uint64_t _flag_twin(self, Span host) noexcept nogil:
        """Set TWIN_HELD on the slot of a new host's twin, and return the flag for its own slot.

        Earlier sites may be on disk by now, so it goes by tags. A false match only costs a lookup.
        """
        cdef uint8_t[WWW_BYTES + MAX_HOST_BYTES] room
        if not has_twins(host):
            return 0
        cdef uint64_t* slots = <uint64_t*>self.view.slots
        cdef uint32_t tag = host_tag(&self.view, www_twin(host, room))
        cdef size_t place = tag & self.view.layout.slot_mask
        # "www.a" may come later, and will flag only "a".
        cdef uint64_t flag = TWIN_HELD * has_www(without_www(host))
        while slots[place]:
            if slots[place] >> 32 == tag:
                slots[place] |= TWIN_HELD
                flag = TWIN_HELD
            place = (place + 1) & self.view.layout.slot_mask
        return flag

    cdef void remove(self, Span host) noexcept nogil:
        """Forget a host of a growing index, if it is there. Its bytes stay."""
        cdef size_t place
        if find_site(&self.view, host, host_tag(&self.view, host), &place) != NULL:
            (<uint64_t*>self.view.slots)[place] = REMOVED_SLOT

    def take(self):
        """Remove and return the bytes that are ready to write. After this it cannot be searched."""
        self._require_growing()
        return self._take(WRITTEN_BYTES)

    cdef bytes _take(self, size_t unit):
        cdef Buffer* data = &self.packer.data
        cdef size_t size = data.size - data.size % unit, at
        cdef uint64_t total
        if size and not self.packer.taken_bytes:
            make_checksum_keys(&self.view)
        for at in range(0, size, <size_t>INDEX_BLOCK_BYTES):
            total = block_checksum(
                &self.view, data.data + at, (self.packer.taken_bytes + at) // INDEX_BLOCK_BYTES
            )
            buffer_append(&self.checksums, &total, sizeof(total))
        taken = bytes_of(Span(data.data, size))
        if size:
            memcpy(data.data, data.data + size, data.size - size)
        data.size -= size
        self.packer.taken_bytes += size
        return taken

    def finish(self, write):
        """Pass the rest of its bytes to `write`, and return its layout."""
        self._require_growing()
        cdef Buffer* data = &self.packer.data
        cdef size_t size = 8 * (self.view.layout.slot_mask + 1), piece = min(size, <size_t>1 << 20)
        cdef size_t at
        self.view.layout.slots_at = self.packer.next_offset() * UNIT_BYTES
        for at in range(0, size, piece):
            push_bytes(data, <const uint8_t*>self.view.slots + at, piece)
            write(self.take())
        push_zeros(data, -data.size % INDEX_BLOCK_BYTES)
        write(self._take(INDEX_BLOCK_BYTES))
        write(bytes_of(Span(self.checksums.data, self.checksums.size)))
        self.view.layout.size = self.packer.taken_bytes
        return bytes_of(Span(<const uint8_t*>&self.view.layout, sizeof(IndexLayout)))


def new_index(dialect, tuple read_preference not None, read_delay):
    """An empty index. It needs each use's `read_line`, and a reader of Crawl-delay."""
    cdef HostIndex index = HostIndex.__new__(HostIndex)
    index.view.google, index.packer = is_google(dialect), Packer(read_preference, read_delay)
    index.view.layout.seeds = memoryview(os.urandom(24)).cast("Q").tolist()
    push_bytes(&index.packer.data, span_of(INDEX_MAGIC).text, UNIT_BYTES)
    index._follow_data()
    index._resize_slots(16)
    return index


def mapped_index(
    dialect, const uint8_t[::1] mapped not None, bytes layout not None, has_changed, read_ahead
):
    """Open the bytes from `take` and `finish`.

    `has_changed()` reports a write to the file. `read_ahead()` is called once the job proves large.
    """
    cdef HostIndex index = HostIndex.__new__(HostIndex)
    cdef IndexView* view = &index.view
    if len(layout) != sizeof(IndexLayout):
        raise ValueError("not the layout of an index")
    memcpy(&view.layout, <const char*>layout, sizeof(IndexLayout))
    cdef size_t size = view.layout.size
    if not size or <size_t>len(mapped) < size + size // INDEX_BLOCK_BYTES * sizeof(uint64_t):
        raise ValueError("the index is cut short")
    index.mapped, index.has_changed, index.is_complete = mapped, has_changed, True
    make_checksum_keys(view)
    index.read_ahead = read_ahead
    index.random_lookups_left = max(size // LOOKUP_BYTES, <size_t>LEAST_RANDOM_LOOKUPS)
    view.google, view.data = is_google(dialect), &mapped[0]
    view.checksums = <const uint64_t*>(view.data + size)
    view.slots = <const uint64_t*>(view.data + view.layout.slots_at)
    view.checked = <uint8_t*>allocate_zeros(size // INDEX_BLOCK_BYTES // 8 + 1, 1)
    check_memory(NO_MEMORY if view.checked == NULL else 0)
    return index
