# How each address, and each /24 or /48 network, behaves. robotsfast/logs/report/_suspects.py weighs
# these figures.
#
# Clients lie side by side, so that they stay in the cache. An index finds them by their address as
# the log spells it, which is so parsed only once. Most networks have one address, which then stands
# for both. When there are too many, the half that took the fewest pages is forgotten, and only a
# filter remembers which of those had a browser behind it.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

cdef enum:
    LOG_MAX_CLIENTS = 1 << 17
    LOG_SEEN_PAGES = 1 << 20
    LOG_FORGOTTEN_BITS = 1 << 26
    LOG_LEAST_STEADY_SECONDS = 2
    LOG_RECENT_PAGES = 16  # as in _suspects.py
    LOG_VISIT_PAGES = 32  # Most clients take no more, and never pay for what follows their rounds.


cdef enum LogResource:
    LOG_PAGE
    LOG_STYLE  # Or a script or a font: only a browser has a use for it.
    LOG_MEDIA
    LOG_ROBOTS_TXT
    LOG_BACKGROUND  # Icons, forms, polling and prefetching, which say nothing either way.


# But for `bots` and `has_search_bot`, it counts only the requests that are no named bot's. It fills
# four cache lines, of which a bot's request needs the first, and most pages the first two.
cdef struct LogClient:
    uint64_t headers  # A set, as one bit for each by its hash.
    int32_t network  # The number of an address's network, or -1 while it is alone there.
    uint32_t bots  # A set, as one bit for each by its number.
    uint8_t is_network, has_search_bot, is_relay
    uint32_t requests, disallowed, without_header, pages, disallowed_pages, front_pages
    LogPeak peak  # of pages

    uint32_t short_hash
    uint32_t main_header, main_header_lead  # Boyer and Moore's majority vote.
    uint32_t host  # A hash of that of its latest page.
    uint32_t new_pages  # Those that it had not taken that day.
    # These are of its new pages. Times are in seconds.
    uint32_t first, last, latest, gap, steady_gaps, days, day_pages, most_day_pages
    uint32_t first_hour, last_hour, most_hours  # Its runs of hours that each had one.

    uint64_t hash
    uint64_t[2] address
    uint64_t style_headers  # As `headers`.
    uint32_t assets, robots_fetches, posts, asset_host
    uint32_t[6] padding
    # These are of the pages that it took again, after its first LOG_VISIT_PAGES. `last` is too.
    uint32_t revisits, returns  # A return is to one of its `recent` pages.
    uint32_t latest_revisit, revisit_gap, paused_revisits, steady_revisits
    uint16_t[LOG_RECENT_PAGES] recent


# A browser's request, ready to be counted for its address or its network.
cdef struct LogVisit:
    const LogJob* job
    LogClient* client
    uint64_t page  # A hash of its URL and day.
    uint32_t host
    uint8_t resource


# What is usual for a host's clients, or for a network's addresses.
cdef struct LogHabits:
    uint64_t hash
    int64_t clients, with_assets, mostly_disallowed, pages_without_assets


cdef Index LOG_RESOURCES  # LogAnswer, by a file name's ending


cdef int _fill_resources() except -1:
    for resource, endings in [
        (LOG_STYLE, b"css js mjs wasm woff woff2 ttf otf eot"),
        (LOG_MEDIA, b"png jpg jpeg gif svg webp avif bmp pbf mvt mp3 mp4 m4a m4s webm ogg ts m3u8"),
        (LOG_BACKGROUND, b"ico map axd"),
    ]:
        for ending in endings.split():
            log_remember(&LOG_RESOURCES, log_key(0, int.from_bytes(ending, "little")), resource)
    return 0


_fill_resources()


cdef inline bint log_is_background_query(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """`at` is at the "?". Scripts poll with a timestamp, and Next.js and Socket.IO mark theirs."""
    cdef Span pair
    cdef const uint8_t* value
    while at < end:
        pair = log_span(at + 1, log_seek(at + 1, end, c"&"))
        at = pair.text + pair.length
        if log_starts(pair, b"_rsc=", 5) or log_starts(pair, b"EIO=", 4):
            return True
        value = log_seek(pair.text, at, c"=") + 1
        if (at - value == 10 or at - value == 13) and value[0] == c"1":
            if value[1] in b"6789" and log_number(value, at - value) >= 0:
                return True
    return False


cdef inline uint64_t log_ending(Span path) noexcept nogil:
    """Up to five bytes after the last dot, in lower case; or 0. It reads past the path's end."""
    cdef size_t size = min(path.length, <size_t>6)
    cdef uint64_t word = rf_load8(log_end(path) - size), ones = 0x010101010101ULL >> 8 * (6 - size)
    cdef uint64_t others = word ^ c"." * ones
    cdef uint64_t dots = ~((others & 0x7F * ones) + 0x7F * ones | others) & 0x80 * ones
    word = (word & 0xFF * ones | 0x20 * ones) >> rf_highest_bit(dots | 1) + 1
    return rf_if_below(0, dots, word, 0)


cdef inline LogResource log_resource(const LogRecord* record) noexcept nogil:
    cdef Span target = record.target
    cdef const uint8_t* end = log_end(target)
    cdef uint64_t marks = rf_bitmap_of(target.text, c"?", c"?", c"?") | <uint64_t>1 << 63
    cdef const uint8_t* query = min(target.text + rf_lowest_bit(marks), end)
    if rf_unlikely(query == target.text + 63):
        query = log_seek(query, end, c"?")
    if record.method.length and record.method.text[0] not in b"GH":
        return LOG_BACKGROUND
    if record.is_robots_txt:
        return LOG_ROBOTS_TXT
    cdef const LogAnswer* known = <LogAnswer*>index_get(
        &LOG_RESOURCES, log_key(0, log_ending(log_span(target.text, query)))
    )
    if known:
        if log_starts(target, b"/favicon", 8) or log_starts(target, b"/apple-touch-", 13):
            return LOG_BACKGROUND
        return <LogResource>known.value
    if log_starts(target, b"/_next/", 7):
        return LOG_MEDIA if log_starts(target, b"/_next/image", 12) else LOG_BACKGROUND
    return LOG_BACKGROUND if query < end and log_is_background_query(query, end) else LOG_PAGE


cdef inline void log_cut_to_network(const uint64_t* address, uint64_t* network) noexcept nogil:
    cdef bint is_ipv4 = address[0] == 0 and <uint32_t>address[1] == 0xFFFF0000U
    network[0] = address[0] & 0xFFFFFFFFFFFFULL
    network[1] = address[1] & 0xFFFFFFFFFFFFFFULL if is_ipv4 else 0


cdef inline uint64_t log_client_key(const uint64_t* address, bint is_network) noexcept nogil:
    cdef uint64_t[2] network
    if not is_network:
        return hash_pair(address[0], address[1])
    log_cut_to_network(address, network)
    return hash_pair(network[0], network[1]) ^ 0x5555555555555555ULL


cdef inline bint log_is_steady(uint32_t gap, uint32_t before) noexcept nogil:
    return (gap >= LOG_LEAST_STEADY_SECONDS) & (gap // 2 <= before) & (before // 2 <= gap)


cdef inline void log_count_revisit(LogClient* client, uint16_t page, int64_t ms) noexcept nogil:
    cdef uint16_t matches = 0
    cdef int i
    for i in range(LOG_RECENT_PAGES):
        matches |= client.recent[i] == page
    client.revisits += 1
    client.returns += matches
    if ms == LOG_NO_TIME:
        return
    cdef uint32_t time = <uint32_t>(ms // 1000), latest = client.latest_revisit
    cdef uint32_t gap = max(time, latest) - min(time, latest)
    client.paused_revisits += gap > 0
    client.steady_revisits += log_is_steady(gap, client.revisit_gap)
    client.last, client.latest_revisit, client.revisit_gap = max(client.last, time), time, gap


cdef inline void log_time_new_page(LogClient* client, uint32_t time) noexcept nogil:
    """It has no branches, which could not be predicted."""
    cdef uint32_t hour = time // 3600, latest = client.latest
    cdef uint32_t gap = max(time, latest) - min(time, latest)
    cdef bint goes_on = (hour + 1 >= client.first_hour) & (hour <= client.last_hour + 1)
    cdef bint is_same_day = time // 86_400 == latest // 86_400
    client.days += not is_same_day
    client.day_pages = client.day_pages * is_same_day + 1
    client.most_day_pages = max(client.most_day_pages, client.day_pages)
    client.steady_gaps += log_is_steady(gap, client.gap)
    client.first = min(client.first - 1, time - 1) + 1  # 0 stands for none.
    client.last, client.latest, client.gap = max(client.last, time), time, gap
    client.first_hour = rf_if_below(0, goes_on, min(client.first_hour, hour), hour)
    client.last_hour = rf_if_below(0, goes_on, max(client.last_hour, hour), hour)
    client.most_hours = max(client.most_hours, client.last_hour - client.first_hour + 1)


cdef inline void log_count_bot(
    LogClient* client, const LogRecord* record, bint is_search_bot
) noexcept nogil:
    """For an address. Its network learns of it from `LogClients.share_bots`."""
    client.is_relay |= record.is_relayed
    client.bots |= 1U << record.bot % 32
    client.has_search_bot |= is_search_bot


cdef inline bint log_has_assets(const LogClient* client) noexcept nogil:
    """For an address: whether a browser may be behind it."""
    if client.is_network:
        return client.assets > client.pages // 10
    return client.style_headers != 0 or client.assets > client.pages // 2


cdef inline LogClient log_as_network(const LogClient* address) noexcept nogil:
    cdef LogClient network = address[0]
    network.hash, network.is_network = log_client_key(address.address, True), True
    log_cut_to_network(address.address, network.address)
    return network


@cython.final
cdef class LogClients:
    """The clients of one run over logs."""

    cdef void* memory  # Owned. It has room for all clients, and its pages cost nothing until used.
    cdef LogClient* clients  # In `memory`, from the start of a cache line.
    cdef size_t count
    cdef bint are_bots_shared
    cdef Index numbers  # LogAnswer, by the key of an address or a network
    cdef Index spellings  # LogAnswer, by `LogRecord.ip_hash`; -1 for what is no address
    cdef uint16_t[LOG_SEEN_PAGES] seen_pages  # By one part of a key, another part.
    cdef uint8_t* forgotten  # Owned; NULL until the table is first full.
    cdef LogVisit[LOG_BATCH_RECORDS] visits

    def __cinit__(self):
        self.memory = allocate_zeros(LOG_MAX_CLIENTS + 2 * LOG_BATCH_RECORDS + 1, sizeof(LogClient))
        if self.memory == NULL:
            raise MemoryError
        self.clients = <LogClient*>((<size_t>self.memory + 63) // 64 * 64)

    def __dealloc__(self):
        release(self.memory)
        release(self.numbers.slots)
        release(self.spellings.slots)
        release(self.forgotten)

    cdef inline LogClient* at(self, size_t number) noexcept nogil:
        return self.clients + number

    cdef inline size_t size(self) noexcept nogil:
        return self.count

    cdef inline int locate(self, LogJob* job, const LogJob* later) noexcept nogil:
        """Give a job its client, or NULL. Clients stay in place until `make_room`."""
        cdef uint64_t[2] address
        cdef const LogAnswer* number = <LogAnswer*>index_get(&self.spellings, job.record.ip_hash)
        log_fetch_slot(&self.spellings, later.record.ip_hash)
        if rf_unlikely(number == NULL):
            if log_address(later.record.ip, <uint8_t*>address):  # New ones come in floods.
                log_fetch_slot(&self.numbers, log_client_key(address, False))
                log_fetch_slot(&self.numbers, log_client_key(address, True))
            number = self.learn(job.record)
            if number == NULL:
                return NO_MEMORY
        job.client = self.at(number.value) if number.value >= 0 else NULL
        return 0

    cdef const LogAnswer* learn(self, const LogRecord* record) noexcept nogil:
        """Note a new spelling, and its address if that is new too. NULL if memory runs out."""
        cdef LogClient client
        cdef const LogAnswer* known
        cdef int64_t number = -1
        memset(&client, 0, sizeof(LogClient))
        if log_address(record.ip, <uint8_t*>client.address):
            client.hash = log_client_key(client.address, False)
            known = <LogAnswer*>index_get(&self.numbers, client.hash)
            number = known.value if known else self.count
            if not known and (self.add(&client) < 0 or self.join_network(number) < 0):
                return NULL
        return log_point(&self.spellings, record.ip_hash, number)

    cdef inline uint16_t* seen(self, uint64_t page_key) noexcept nogil:
        return &self.seen_pages[page_key % LOG_SEEN_PAGES]

    cdef void count_browsers(self, LogJob** jobs, int32_t count) noexcept nogil:
        """Count requests for their addresses, and then for the networks that have several.

        Each goes through four steps, LOG_AHEAD requests apart: it asks for its client's first
        cache line, the second, and its page's place in `seen_pages`, and then is counted.
        """
        cdef LogVisit* visits = self.visits
        cdef const LogRecord* record
        cdef int32_t i, network, shared = 0
        for i in range(count + LOG_AHEAD):
            if i < count:
                log_fetch_client(jobs[min(i + 2 * LOG_AHEAD, count - 1)].client, 0)
                record = jobs[i].record
                visits[i].job, visits[i].client = jobs[i], jobs[i].client
                visits[i].resource = log_resource(record)
                log_fetch_client(jobs[min(i + LOG_AHEAD, count - 1)].client, 1)
                visits[i].host = hash_bytes(log_host_name(record.host)) if record.host.length else 0
                visits[i].page = hash_bytes(record.target) + visits[i].host
                visits[i].page += <uint64_t>record.time // LOG_DAY_MS
                rf_prefetch(self.seen(log_page_key(&visits[i])))
            if i >= LOG_AHEAD:
                self.count_browser(&visits[i - LOG_AHEAD])
                visits[shared] = visits[i - LOG_AHEAD]
                network = visits[shared].client.network
                visits[shared].client = self.at(max(network, 0))
                shared += network >= 0
        for i in range(shared):
            rf_touch(visits[i].client)
            rf_touch(self.seen(log_page_key(&visits[i])))
        for i in range(shared):
            self.count_browser(&visits[i])

    cdef inline void count_browser(self, const LogVisit* visit) noexcept nogil:
        cdef LogClient* client = visit.client
        cdef const LogJob* job = visit.job
        cdef const LogRecord* record = job.record
        cdef uint64_t header_bit = <uint64_t>1 << record.agent_hash % 64
        client.is_relay |= record.is_relayed
        client.requests += 1
        client.disallowed += job.ruling == RULING_REFUSED
        client.without_header += record.agent_hash == 0
        client.headers |= header_bit
        if visit.resource != LOG_PAGE:
            if visit.resource == LOG_STYLE or visit.resource == LOG_MEDIA:
                client.assets += 1
                client.asset_host = visit.host
            client.posts += log_starts(record.method, b"POST", 4)
            client.robots_fetches += visit.resource == LOG_ROBOTS_TXT
            client.style_headers |= header_bit if visit.resource == LOG_STYLE else 0
            return
        client.pages += 1
        client.disallowed_pages += job.ruling == RULING_REFUSED
        client.front_pages += record.target.length == 1
        client.host = visit.host
        if record.time != LOG_NO_TIME:
            log_count_peak(&client.peak, <uint64_t>record.time // LOG_MINUTE_MS)
        client.main_header = rf_if_below(
            0, client.main_header_lead, client.main_header, record.agent_hash
        )
        client.main_header_lead += 2 * (client.main_header == <uint32_t>record.agent_hash) - 1
        cdef uint64_t key = log_page_key(visit)
        if self.seen(key)[0] != <uint16_t>(key >> 32) | 1:
            self.seen(key)[0] = <uint16_t>(key >> 32) | 1
            client.new_pages += 1
            if record.time != LOG_NO_TIME:
                log_time_new_page(client, <uint32_t>(record.time // 1000))
        elif client.pages > LOG_VISIT_PAGES:
            log_count_revisit(client, <uint16_t>visit.page, record.time)
        if client.pages > LOG_VISIT_PAGES:
            client.recent[client.pages % LOG_RECENT_PAGES] = <uint16_t>visit.page

    cdef int add(self, const LogClient* client) noexcept nogil:
        if log_point(&self.numbers, client.hash, self.count) == NULL:
            return NO_MEMORY
        memmove(self.at(self.count), client, sizeof(LogClient))
        self.at(self.count).network, self.at(self.count).short_hash = -1, client.hash
        self.count += 1
        return 0

    cdef int join_network(self, size_t number) noexcept nogil:
        cdef uint64_t key = log_client_key(self.at(number).address, True)
        cdef const LogAnswer* slot = <LogAnswer*>index_get(&self.numbers, key)
        if slot == NULL:
            return 0 if log_point(&self.numbers, key, number) else NO_MEMORY
        cdef size_t other = slot.value
        cdef LogClient network
        if not self.at(other).is_network:
            network = log_as_network(self.at(other))
            if self.add(&network) < 0:
                return NO_MEMORY
            self.at(other).network = self.size() - 1
            other = self.size() - 1
        self.at(number).network = other
        return 0

    cdef void share_bots(self) noexcept nogil:
        """Give networks their addresses' bots. Call it before reading those."""
        cdef const LogClient* address
        cdef size_t i
        for i in range(0 if self.are_bots_shared else self.count):
            address = self.at(i)
            if address.network >= 0:
                self.at(address.network).is_relay |= address.is_relay
                self.at(address.network).bots |= address.bots
                self.at(address.network).has_search_bot |= address.has_search_bot
        self.are_bots_shared = True

    cdef int make_room(self) noexcept nogil:
        """Between batches, forget half of the clients if there are too many."""
        cdef size_t[257] counts  # By worth.
        cdef size_t i, worth, most = 0, total = self.size(), excess = total // 2
        cdef const LogClient* client
        cdef int status = 0
        if max(total, self.spellings.count // 2) >= LOG_MAX_CLIENTS:
            index_clear(&self.spellings)
        self.are_bots_shared = False
        if total < LOG_MAX_CLIENTS:
            return 0
        self.share_bots()
        self.are_bots_shared = False
        if self.forgotten == NULL:
            self.forgotten = <uint8_t*>allocate_zeros(LOG_FORGOTTEN_BITS // 8, 1)
            if self.forgotten == NULL:
                return NO_MEMORY
        memset(counts, 0, sizeof(counts))
        for i in range(total):
            log_fetch_client(self.at(i + LOG_AHEAD), 1)
            counts[log_worth(self.at(i))] += 1
        while counts[most] < excess:
            excess -= counts[most]
            most += 1
        index_clear(&self.numbers)
        self.count = 0
        for i in range(total):  # Among equals, the hash chooses.
            client = self.at(min(i + LOG_AHEAD, total - 1))
            log_fetch_slot(&self.numbers, client.hash)
            rf_prefetch(self.forgotten + client.hash % LOG_FORGOTTEN_BITS // 8)
            client, worth = self.at(i), log_worth(self.at(i))
            if worth > most or (worth == most and (client.hash >> 32) % counts[most] >= excess):
                status |= self.add(client)
            elif client.requests or client.has_search_bot or client.is_relay:
                self.forgotten[client.hash % LOG_FORGOTTEN_BITS // 8] |= 1 << client.hash % 8
        for i in range(self.size()):
            client = self.at(min(i + LOG_AHEAD, self.count - 1))
            log_fetch_slot(&self.numbers, log_client_key(client.address, True))
            if not self.at(i).is_network:
                status |= self.join_network(i)
        return status

    @property
    def has_forgotten(self):
        return self.forgotten != NULL

    cdef dict describe(self, const LogClient* client):
        cdef dict described = client[0]
        described["address"] = bytes_of(Span(<const uint8_t*>client.address, 16))
        described["peak"] = client.peak.most
        described["has_assets"] = log_has_assets(client)
        described["was_forgotten"] = self.was_forgotten(client.hash)
        return described

    cdef bint was_forgotten(self, uint64_t key) noexcept:
        return self.forgotten and self.forgotten[key % LOG_FORGOTTEN_BITS // 8] >> key % 8 & 1

    def find(self, bytes address not None, bint is_network):
        """The figures of an address of 16 bytes, or of its network. An unknown one has zeros."""
        cdef LogClient client
        self.share_bots()
        memset(&client, 0, sizeof(LogClient))
        memcpy(client.address, <const char*>address, min(len(address), 16))
        client.hash = log_client_key(client.address, is_network)
        cdef const LogAnswer* number = <LogAnswer*>index_get(&self.numbers, client.hash)
        if number:
            client = self.at(number.value)[0]
        if is_network:
            client = log_as_network(&client)
        return self.describe(&client)

    def members(self, keys):
        """{key: the figures of each of its addresses}, for networks given by their `hash`."""
        cdef size_t i
        cdef dict found = {}
        for key in keys:
            found[key] = []
        for i in range(self.size() if found else 0):
            if self.at(i).requests and not self.at(i).is_network:
                members = found.get(log_client_key(self.at(i).address, True))
                if members is not None:
                    members.append(self.describe(self.at(i)))
        return found

    def busy(self, uint32_t least_pages, uint32_t fewest):
        """For each client with that many new pages: its figures, and three sets of habits.

        They are those of its host's addresses, of its host's networks, and of its own addresses.
        `fewest` are enough if it read robots.txt, or took `least_pages` in a minute. Any number is,
        if it went back to `least_pages` that were not among its recent ones.
        """
        cdef Index habits = Index(NULL, 0, 0, 0)
        cdef const LogClient* client
        cdef LogClient network
        cdef bint is_marked
        cdef size_t i
        self.share_bots()
        found = []
        try:
            for i in range(self.size()):
                client = self.at(i)
                if client.pages:
                    log_add_habits(&habits, hash_pair(client.host, client.is_network), client)
                    if client.network >= 0:
                        log_add_habits(&habits, self.at(client.network).hash, client)
                    elif not client.is_network:
                        network = log_as_network(client)
                        log_add_habits(&habits, hash_pair(client.host, True), &network)
            for i in range(self.size()):
                client = self.at(i)
                is_marked = client.robots_fetches or client.peak.most >= least_pages
                if client.pages and (
                    client.new_pages >= (fewest if is_marked else least_pages)
                    or client.revisits - client.returns >= least_pages
                ):
                    found.append((
                        self.describe(client),
                        log_habits(&habits, hash_pair(client.host, False)),
                        log_habits(&habits, hash_pair(client.host, True)),
                        log_habits(&habits, client.hash),
                    ))
        finally:
            release(habits.slots)
        return found


cdef inline void log_fetch_client(const LogClient* client, size_t line) noexcept nogil:
    """Start to load one of its cache lines. It may be NULL."""
    rf_prefetch(<void*>(<size_t>client + 64 * line))


cdef inline uint64_t log_page_key(const LogVisit* visit) noexcept nogil:
    return log_key(visit.page, visit.client.short_hash)


cdef LogAnswer* log_point(Index* index, uint64_t key, int64_t value) noexcept nogil:
    cdef LogAnswer* slot = <LogAnswer*>index_claim(index, key, sizeof(LogAnswer))
    if slot:
        slot.value = value
    return slot


cdef inline size_t log_worth(const LogClient* client) noexcept nogil:
    """0 to 256, by its new pages. A search engine is kept longest, so that none is blocked."""
    cdef size_t count = client.new_pages, worth = 0
    while count >= 16:
        count //= 2
        worth += 8
    return 256 if client.has_search_bot else worth + count


cdef int log_add_habits(Index* table, uint64_t key, const LogClient* client) except -1:
    cdef LogHabits* habits = <LogHabits*>index_claim(table, key, sizeof(LogHabits))
    if habits == NULL:
        raise MemoryError
    habits.clients += 1
    habits.with_assets += log_has_assets(client) and client.asset_host == client.host
    habits.mostly_disallowed += client.disallowed_pages > client.pages // 2
    habits.pages_without_assets += 0 if log_has_assets(client) else client.pages
    return 0


cdef tuple log_habits(const Index* table, uint64_t key):
    cdef const LogHabits* habits = <LogHabits*>index_get(table, key)
    if habits == NULL:
        return 0, 0, 0, 0
    return habits.clients, habits.with_assets, habits.mostly_disallowed, habits.pages_without_assets
