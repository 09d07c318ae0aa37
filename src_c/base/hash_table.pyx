# The hash function, and the hash table: open addressing, linear probing, at most half full.
#
# A table is used in one of two ways. With `table_find` and `table_add`, slots point to entries, and
# keys are compared in full. With `table_get` and `table_claim`, a key is identified by its hash
# alone, and a slot is any struct that starts with that hash.
#
# Keys are untrusted, so the hash is seeded afresh in each process. A hash is never 0, which marks a
# free slot.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

import os

# Each entry starts with its key, a Span.
cdef struct HashSlot:
    uint64_t hash
    Span* entry  # NULL if the slot is free.

# It owns `slots`, and borrows the entries. All zeros is an empty one.
cdef struct HashTable:
    HashSlot* slots
    size_t mask
    size_t count
    size_t slot_bytes

cdef uint64_t[3] HASH_SEEDS = memoryview(os.urandom(24)).cast("Q").tolist()
cdef uint64_t[8] BLOCK_KEY = memoryview(os.urandom(64)).cast("Q").tolist()


cdef inline uint64_t _mix(
    uint64_t state, uint64_t first, uint64_t second, uint64_t ignored, uint64_t seed
) noexcept nogil:
    return rf_fold_multiply((first | ignored) ^ seed, (second | ignored) ^ state)


cdef inline size_t _inner_step(size_t length) noexcept nogil:
    """Four loads cover 8 to 32 bytes: one at each end, and one this far in from each end."""
    return rf_if_below(length, 16, length - 8, 8)


cdef inline uint64_t _hash(Span key, uint64_t ignored, const uint64_t* seeds) noexcept nogil:
    cdef const uint8_t* at = key.text
    cdef const uint8_t* end = at + key.length
    cdef uint64_t first, last, state = seeds[1] + key.length * seeds[2]
    cdef size_t step
    if rf_unlikely(key.length < 8):
        first, last = first_word(key, at), 0
    else:
        while end - at > 32:
            state = _mix(state, rf_load8(at), rf_load8(at + 8), ignored, seeds[0])
            at += 16
        step = _inner_step(end - at)
        state = _mix(state, rf_load8(at), rf_load8(at + step), ignored, seeds[0])
        first, last = rf_load8(end - 8 - step), rf_load8(end - 8)
    return _mix(state, first, last, ignored, seeds[0]) | <uint64_t>1 << 63


cdef inline uint64_t hash_bytes(Span key) noexcept nogil:
    return _hash(key, 0, HASH_SEEDS)


cdef inline uint64_t hash_padded(Span key) noexcept nogil:
    """Another hash, quicker for long keys of mixed lengths. It reads up to 64 bytes past one."""
    cdef uint64_t state = HASH_SEEDS[1] + key.length * HASH_SEEDS[2]
    cdef uint64_t[2] sums
    cdef int64_t left = key.length
    while True:
        rf_sum_products(key.text, rf_if_below(left, 64, left, 64), <uint8_t*>BLOCK_KEY, sums)
        state = _mix(state, sums[0], sums[1], 0, HASH_SEEDS[0])
        key.text, left = key.text + 64, left - 64
        if left <= 0:
            return state | <uint64_t>1 << 63


cdef inline uint64_t hash_seeded(Span key, const uint64_t* seeds) noexcept nogil:
    """For a table that outlives the process, and so keeps three seeds of its own."""
    return _hash(key, 0, seeds)


cdef inline uint64_t hash_ignoring_case(Span key) noexcept nogil:
    """A hash that ignores bit 0x20, ASCII's case bit, in every byte."""
    return _hash(key, 0x2020202020202020ULL, HASH_SEEDS)


cdef inline uint64_t hash_pair(uint64_t first, uint64_t second) noexcept nogil:
    cdef uint64_t[2] words = [first, second]
    return hash_bytes(Span(<const uint8_t*>words, sizeof(words)))


cdef inline bint same_bytes(Span a, Span b) noexcept nogil:
    cdef size_t last = a.length - 8, step = _inner_step(a.length)
    if a.length != b.length:
        return False
    if last > 24:
        return memcmp(a.text, b.text, a.length) == 0
    return not (
        (rf_load8(a.text) ^ rf_load8(b.text)) | (rf_load8(a.text + step) ^ rf_load8(b.text + step))
        | (rf_load8(a.text + last - step) ^ rf_load8(b.text + last - step))
        | (rf_load8(a.text + last) ^ rf_load8(b.text + last))
    )


cdef inline size_t table_capacity(const HashTable* table) noexcept nogil:
    return table.mask + 1 if table.slots != NULL else 0


cdef inline HashSlot* table_home(const HashTable* table, uint64_t hash) noexcept nogil:
    """The first slot to probe for a hash. Pass a number below the capacity to get that slot."""
    return <HashSlot*>(<uint8_t*>table.slots + (hash & table.mask) * table.slot_bytes)


cdef inline void* table_find(const HashTable* table, Span key, uint64_t hash) noexcept nogil:
    cdef size_t at = hash & table.mask
    while table.slots[at].hash:
        if table.slots[at].hash == hash and same_bytes(table.slots[at].entry[0], key):
            return table.slots[at].entry
        at = (at + 1) & table.mask
    return NULL


cdef inline HashSlot* _probe(const HashTable* table, uint64_t hash, uint64_t sought) noexcept nogil:
    """The first slot, from the home of `hash` on, that is free or holds `sought`."""
    while table_home(table, hash).hash != sought and table_home(table, hash).hash:
        hash += 1
    return table_home(table, hash)


cdef int table_resize(HashTable* table, size_t capacity) noexcept nogil:
    """Allocate or rehash the table. `capacity` must be a power of two."""
    cdef HashTable old = table[0]
    cdef size_t i, slot_bytes = max(table.slot_bytes, sizeof(HashSlot))
    cdef HashSlot* slot = <HashSlot*>allocate_zeros(capacity, slot_bytes)
    if slot == NULL:
        return NO_MEMORY
    if old.count:  # A fresh page that is read before it is written would be faulted in twice.
        memset(slot, 0, capacity * slot_bytes)
    table[0] = HashTable(slot, capacity - 1, old.count, slot_bytes)
    for i in range(table_capacity(&old)):
        slot = table_home(&old, i)
        if slot.hash:
            memcpy(_probe(table, slot.hash, 0), slot, slot_bytes)
    release(old.slots)
    return 0


cdef inline HashSlot* _new_slot(HashTable* table, uint64_t hash) noexcept nogil:
    # Small tables stay sparser, since each extra probe is a mispredicted branch.
    cdef size_t spread = 8 if table.mask < 8191 else 2
    if spread * table.count >= table_capacity(table):
        if table_resize(table, max(2 * table_capacity(table), <size_t>16)) < 0:
            return NULL
    cdef HashSlot* slot = _probe(table, hash, 0)
    slot.hash = hash
    table.count += 1
    return slot


cdef int table_add(HashTable* table, Span* entry, uint64_t hash) noexcept nogil:
    cdef HashSlot* slot = _new_slot(table, hash)
    if slot == NULL:
        return NO_MEMORY
    slot.entry = entry
    return 0


cdef inline void* table_get(const HashTable* table, uint64_t hash) noexcept nogil:
    """The slot that holds `hash`, or NULL. It is valid until the next is added."""
    if table.count == 0:
        return NULL
    cdef HashSlot* slot = _probe(table, hash, hash)
    return slot if slot.hash else NULL


cdef inline void* table_claim(HashTable* table, uint64_t hash, size_t slot_bytes) noexcept nogil:
    """As `table_get`, but a missing slot is added, filled with zeros. NULL if memory runs out."""
    cdef void* slot = table_get(table, hash)
    if slot != NULL:
        return slot
    table.slot_bytes = slot_bytes
    return _new_slot(table, hash)


cdef void table_clear(HashTable* table) noexcept nogil:
    if table.count:
        memset(table.slots, 0, table_bytes(table))
        table.count = 0


cdef inline size_t table_bytes(const HashTable* table) noexcept nogil:
    return table_capacity(table) * table.slot_bytes
