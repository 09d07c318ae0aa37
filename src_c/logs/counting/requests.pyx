# A request on its way through evaluation and counting, and lists of them.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    # Loops prefetch this many requests ahead. They prefetch only a little at each step, since a
    # processor drops prefetches that come in a burst (test_beside_dataframes).
    LOG_AHEAD = 12
    LOG_RING = 16  # The size of a ring buffer for values computed that far ahead.
    # A large table is instead touched for this many requests, in a short loop of its own, since
    # some processors drop a prefetch that misses the TLB (test_beside_dataframes).
    LOG_STAGE = 128


cdef enum LogDecision:
    DECIDED_NO_SITE  # No robots.txt is known. Every request starts so.
    DECIDED_TOO_EARLY  # The request is older than the first file that was given.
    DECIDED_DISALLOW
    DECIDED_ALLOW  # It must follow DECIDED_DISALLOW.
    DECIDED_CACHED  # Only an earlier file, which the bot may have cached, allows it.
    LOG_DECISION_COUNT


# One cache line.
cdef struct Request:
    LogRecord* record
    LogClient* client  # NULL if it has no address.
    Span host  # As a key of the index. Empty when there is only one site.
    uint64_t host_hash
    int64_t delay  # in milliseconds
    uint32_t content_hash, tried_hash  # Of the file that decided, and of the one being tried.
    uint32_t site  # A hash of its host, even if there is only one robots.txt; or 0.
    uint8_t scheme, decision, has_earlier
    uint8_t is_presumed  # It predates every stored answer, so the oldest was used.


# Some of a batch's requests. The last is repeated as padding, so that a loop may look ahead.
cdef struct RequestList:
    size_t count
    (Request*)[LOG_BATCH_RECORDS + 3 * LOG_AHEAD] items


cdef inline size_t log_list_if(
    RequestList* requests, size_t count, Request* request, bint is_wanted
) noexcept nogil:
    """Append a request if it is wanted, with no branch. Returns the new count."""
    requests.items[count] = request
    return count + <size_t>is_wanted


cdef inline Request* log_request_ahead(Request** requests, size_t distance) noexcept nogil:
    """The request `distance` places on. Also prefetches later requests and their records."""
    rf_prefetch(requests[distance + LOG_AHEAD])
    rf_prefetch(requests[distance + LOG_AHEAD // 2].record)
    return requests[distance]


cdef void log_end_list(RequestList* requests, size_t count) noexcept nogil:
    cdef size_t i
    requests.count = count
    for i in range(3 * LOG_AHEAD if count else 0):
        requests.items[count + i] = requests.items[count - 1]


cdef inline uint64_t log_key(uint64_t hash, uint64_t number) noexcept nogil:
    """A cheaper `hash_pair`. Safe only if a client can choose among few values of `number`."""
    return hash ^ rf_fold_multiply(number, 0x9E3779B97F4A7C15ULL) | <uint64_t>1 << 63


cdef inline bint log_is_read(const LogRecord* record) noexcept nogil:
    return record.traits & LOG_IS_READ


cdef inline bint log_is_served(int32_t status) noexcept nogil:
    return (<uint32_t>(status - 200) < 100) | (status == 304)


cdef inline bint log_is_refused(int32_t status) noexcept nogil:
    """Whether the client was turned away. ModSecurity answers 406, and nginx drops with 444."""
    return status in (401, 402, 403, 406, 418, 429, 444, 451)


cdef inline void log_add_header(
    uint32_t* headers, uint32_t* count, uint32_t room, const LogRecord* record
) noexcept nogil:
    """Count different User-Agent headers, up to one more than there is room for."""
    cdef uint32_t i, header = <uint32_t>record.agent_hash
    if count[0] > room:
        return
    for i in range(count[0]):
        if headers[i] == header:
            return
    if count[0] < room:
        headers[count[0]] = header
    count[0] += 1
