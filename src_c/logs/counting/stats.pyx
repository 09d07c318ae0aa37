# Counts by status, by hour and by text. Those by text could grow with the log, and are bounded.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

cdef enum:
    LOG_MAX_ITEMS = 1 << 15
    LOG_MAX_ITEM_BYTES = 1024  # of each text, for showing it
    LOG_TOP_TEXT_BYTES = 2 << 20
    LOG_GRADES = 32
    LOG_MINUTE_MS = 60_000
    LOG_HOUR_MS = 3_600_000


cdef inline void log_prefetch_slot(const HashTable* index, uint64_t key) noexcept nogil:
    if index.count:
        rf_prefetch(table_home(index, key))


cdef struct LogSums:
    int64_t requests, sent_bytes, violations


cdef inline void log_add(LogSums* sums, const LogRecord* record) noexcept nogil:
    sums.requests += 1
    sums.sent_bytes += max(record.sent_bytes, 0)
    sums.violations += record.is_violation


# The most requests in one clock minute. Two minutes are counted at a time, since a server logs a
# request when it ends. If lines are further out of order, the peak may be too low.
cdef struct LogPeak:
    uint32_t[2] minutes, counts
    uint32_t most


cdef inline void log_count_peak(LogPeak* peak, uint32_t minute) noexcept nogil:
    cdef uint32_t count = 1 + peak.counts[minute & 1] * (peak.minutes[minute & 1] == minute)
    peak.minutes[minute & 1], peak.counts[minute & 1] = minute, count
    peak.most = max(peak.most, count)


cdef struct LogHour:
    int64_t start
    LogSums bots
    int64_t browsers_disallowed
    uint32_t[2][60] minutes  # Browsers' requests, then bots'.


cdef struct LogHours:
    HashTable places  # LogMapEntry
    Buffer hours  # LogHour
    LogHour* latest


cdef inline LogHour* log_hour(LogHours* hours, int64_t time) noexcept nogil:
    """NULL if memory runs out."""
    if hours.latest and <uint64_t>(time - hours.latest.start) < LOG_HOUR_MS:
        return hours.latest
    cdef int64_t start = time - time % LOG_HOUR_MS
    cdef LogHour* room = <LogHour*>buffer_room(&hours.hours, sizeof(LogHour))
    cdef size_t count = hours.places.count
    cdef LogMapEntry* place = NULL
    hours.latest = NULL
    if room:
        place = <LogMapEntry*>table_claim(&hours.places, hash_pair(start, 0), sizeof(LogMapEntry))
    if place:
        if hours.places.count > count:
            memset(buffer_push(&hours.hours, sizeof(LogHour)), 0, sizeof(LogHour))
            place.value, room.start = count, start
        hours.latest = <LogHour*>hours.hours.data + place.value
    return hours.latest


cdef list log_list_hours(const LogHours* hours):
    """(start, bots' three sums and peak minute, browsers' requests, disallowed and peak minute)."""
    cdef LogHour* hour
    cdef size_t i
    found = []
    for i in range(hours.hours.size // sizeof(LogHour)):
        hour = <LogHour*>hours.hours.data + i
        browsers, bots = <object>hour.minutes
        found.append((
            hour.start, hour.bots.requests, hour.bots.sent_bytes, hour.bots.violations, max(bots),
            sum(browsers), hour.browsers_disallowed, max(browsers),
        ))
    return sorted(found)


# An item of a ranking, keyed by a hash of its host, tag and text.
cdef struct LogItem:
    uint64_t hash
    LogSums sums
    uint64_t tag
    uint32_t offset  # of the host and then the text, in `LogTop.text`
    uint16_t host_size, size


# The items with the most requests. When the table is full, its rarer half is evicted, so a count
# may be too low by at most `shortfall`.
cdef struct LogTop:
    HashTable table  # LogItem
    Buffer text
    int64_t shortfall


cdef inline LogItem* log_item_at(const LogTop* top, size_t slot) noexcept nogil:
    return <LogItem*>table_home(&top.table, slot)


cdef inline void log_prefetch_item(const LogTop* top, uint64_t hash) noexcept nogil:
    log_prefetch_slot(&top.table, hash)
    log_prefetch_slot(&top.table, hash + 1)


cdef inline LogItem* log_new_item(
    LogTop* top, uint64_t hash, uint64_t tag, Span host, Span text
) noexcept nogil:
    cdef size_t size = min(text.length, <size_t>LOG_MAX_ITEM_BYTES)
    cdef uint8_t* room = buffer_room(&top.text, host.length + size)
    cdef LogItem* item = <LogItem*>table_claim(&top.table, hash, sizeof(LogItem)) if room else NULL
    if item:
        item.tag, item.offset, item.host_size, item.size = tag, top.text.size, host.length, size
        top.text.size += host.length + size
        if host.length:
            memcpy(room, host.text, host.length)
        if size:
            memcpy(room + host.length, text.text, size)
    return item


cdef int log_forget_rare_items(LogTop* top, LogTop* spare) noexcept nogil:
    """Copy the frequent items into `spare`, and swap the two."""
    cdef const LogItem* item
    cdef LogItem* copy
    cdef Span host
    cdef size_t i, count, size
    cdef int64_t limit = 1
    while True:
        count = size = 0
        for i in range(table_capacity(&top.table)):
            item = log_item_at(top, i)
            if item.sums.requests > limit:
                count += 1
                size += item.host_size + item.size
        if count <= LOG_MAX_ITEMS // 2 and size <= LOG_TOP_TEXT_BYTES // 2:
            break
        limit *= 2
    table_clear(&spare.table)
    spare.text.size, spare.shortfall = 0, top.shortfall + limit
    for i in range(table_capacity(&top.table) if count else 0):
        item = log_item_at(top, i)
        if item.sums.requests > limit:
            host = Span(top.text.data + item.offset, item.host_size)
            copy = log_new_item(
                spare, item.hash, item.tag, host, Span(host.text + host.length, item.size)
            )
            if copy == NULL:
                return NO_MEMORY
            copy.sums = item.sums
    top[0], spare[0] = spare[0], top[0]
    return 0


cdef LogItem* log_first_count(
    LogTop* top, LogTop* spare, uint64_t hash, uint64_t tag, Span host, Span text
) noexcept nogil:
    if top.table.count == LOG_MAX_ITEMS or top.text.size > LOG_TOP_TEXT_BYTES:
        if log_forget_rare_items(top, spare) < 0:
            return NULL
    return log_new_item(top, hash, tag, host, text)


cdef inline int log_count_item(
    LogTop* top, LogTop* spare, uint64_t hash, uint64_t tag, Span host, Span text,
    const LogRecord* record,
) noexcept nogil:
    cdef LogItem* item = <LogItem*>table_get(&top.table, hash)
    if item == NULL:
        item = log_first_count(top, spare, hash, tag, host, text)
        if item == NULL:
            return NO_MEMORY
    log_add(&item.sums, record)
    return 0


# An item, with what sorting it needs.
cdef struct LogRanked:
    uint64_t group
    const LogItem* item
    Span host, text


cdef int _compare_ranked(const void* first, const void* second) noexcept nogil:
    cdef const LogRanked* a = <const LogRanked*>first
    cdef const LogRanked* b = <const LogRanked*>second
    if a.group != b.group:
        return -1 if a.group < b.group else 1
    if a.item.sums.violations != b.item.sums.violations:
        return -1 if a.item.sums.violations > b.item.sums.violations else 1
    if a.item.sums.requests != b.item.sums.requests:
        return -1 if a.item.sums.requests > b.item.sums.requests else 1
    return (
        compare_spans(a.text, b.text) or compare_spans(a.host, b.host)
        or (a.item.tag > b.item.tag) - (a.item.tag < b.item.tag)
    )


cdef inline size_t log_grade(const LogItem* item) noexcept nogil:
    return min(item.sums.violations, LOG_GRADES - 1)


cdef tuple log_list_items(const LogTop* top, size_t limit, bint by_tag):
    """The best (host, tag, text, requests, bytes, violations), by violations and then requests.

    With `by_tag`, the limit is for each tag. Also {tag, or 0: how many items there are}.
    """
    cdef const LogItem* item
    cdef size_t i, group, groups = 1, count = 0, start = 0
    for i in range(table_capacity(&top.table) if by_tag else 0):
        groups = max(groups, log_item_at(top, i).tag + 1)
    cdef LogRanked* ranked = <LogRanked*>allocate_zeros(top.table.count + 1, sizeof(LogRanked))
    # For each group and grade, the number of items with a higher grade. This lets us sort only the
    # items that can reach the top. An item's grade is its violations, capped.
    cdef uint32_t* above = <uint32_t*>allocate_zeros(groups, LOG_GRADES * sizeof(uint32_t))
    cdef Span host
    cdef list best = []
    cdef dict counts = {}
    try:
        if ranked == NULL or above == NULL:
            raise MemoryError
        for i in range(table_capacity(&top.table)):
            item = log_item_at(top, i)
            above[item.tag * by_tag * LOG_GRADES + log_grade(item)] += item.hash != 0
        for group in range(groups):
            count = 0
            for i in reversed(range(group * LOG_GRADES, (group + 1) * LOG_GRADES)):
                above[i], count = count, count + above[i]
            if count:
                counts[group] = count
        count = 0
        for i in range(table_capacity(&top.table)):
            item = log_item_at(top, i)
            if item.hash and above[item.tag * by_tag * LOG_GRADES + log_grade(item)] < limit:
                host = Span(top.text.data + item.offset, item.host_size)
                ranked[count] = LogRanked(
                    item.tag * by_tag, item, host, Span(host.text + host.length, item.size)
                )
                count += 1
        qsort(ranked, count, sizeof(LogRanked), _compare_ranked)
        for i in range(count):
            item = ranked[i].item
            start = start if ranked[i].group == ranked[start].group else i
            if i - start < limit:
                best.append((
                    str_of(ranked[i].host), item.tag,
                    bytes_of(ranked[i].text) if by_tag else log_str(ranked[i].text),
                    item.sums.requests, item.sums.sent_bytes, item.sums.violations,
                ))
    finally:
        release(ranked)
        release(above)
    return best, counts


cdef void log_release_top(LogTop* top) noexcept:
    release(top.table.slots)
    buffer_release(&top.text)
