# Memory, and searching bytes sixteen at a time. Words are read little-endian.

from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

cdef extern from "Python.h" nogil:
    void* PyMem_RawCalloc(size_t count, size_t size)

cdef extern from "base/simd.h" nogil:
    enum: RF_MASK_BITS
    enum: RF_CHAINS
    unsigned rf_lowest_bit(uint64_t word)
    unsigned rf_highest_bit(uint64_t word)
    int64_t rf_atomic_add(int64_t* counter, int64_t amount)
    uint64_t rf_fold_multiply(uint64_t a, uint64_t b)
    void rf_prefetch(const void* at)
    void rf_touch(const void* at)
    bint rf_unlikely(bint condition)
    uint64_t rf_load8(const uint8_t* at)
    uint64_t rf_rotate_right(uint64_t word, unsigned bits)
    uint64_t rf_if_below(int64_t value, int64_t limit, uint64_t yes, uint64_t no)
    uint64_t rf_if_zero(uint64_t value, uint64_t yes, uint64_t no)
    void rf_keep_in_step(size_t value)
    bint rf_differ(size_t a, size_t b)
    uint64_t rf_mask_of_path_starts(const uint8_t* at)
    uint64_t rf_mask_of(const uint8_t* at, uint8_t a, uint8_t b, uint8_t c)
    uint64_t rf_bitmap_of(const uint8_t* at, uint8_t a, uint8_t b, uint8_t c)
    void rf_sum_products(const uint8_t* at, size_t length, const uint8_t* key, uint64_t* sums)
    bint rf_has_parts(const uint8_t* at, size_t second, size_t third, const uint8_t* parts)
    uint64_t rf_swap_bytes(uint64_t word)
    unsigned rf_count_marked(uint64_t mask)
    uint64_t rf_bitmap_of_words(const uint8_t* at, const char* a, const char* b, size_t last)
    uint64_t rf_mask_of_line_starts(const uint8_t* at)
    uint64_t rf_mask_of_u_or_invisible(const uint8_t* at)
    uint64_t rf_bitmap_of_marks(const uint8_t* at)
    bint rf_holds(const uint8_t* at, int size, uint8_t byte)
    uint64_t rf_mask_of_separators(const uint8_t* at)
    uint64_t rf_mask_of_special(const uint8_t* at)
    uint64_t rf_mask_of_special_in_rule(const uint8_t* at)
    uint8_t rf_hash_pair(uint8_t first, uint8_t second)
    uint64_t rf_mask_of_needles(const uint8_t* at, const uint8_t* singles, const uint8_t* pairs)
    uint64_t rf_mask_of_changing(const uint8_t* at)

cdef enum:
    NO_MEMORY = -1  # What a nogil function returns when an allocation fails.
    SPLIT_MARKS = 256

cdef enum _Sought:
    ANY_OF_THREE
    A_PAIR
    A_SPECIAL_BYTE

# Bytes that something else owns. `text` is NULL for a missing value.
cdef struct Span:
    const uint8_t* text
    size_t length

# Bytes that the holder owns and must release. All zeros is an empty one.
cdef struct Buffer:
    uint8_t* data
    size_t size
    size_t capacity


cdef inline void* allocate(size_t size) noexcept nogil:
    """For a large array that is mostly unused. Zeroing reused memory would touch all of it."""
    return PyMem_RawRealloc(NULL, size)


cdef inline void* allocate_zeros(size_t count, size_t size) noexcept nogil:
    return PyMem_RawCalloc(count, size)


cdef inline void* cache_aligned(void* memory) noexcept nogil:
    """The start of the first whole cache line. `memory` needs 64 bytes to spare."""
    return <void*>((<size_t>memory + 63) // 64 * 64)


cdef inline void prefetch_two_lines(const void* at) noexcept nogil:
    rf_prefetch(at)
    rf_prefetch(<void*>(<size_t>at + 64))


cdef inline void release(void* memory) noexcept nogil:
    if memory != NULL:  # NULL is common, and the call is not free.
        PyMem_RawFree(memory)


cdef int _raise_no_memory() except -1 with gil:
    raise MemoryError


cdef inline int check_memory(Py_ssize_t status) except -1 nogil:
    if rf_unlikely(status == NO_MEMORY):
        _raise_no_memory()
    return 0


cdef int buffer_resize(Buffer* buffer, size_t capacity) noexcept nogil:
    cdef uint8_t* data = <uint8_t*>PyMem_RawRealloc(buffer.data, capacity)
    if data == NULL:
        return NO_MEMORY
    buffer.data = data
    buffer.capacity = capacity
    return 0


cdef inline uint8_t* buffer_room(Buffer* buffer, size_t extra) noexcept nogil:
    """The end of the buffer, with `extra` bytes free after it; NULL if memory runs out."""
    if rf_unlikely(buffer.size + extra >= buffer.capacity):
        if buffer_resize(buffer, max(buffer.size + extra + 1, 2 * buffer.capacity)) < 0:
            return NULL
    return buffer.data + buffer.size


cdef inline void* buffer_push(Buffer* buffer, size_t size) noexcept nogil:
    """Lengthen the buffer by `size` bytes and return them; NULL if memory runs out."""
    cdef uint8_t* room = buffer_room(buffer, size)
    if room != NULL:
        buffer.size += size
    return room


cdef Py_ssize_t buffer_append(Buffer* items, const void* item, size_t size) except -1:
    """Add an item to a buffer of items of that size, and return its index."""
    push_bytes(items, item, size)
    return items.size // size - 1


cdef uint8_t* push_zeros(Buffer* out, size_t size) except NULL nogil:
    cdef void* room = buffer_push(out, size)
    if room == NULL:
        _raise_no_memory()
    return <uint8_t*>memset(room, 0, size)


cdef inline int push_bytes(Buffer* out, const void* data, size_t size) except -1 nogil:
    cdef void* room = buffer_push(out, size)
    if room == NULL:
        _raise_no_memory()
    memcpy(room, data, size)
    return 0


cdef inline void buffer_release(Buffer* buffer) noexcept nogil:
    release(buffer.data)
    buffer.data = NULL
    buffer.size = buffer.capacity = 0


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return byte == c" " or <uint8_t>(byte - 9) < 5


cdef inline bint is_letter(uint8_t byte) noexcept nogil:
    return <uint8_t>((byte | 0x20) - c"a") < 26


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c"0") < 10


cdef inline uint8_t lower_case(uint8_t byte) noexcept nogil:
    return byte | 0x20 if <uint8_t>(byte - c"A") < 26 else byte


cdef inline Span trim_span(Span text) noexcept nogil:
    while text.length and is_space(text.text[0]):
        text = Span(text.text + 1, text.length - 1)
    while text.length and is_space(text.text[text.length - 1]):
        text.length -= 1
    return text


cdef inline bint starts_with(Span text, const char* word) noexcept nogil:
    """Whether `text` starts with a lower-case word, in any letter case."""
    cdef size_t i = 0
    while word[i]:
        if i == text.length or text.text[i] | 0x20 * is_letter(word[i]) != word[i]:
            return False
        i += 1
    return True


cdef inline int compare_spans(Span a, Span b) noexcept nogil:
    cdef int order = memcmp(a.text, b.text, min(a.length, b.length))
    return order if order else (a.length > b.length) - (a.length < b.length)


cdef inline uint64_t first_word(Span text, const uint8_t* floor) noexcept nogil:
    """The first eight bytes of a text that is not empty, padded with zeros.

    It may read back to `floor`.
    """
    cdef size_t taken = rf_if_below(text.length, 8, text.length, 8)
    cdef const uint8_t* at = text.text
    cdef uint32_t low, high
    if at + taken - floor >= 8:
        return rf_load8(at + taken - 8) >> (64 - 8 * taken)
    if taken >= 4:  # The parts may overlap.
        memcpy(&low, at, 4)
        memcpy(&high, at + taken - 4, 4)
        return low | <uint64_t>high << 8 * (taken - 4)
    if taken == 0:
        return 0
    return at[0] | at[taken // 2] << 8 * (taken // 2) | at[taken - 1] << 8 * (taken - 1)


cdef inline uint32_t first_marked(uint64_t mask) noexcept nogil:
    return rf_lowest_bit(mask) // RF_MASK_BITS


cdef inline uint64_t _mask_at(
    const uint8_t* at, _Sought sought, uint8_t a, uint8_t b, uint8_t c
) noexcept nogil:
    if sought == A_PAIR:  # The sixteenth byte is marked whatever follows it.
        return rf_mask_of(at, a, a, a) & (
            rf_mask_of(at, b, b, b) >> RF_MASK_BITS | <uint64_t>1 << (15 * RF_MASK_BITS)
        )
    return rf_mask_of_special(at) if sought == A_SPECIAL_BYTE else rf_mask_of(at, a, b, c)


cdef const uint8_t* _find_in_short(
    const uint8_t* at, const uint8_t* end, _Sought sought, uint8_t a, uint8_t b, uint8_t c
) noexcept nogil:
    cdef uint64_t[2] padded = [0, 0]
    memcpy(padded, at, (end - at) & 15)
    cdef uint64_t mask = _mask_at(<uint8_t*>padded, sought, a, b, c)
    return min(at + first_marked(mask), end) if mask else end


cdef inline const uint8_t* _find(
    const uint8_t* floor, const uint8_t* at, const uint8_t* end,
    _Sought sought, uint8_t a, uint8_t b, uint8_t c,
) noexcept nogil:
    cdef size_t overlap
    cdef uint64_t mask
    if rf_unlikely(end - floor < 16):
        return _find_in_short(at, end, sought, a, b, c)
    while at < end:
        # The last load overlaps bytes already seen, so that it does not read past the end.
        overlap = rf_if_below(end - at, 16, 16 - (end - at), 0)
        mask = _mask_at(at - overlap, sought, a, b, c) >> (overlap * RF_MASK_BITS)
        if mask:
            return at + first_marked(mask)
        at += 16
    return end


cdef inline const uint8_t* find_any(
    const uint8_t* floor, const uint8_t* at, const uint8_t* end, uint8_t a, uint8_t b, uint8_t c
) noexcept nogil:
    """The first of three bytes in [at, end), or `end`. It may read anywhere in [floor, end)."""
    return _find(floor, at, end, ANY_OF_THREE, a, b, c)


cdef inline const uint8_t* find_special(
    const uint8_t* floor, const uint8_t* at, const uint8_t* end
) noexcept nogil:
    """As `find_any`, for the first byte that normalising may change or stop at."""
    return _find(floor, at, end, A_SPECIAL_BYTE, 0, 0, 0)


cdef inline const uint8_t* find_likely_pair(
    const uint8_t* floor, const uint8_t* at, const uint8_t* end, uint8_t a, uint8_t b
) noexcept nogil:
    """As `find_any`, for an `a` followed by a `b`. It may stop early at an `a` that is not."""
    return _find(floor, at, end, A_PAIR, a, b, 0)


cdef inline const uint8_t* find_line_end(
    const uint8_t* floor, const uint8_t* at, const uint8_t* end
) noexcept nogil:
    return find_any(floor, at, end, c"\n", c"\r", c"\r")


cdef inline const uint8_t* after_line_end(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """Step over the LF, CRLF or CR that `find_line_end` found."""
    if at == end:
        return end
    return at + 2 if at[0] == c"\r" and at + 1 < end and at[1] == c"\n" else at + 1


cdef Py_ssize_t split_lines(
    const uint8_t** cursor, const uint8_t* end, Span* lines, Py_ssize_t most
) noexcept nogil:
    """Write up to `most` lines without their ends, advance the cursor, and return how many."""
    cdef const uint8_t* start = cursor[0]
    cdef const uint8_t* window = start
    cdef const uint8_t* stop
    cdef (const uint8_t*)[SPLIT_MARKS + 64] marks
    cdef uint64_t mask
    cdef Py_ssize_t count = 0, found, wanted, i
    while end - window > 64 and count < most:
        found, wanted = 0, min(most - count, SPLIT_MARKS)
        while end - window > 64 and found < wanted:
            mask = rf_bitmap_of(window, c"\n", c"\r", c"\r")
            # Always store three line ends, even if there are fewer, so the loop seldom repeats.
            while True:
                for _ in range(3):
                    marks[found] = window + rf_lowest_bit(mask | <uint64_t>1 << 63)
                    found += mask != 0
                    mask &= mask - 1
                if not mask:
                    break
            window += 64
        for i in range(found):
            stop = marks[i]
            if stop >= start and count < most:  # Else it is the LF of a CRLF.
                lines[count] = Span(start, stop - start)
                count += 1
                start = stop + 1 + (stop[0] == c"\r" and stop[1] == c"\n")
    while start < end and count < most:
        stop = find_line_end(start, start, end)
        lines[count] = Span(start, stop - start)
        count += 1
        start = after_line_end(stop, end)
    cursor[0] = start
    return count
