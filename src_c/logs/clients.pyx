# How each address, and each /24 or /48 network, behaves. robotsfast/logs/report/_suspects.py weighs
# these figures.
#
# Clients lie side by side, so that they stay in the cache, and an index finds them. Most networks
# have one address, which then stands for both. When there are too many, the half that took the
# fewest pages is forgotten, and only a filter remembers which of those had a browser behind it.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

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


# But for `bots` and `has_search_bot`, it counts only the requests that are no named bot's.
cdef struct LogClient:
    uint64_t hash
    uint64_t[2] address
    int32_t network  # The number of an address's network, or -1 while it is alone there.
    uint32_t bots  # A set, as one bit for each by its number.
    uint8_t is_network, has_search_bot, is_relay
    uint32_t requests, disallowed, assets, robots_fetches, without_header
    uint32_t pages, disallowed_pages, front_pages, posts
    LogPeak peak  # of pages
    uint32_t new_pages  # Those that it had not taken that day.
    uint64_t headers, style_headers  # Sets, as one bit for each by its hash.
    uint32_t main_header, main_header_lead  # Boyer and Moore's majority vote.
    uint32_t host, asset_host  # Hashes of those of its latest page and its latest asset.
    # These are of its new pages. Times are in seconds.
    uint32_t first, last, latest, gap, steady_gaps, days, day_pages, most_day_pages
    uint32_t first_hour, last_hour, most_hours  # Its runs of hours that each had one.
    # These are of the pages that it took again, after its first LOG_VISIT_PAGES. `last` is too.
    uint32_t revisits, returns  # A return is to one of its `recent` pages.
    uint32_t latest_revisit, revisit_gap, paused_revisits, steady_revisits
    uint16_t[LOG_RECENT_PAGES] recent


# A request, ready to be counted for its address and then its network.
cdef struct LogVisit:
    const uint64_t* address
    uint64_t key, page
    int32_t client  # -1 until it is found
    uint32_t host
    uint8_t has_address, resource


# What is usual for a host's clients, or for a network's addresses.
cdef struct LogHabits:
    uint64_t hash
    int64_t clients, with_assets, mostly_disallowed, pages_without_assets


cdef Index LOG_RESOURCES  # LogAnswer, by a file name's ending


cdef inline uint64_t log_ending_key(uint64_t letters) noexcept nogil:
    return rf_fold_multiply(letters, 0x9E3779B97F4A7C15ULL) | <uint64_t>1 << 63


cdef int _fill_resources() except -1:
    for resource, endings in [
        (LOG_STYLE, b"css js mjs wasm woff woff2 ttf otf eot"),
        (LOG_MEDIA, b"png jpg jpeg gif svg webp avif bmp pbf mvt mp3 mp4 m4a m4s webm ogg ts m3u8"),
        (LOG_BACKGROUND, b"ico map axd"),
    ]:
        for ending in endings.split():
            log_remember(&LOG_RESOURCES, log_ending_key(int.from_bytes(ending, "little")), resource)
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


cdef inline LogResource log_resource(const LogRecord* record) noexcept nogil:
    cdef Span target = record.target
    cdef const uint8_t* end = target.text + target.length
    cdef const uint8_t* query = log_seek(target.text, end, c"?")
    cdef const uint8_t* at = query
    cdef const LogAnswer* known
    cdef uint64_t letters = 0
    if record.method.length and record.method.text[0] not in b"GH":
        return LOG_BACKGROUND
    if record.is_robots_txt:
        return LOG_ROBOTS_TXT
    while at > target.text and query - at < 6 and (at - 1)[0] != c".":
        at -= 1
        letters = letters << 8 | at[0] | 0x20
    if at > target.text and query - at < 6:
        known = <LogAnswer*>index_get(&LOG_RESOURCES, log_ending_key(letters))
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


cdef inline uint64_t log_page_key(
    const uint64_t* address, bint is_network, uint64_t page
) noexcept nogil:
    return hash_pair(log_client_key(address, is_network), page)


cdef inline bint log_is_steady(uint32_t gap, uint32_t before) noexcept nogil:
    return gap >= LOG_LEAST_STEADY_SECONDS and gap // 2 <= before and before // 2 <= gap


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
    cdef uint32_t hour = time // 3600
    cdef uint32_t gap = time - client.latest if time > client.latest else client.latest - time
    if time // 86_400 != client.latest // 86_400:
        client.days += 1
        client.most_day_pages, client.day_pages = max(client.most_day_pages, client.day_pages), 0
    client.day_pages += 1
    client.steady_gaps += log_is_steady(gap, client.gap)
    client.first = min(client.first - 1, time - 1) + 1  # 0 stands for none.
    client.last, client.latest, client.gap = max(client.last, time), time, gap
    if hour + 1 < client.first_hour or hour > client.last_hour + 1:
        client.first_hour = client.last_hour = hour
    client.first_hour, client.last_hour = min(client.first_hour, hour), max(client.last_hour, hour)
    client.most_hours = max(client.most_hours, client.last_hour - client.first_hour + 1)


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

    cdef Buffer clients  # LogClient
    cdef Index numbers  # LogAnswer, by the key of an address or a network
    cdef uint16_t[LOG_SEEN_PAGES] seen_pages  # By one part of a key, another part.
    cdef uint8_t* forgotten  # Owned; NULL until the table is first full.

    def __dealloc__(self):
        buffer_release(&self.clients)
        release(self.numbers.slots)
        release(self.forgotten)

    cdef inline LogClient* at(self, size_t number) noexcept nogil:
        return <LogClient*>self.clients.data + number

    cdef inline size_t size(self) noexcept nogil:
        return self.clients.size // sizeof(LogClient)

    # A request goes through these five. `prepare` and `want` say what must be loaded next.

    cdef inline void prepare(
        self, const LogRecord* record, LogVisit* visit, LogWanted* wanted
    ) noexcept nogil:
        visit.has_address = record.has_address
        if not visit.has_address:
            return
        visit.address = &record.address[0]
        visit.client = -1
        visit.key = log_client_key(visit.address, False)
        log_want_slot(wanted, &self.numbers, visit.key)
        visit.resource = LOG_BACKGROUND if record.bot >= 0 else log_resource(record)
        if visit.resource != LOG_BACKGROUND:
            visit.host = hash_bytes(log_host_name(record.host)) if record.host.length else 0
        if visit.resource == LOG_PAGE:
            visit.page = hash_bytes(record.target) + visit.host
            visit.page += <uint64_t>record.time // LOG_DAY_MS
            log_want(wanted, self.seen(log_page_key(visit.address, False, visit.page)))

    cdef inline void look_ahead(self, LogVisit* visit) noexcept nogil:
        """Find an address that is known already, and start to fetch its figures."""
        cdef const LogAnswer* number = NULL
        if visit.has_address:
            number = <LogAnswer*>index_get(&self.numbers, visit.key)
        if number:
            visit.client = number.value
            rf_prefetch(&self.at(visit.client).bots)
            if visit.resource == LOG_PAGE:
                rf_prefetch(&self.at(visit.client).headers)
                rf_prefetch(&self.at(visit.client).most_hours)

    cdef inline int locate(self, LogVisit* visit) noexcept nogil:
        if not visit.has_address or visit.client >= 0:
            return 0
        cdef const LogAnswer* number = <LogAnswer*>index_get(&self.numbers, visit.key)
        cdef LogClient client
        if number == NULL:
            memset(&client, 0, sizeof(LogClient))
            client.hash, visit.client = visit.key, self.size()
            memcpy(client.address, visit.address, 16)
            visit.has_address = self.add(&client) >= 0 and self.join_network(visit.client) >= 0
            return 0 if visit.has_address else NO_MEMORY
        visit.client = number.value
        return 0

    cdef inline void want(
        self, const LogVisit* visit, bint is_network, LogWanted* wanted
    ) noexcept nogil:
        if not visit.has_address:
            return
        cdef const LogClient* client = self.at(visit.client)
        if is_network:
            if client.network < 0:
                return
            client = self.at(client.network)
        log_want(wanted, &client.bots)
        log_want(wanted, &client.is_relay)
        if visit.resource == LOG_PAGE:
            log_want(wanted, &client.headers)
            log_want(wanted, &client.most_hours)
            if is_network:
                log_want(wanted, self.seen(log_page_key(visit.address, True, visit.page)))

    cdef inline uint16_t* seen(self, uint64_t page_key) noexcept nogil:
        return &self.seen_pages[page_key % LOG_SEEN_PAGES]

    cdef inline void count(
        self, const LogJob* job, const LogVisit* visit, bint is_search_bot
    ) noexcept nogil:
        cdef LogClient* client = self.at(visit.client)
        while True:
            client.is_relay |= job.record.is_relayed
            if job.record.bot < 0:
                self.count_browser(client, job, visit)
            else:
                client.bots |= 1U << job.record.bot % 32
                client.has_search_bot |= is_search_bot
            if client.network < 0:
                return
            client = self.at(client.network)

    cdef inline void count_browser(
        self, LogClient* client, const LogJob* job, const LogVisit* visit
    ) noexcept nogil:
        cdef const LogRecord* record = job.record
        cdef uint64_t header_bit = <uint64_t>1 << record.agent_hash % 64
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
        client.main_header = client.main_header if client.main_header_lead else record.agent_hash
        client.main_header_lead += 2 * (client.main_header == <uint32_t>record.agent_hash) - 1
        cdef uint64_t key = log_page_key(visit.address, client.is_network, visit.page)
        if self.seen(key)[0] != <uint16_t>(key >> 32) | 1:
            self.seen(key)[0] = <uint16_t>(key >> 32) | 1
            client.new_pages += 1
            if record.time != LOG_NO_TIME:
                log_time_new_page(client, <uint32_t>(record.time // 1000))
        elif client.pages > LOG_VISIT_PAGES:
            log_count_revisit(client, <uint16_t>visit.page, record.time)
        if client.pages > LOG_VISIT_PAGES:
            client.recent[client.pages % LOG_RECENT_PAGES] = <uint16_t>visit.page

    cdef int point(self, uint64_t key, size_t number) noexcept nogil:
        cdef LogAnswer* slot = <LogAnswer*>index_claim(&self.numbers, key, sizeof(LogAnswer))
        if slot == NULL:
            return NO_MEMORY
        slot.value = number
        return 0

    cdef int add(self, const LogClient* client) noexcept nogil:
        """`client` must lie elsewhere, since this may move them all."""
        if not buffer_room(&self.clients, sizeof(LogClient)):
            return NO_MEMORY
        if self.point(client.hash, self.size()) < 0:
            return NO_MEMORY
        cdef LogClient* added = <LogClient*>buffer_push(&self.clients, sizeof(LogClient))
        added[0] = client[0]
        added.network = -1
        return 0

    cdef int join_network(self, size_t number) noexcept nogil:
        cdef uint64_t key = log_client_key(self.at(number).address, True)
        cdef const LogAnswer* slot = <LogAnswer*>index_get(&self.numbers, key)
        if slot == NULL:
            return self.point(key, number)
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

    cdef int make_room(self) noexcept nogil:
        """Between batches, forget half of the clients if there are too many."""
        cdef size_t[257] counts  # By worth.
        cdef size_t i, worth, most = 0, total = self.size(), excess = total // 2
        cdef LogClient client
        cdef int status = 0
        if total < LOG_MAX_CLIENTS:
            return 0
        if self.forgotten == NULL:
            self.forgotten = <uint8_t*>allocate_zeros(LOG_FORGOTTEN_BITS // 8, 1)
            if self.forgotten == NULL:
                return NO_MEMORY
        memset(counts, 0, sizeof(counts))
        for i in range(total):
            counts[log_worth(self.at(i))] += 1
        while counts[most] < excess:
            excess -= counts[most]
            most += 1
        index_clear(&self.numbers)
        self.clients.size = 0
        for i in range(total):  # Among equals, the hash chooses.
            client, worth = self.at(i)[0], log_worth(self.at(i))
            if worth > most or (worth == most and (client.hash >> 32) % counts[most] >= excess):
                status |= self.add(&client)
            elif client.requests or client.has_search_bot or client.is_relay:
                self.forgotten[client.hash % LOG_FORGOTTEN_BITS // 8] |= 1 << client.hash % 8
        for i in range(self.size()):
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
        described["most_day_pages"] = max(client.most_day_pages, client.day_pages)
        described["has_assets"] = log_has_assets(client)
        described["was_forgotten"] = self.was_forgotten(client.hash)
        return described

    cdef bint was_forgotten(self, uint64_t key) noexcept:
        return self.forgotten and self.forgotten[key % LOG_FORGOTTEN_BITS // 8] >> key % 8 & 1

    def find(self, bytes address not None, bint is_network):
        """The figures of an address of 16 bytes, or of its network. An unknown one has zeros."""
        cdef LogClient client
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
