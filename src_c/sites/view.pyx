# The format of an index, and reading it. A host leads to its answers, and an answer to its rules.
#
#   slot -> SiteRecord -> ResponseEntry -> Directory (group names -> section numbers)
#                                       -> PackedFile (section numbers -> programs) -> Program
#
# It holds offsets, not pointers, so any process can map it. For the same reason it has its own hash
# table, in which a slot is 32 bits of hash (the "tag") and 32 bits of offset. A site starts at an
# even offset, which leaves the lowest bit for TWIN_HELD.
#
# Every read of a mapped index goes through `index_read`, which verifies a block's checksum the
# first time it is read. A later write to the file is caught by `HostIndex.verify`. Until then the
# bytes may be anything, so no reader trusts a size or an offset.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

cdef enum:
    UNIT_BYTES = 16  # Offsets count in these, so an index holds up to 64 GiB.
    INDEX_BLOCK_BYTES = 1 << 12  # Tuned on test_web_shard.
    BLOCK_WORDS = INDEX_BLOCK_BYTES // 4
    GUESSED_SLOTS = 4
    TWIN_HELD = 1  # If it is clear, the index lacks this host with or without "www.".

# A URL's scheme, as a bit.
cdef enum:
    NO_SCHEME = 1
    HTTP = 2
    HTTPS = 4

SCHEME_BITS = {"": NO_SCHEME, "http": HTTP, "https": HTTPS}

# It is followed by its entries, best first, and by its host.
cdef struct SiteRecord:
    uint32_t entry_count
    uint16_t host_bytes
    uint8_t has_port  # If set, a URL with this host text must still be canonicalised.
    uint8_t plain_schemes  # Those that its first entry governs; 0 if it has none, or has a port.

# One answer. Its prefilter covers every group of its file, and settles most URLs without the file.
cdef struct ResponseEntry:
    double time  # NaN if it has none.
    Fold prefilter
    uint32_t file  # Both offsets are 0 if the file has no group and no preference.
    uint32_t directory
    Needles needles
    uint8_t schemes  # Of the URLs that it governs.
    uint8_t reason  # For a URL that no rule decides.

cdef ResponseEntry NO_ENTRY  # All zeros: it has no file.

cdef struct IndexLayout:
    uint64_t[3] seeds
    uint64_t size
    uint64_t slots_at
    uint64_t slot_mask

# What a search reads. It borrows everything.
cdef struct IndexView:
    const uint8_t* data
    const uint64_t* slots
    const uint64_t* checksums  # By block. NULL in memory, where nothing needs checking.
    uint8_t* checked  # A bit for each block. Threads that race may lose one, and check it again.
    IndexLayout layout
    bint google
    bint is_damaged
    uint32_t[BLOCK_WORDS] keys  # Of the checksums. Only a file needs them.


cdef void make_checksum_keys(IndexView* view) noexcept nogil:
    cdef uint32_t i
    for i in range(BLOCK_WORDS):
        view.keys[i] = <uint32_t>hash_seeded(Span(<const uint8_t*>&i, sizeof(i)), view.layout.seeds)


cdef uint64_t block_checksum(
    const IndexView* view, const uint8_t* block, size_t number
) noexcept nogil:
    """UMAC's hash NH, which compilers vectorise, plus the block's number."""
    cdef const uint32_t* words = <const uint32_t*>block
    cdef uint64_t total = number
    cdef size_t half = BLOCK_WORDS // 2, i
    for i in range(half):
        total += (
            <uint64_t><uint32_t>(words[i] + view.keys[i])
            * <uint32_t>(words[half + i] + view.keys[half + i])
        )
    return total


cdef inline bint _is_checked(const IndexView* view, size_t block) noexcept nogil:
    return view.checked[block // 8] >> block % 8 & 1


cdef inline const void* damaged(IndexView* view) noexcept nogil:
    view.is_damaged = True
    return NULL


cdef const void* _checked_read(IndexView* view, size_t start, size_t end) noexcept nogil:
    cdef size_t block
    if end > view.layout.size:
        return damaged(view)
    for block in range(
        start // INDEX_BLOCK_BYTES, (end + INDEX_BLOCK_BYTES - 1) // INDEX_BLOCK_BYTES
    ):
        if not _is_checked(view, block):
            if view.checksums[block] != block_checksum(
                view, view.data + block * INDEX_BLOCK_BYTES, block
            ):
                return damaged(view)
            view.checked[block // 8] |= 1 << block % 8
    return view.data + start


cdef inline const void* index_read(IndexView* view, size_t start, size_t size) noexcept nogil:
    """A pointer to `size` bytes, at least one, or NULL if they are damaged."""
    if view.checksums == NULL or (
        start + size <= view.layout.size and size <= INDEX_BLOCK_BYTES
        and _is_checked(view, start // INDEX_BLOCK_BYTES)
        & _is_checked(view, (start + size - 1) // INDEX_BLOCK_BYTES)
    ):
        return view.data + start
    return _checked_read(view, start, start + size)


cdef inline size_t offset_of(uint64_t units) noexcept nogil:
    return <size_t><uint32_t>units * UNIT_BYTES


cdef inline size_t site_offset(uint64_t slot) noexcept nogil:
    return offset_of(slot & ~<uint64_t>TWIN_HELD)


cdef inline const ResponseEntry* entries_of(const SiteRecord* site) noexcept nogil:
    return <const ResponseEntry*>(site + 1)


cdef inline uint32_t host_tag(const IndexView* view, Span host) noexcept nogil:
    return <uint32_t>hash_seeded(host, view.layout.seeds)


cdef inline size_t guess_place(const IndexView* view, uint32_t tag) noexcept nogil:
    """The likely slot of a tag: the first of GUESSED_SLOTS that has it. It is not verified."""
    cdef size_t place = tag, i
    for i in range(GUESSED_SLOTS - 1, -1, -1):  # Branchless: the match is unpredictable.
        place = rf_if_below(
            view.slots[(tag + i) & view.layout.slot_mask] >> 32 ^ tag, 1, tag + i, place
        )
    return place & view.layout.slot_mask


cdef inline void prefetch_bytes(const IndexView* view, size_t offset, size_t last) noexcept nogil:
    """Prefetch the byte at any offset, and the one `last` bytes further."""
    rf_prefetch(<void*>(<size_t>view.data + offset))
    rf_prefetch(<void*>(<size_t>view.data + offset + last))


cdef inline const SiteRecord* site_at(
    IndexView* view, size_t place, Span host, bint is_trusted
) noexcept nogil:
    """The site in a slot, if it is this host's and is not damaged. Only memory is trusted."""
    if not is_trusted and index_read(view, view.layout.slots_at + 8 * place, 8) == NULL:
        return NULL
    cdef size_t offset = site_offset(view.slots[place])
    if not offset or not is_trusted and index_read(view, offset, sizeof(SiteRecord)) == NULL:
        return NULL
    cdef const SiteRecord* site = <const SiteRecord*>(view.data + offset)
    cdef size_t host_at = sizeof(SiteRecord) + site.entry_count * sizeof(ResponseEntry)
    cdef Span stored = Span(<const uint8_t*>site + host_at, site.host_bytes)
    if not is_trusted and index_read(view, offset, host_at + stored.length) == NULL:
        return NULL
    return site if same_bytes(host, stored) else NULL


cdef const SiteRecord* find_site(
    IndexView* view, Span host, uint32_t tag, size_t* place
) noexcept nogil:
    """A host's site and the `place` of its slot; NULL if the index lacks it, or is damaged."""
    cdef const SiteRecord* site
    cdef size_t i
    for i in range(view.layout.slot_mask + 1):
        place[0] = (tag + i) & view.layout.slot_mask
        if not (index_read(view, view.layout.slots_at + 8 * place[0], 8) and view.slots[place[0]]):
            break
        if view.slots[place[0]] >> 32 == tag:
            site = site_at(view, place[0], host, False)
            if site != NULL:
                return site
    return NULL


cdef inline const ResponseEntry* entry_in_force(
    const SiteRecord* site, uint8_t scheme, const double* as_of, bint is_for_log=False
) noexcept nogil:
    """The best answer for a scheme, dated at or before `as_of` if that is given; or NULL.

    For a log, an undated answer is always in force. An outage is skipped, so that a failure to
    fetch never makes a request a violation.
    """
    cdef const ResponseEntry* entry = entries_of(site)
    for _ in range(site.entry_count):
        if entry.schemes & scheme and (
            not entry.time > as_of[0] and entry.reason != BY_OUTAGE if is_for_log
            else as_of == NULL or entry.time <= as_of[0]
        ):
            return entry
        entry += 1
    return NULL
