# The activity of each client: an address, or a /24 or /48 network.
# robotsfast/logs/report/_suspects.py finds suspects from these figures.
#
# Clients are stored contiguously, to stay in cache. The address cache maps an address, as the log
# writes it, to its client, so each is parsed only once. A network gets a record when its second
# address comes. When the table is full, the half with the fewest targets is evicted. A bit filter
# remembers which of those must never be blocked.
#
# Most addresses show at once that they are a person's. Their targets are not looked at, and not
# counted for their network, unless they go on to make many requests.

cimport cython
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

cdef enum:
    LOG_MAX_CLIENTS = 1 << 17
    LOG_SEEN_PLACES = 1 << 18
    LOG_FORGOTTEN_BITS = 1 << 26
    LOG_TRUSTED_REQUESTS = 256
    LOG_CLIENT_HEADERS = 3
    LOG_CLIENT_STATUSES = 5
    LOG_SAMPLES = 3
    LOG_SAMPLE_BYTES = 96
    LOG_SAMPLE_STEP = 12

# Fixed, so that a log always gives the same suspects. A collision only makes a target seem old.
cdef uint64_t[3] LOG_TARGET_SEEDS = [0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3]


cdef struct LogSample:
    uint8_t size
    uint8_t[LOG_SAMPLE_BYTES] text


# Counts the requests of browsers and tools. A person's request mostly touches one cache line.
cdef struct LogClient:
    uint32_t requests, disallowed, served, refused
    uint32_t failed  # Redirects and 4xx answers, other than 429.
    uint32_t referred  # Served or sent on, with a Referer that is no search engine's.
    uint32_t first, last  # in seconds, or 0
    int64_t sent_bytes
    uint32_t header_count
    uint32_t[LOG_CLIENT_HEADERS] headers
    uint8_t has_browsers, has_user, has_written, has_read_robots_txt
    uint8_t is_network, has_search_bot, is_relay, is_person

    int16_t[LOG_CLIENT_STATUSES] statuses  # The first few that it got, other than 200.
    uint32_t[LOG_CLIENT_STATUSES] status_counts
    uint32_t not_200  # requests
    int32_t network  # The index of an address's network, or -1 while it is the only address there.
    uint32_t bots  # A bit set of bots, by number.
    LogPeak peak  # of pages

    uint64_t hash
    uint64_t[2] address
    LogSample* samples  # Owned; NULL while it has few targets.
    uint64_t days  # Bit sets of the days, modulo 64, and the hours of the day that have a page.
    uint32_t hours
    uint32_t targets, pages, new_pages  # Only `pages` counts repeats.
    uint32_t styles  # that were served
    uint32_t people  # Of a network: its addresses that showed a sign of a person.


# Maps an address, as the log writes it, to its client. Bot flags live here, to avoid a cache miss
# on the client's record.
cdef struct AddressCacheEntry:
    uint64_t hash  # `LogRecord.ip_hash`
    uint32_t bots
    # Bits 2 and up: 1 + the client's index, or 0 for none. Bit 1: `is_relay`. Bit 0:
    # `has_search_bot`.
    uint32_t client


cdef inline AddressCacheEntry* log_near_entry(const HashTable* cache, uint64_t key) noexcept nogil:
    """The key's home if it is there, or else the next slot. A branch would be unpredictable."""
    cdef AddressCacheEntry* slots = <AddressCacheEntry*>cache.slots
    return &slots[key + (slots[key & cache.mask].hash != key) & cache.mask]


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


cdef inline uint64_t log_seen_key(const LogClient* client, uint64_t target) noexcept nogil:
    cdef uint64_t who = 3 * client.address[0] + client.address[1] + client.is_network
    return rf_fold_multiply(target ^ who, LOG_TARGET_SEEDS[0])


cdef inline bint log_is_new(uint64_t* seen, uint64_t key) noexcept nogil:
    """Whether a key is new, and remember it. `seen` holds 15 bits of each of the last four."""
    cdef uint64_t ones = 0x0001000100010001ULL, tag = key >> 32 & 0x7FFF
    cdef bint is_new = (~((seen[0] ^ tag * ones) + 0x7FFF * ones) & 0x8000 * ones) == 0
    seen[0] = seen[0] << 16 | tag if is_new else seen[0]
    return is_new


cdef inline bint log_has_referers(const LogClient* client) noexcept nogil:
    return 8 * <uint64_t>client.referred > client.requests


cdef inline void log_count_status(LogClient* client, int32_t status) noexcept nogil:
    cdef size_t i, slot = LOG_CLIENT_STATUSES
    for i in reversed(range(LOG_CLIENT_STATUSES)):  # With no branch: its own slot, or a free one.
        slot = rf_if_zero((client.statuses[i] ^ status) * <int64_t>client.status_counts[i], i, slot)
    if slot < LOG_CLIENT_STATUSES:
        client.statuses[slot] = status
        client.status_counts[slot] += 1
    client.not_200 += 1


cdef inline void log_count_answer(LogClient* client, const Request* request) noexcept nogil:
    cdef const LogRecord* record = request.record
    cdef int32_t status = record.status
    cdef uint32_t seconds = max(record.time, 0) // 1000
    client.requests += 1
    client.disallowed += request.decision == DECIDED_DISALLOW
    client.served += log_is_served(status)
    client.refused += log_is_refused(status)
    client.failed += (<uint32_t>(status - 300) < 200) & (status != 304) & (status != 429)
    client.sent_bytes += max(record.sent_bytes, 0)
    client.first, client.last = min(client.first - 1, seconds - 1) + 1, max(client.last, seconds)
    client.has_browsers |= (record.bot < 0) & (record.agent_hash != 0)
    client.is_relay |= record.is_relayed
    log_add_header(client.headers, &client.header_count, LOG_CLIENT_HEADERS, record)
    if status != 200:
        log_count_status(client, status)


cdef int log_take_sample(LogClient* client, Span target) noexcept nogil:
    """Keep three targets of the first few dozen, and then one each time their number doubles."""
    cdef uint32_t step = client.targets // LOG_SAMPLE_STEP
    if client.samples != NULL and step > LOG_SAMPLES and step & (step - 1):
        return 0
    if client.samples == NULL:
        client.samples = <LogSample*>allocate_zeros(LOG_SAMPLES, sizeof(LogSample))
        if client.samples == NULL:
            return NO_MEMORY
    cdef size_t slot = step - 1 if step <= LOG_SAMPLES else (rf_highest_bit(step) + 1) % LOG_SAMPLES
    client.samples[slot].size = min(target.length, <size_t>LOG_SAMPLE_BYTES)
    memcpy(client.samples[slot].text, target.text, client.samples[slot].size)
    return 0


cdef inline void log_add_bots(
    LogClient* client, uint32_t bots, bint has_search_bot, bint is_relay
) noexcept nogil:
    client.bots |= bots
    client.has_search_bot |= has_search_bot
    client.is_relay |= is_relay


cdef inline LogClient log_as_network(const LogClient* address) noexcept nogil:
    cdef LogClient network = address[0]
    if address.is_person:
        memset(&network, 0, sizeof(LogClient))
        log_add_bots(&network, address.bots, address.has_search_bot, address.is_relay)
    network.hash, network.is_network = log_client_key(address.address, True), True
    network.samples, network.people = NULL, address.is_person
    log_cut_to_network(address.address, network.address)
    return network


@cython.final
cdef class LogClients:
    """The clients of one run over logs."""

    cdef void* memory  # Owned. It has room for all clients, and its pages cost nothing until used.
    cdef LogClient* clients  # In `memory`, from the start of a cache line.
    cdef size_t count
    cdef size_t sampled  # Clients with samples, which count three times toward the limit.
    cdef readonly int64_t without_address  # requests
    cdef bint are_bots_shared
    cdef HashTable numbers  # LogMapEntry, by the key of an address or a network
    cdef HashTable address_cache  # AddressCacheEntry
    cdef readonly int64_t referred  # requests
    cdef uint64_t[LOG_SEEN_PLACES] seen  # Each client's targets; see `log_is_new`.
    cdef RequestList counted  # The batch's requests of browsers and tools that have a client.
    cdef uint8_t* forgotten  # Owned; NULL until the table is first full.

    def __cinit__(self):
        cdef size_t capacity = LOG_MAX_CLIENTS + 2 * LOG_BATCH_RECORDS + 1
        self.memory = allocate(capacity * sizeof(LogClient))
        if self.memory == NULL or table_resize(&self.address_cache, 16) < 0:
            raise MemoryError
        self.clients = <LogClient*>cache_aligned(self.memory)

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.count):
            release(self.at(i).samples)
        release(self.memory)
        release(self.numbers.slots)
        release(self.address_cache.slots)
        release(self.forgotten)

    cdef inline LogClient* at(self, size_t number) noexcept nogil:
        return self.clients + number

    cdef inline size_t size(self) noexcept nogil:
        return self.count

    cdef int locate(self, Request* requests, size_t count) noexcept nogil:
        """Set each request's client, note which bots it runs, and fill `counted`.

        A client is valid until `make_room`. It is NULL if the log has no address.
        """
        cdef const LogRecord* record
        cdef AddressCacheEntry* slot
        cdef size_t i, kept = 0, without_address = 0
        cdef bint is_bot
        for i in range(count):
            record = requests[min(i + 2 * LOG_AHEAD, count - 1)].record
            log_prefetch_slot(&self.address_cache, record.ip_hash)
            record = requests[i].record
            slot = log_near_entry(&self.address_cache, record.ip_hash)
            if rf_unlikely(slot.hash != record.ip_hash):
                slot = self.find_or_cache(record, requests[min(i + LOG_AHEAD, count - 1)].record)
                if slot == NULL:
                    return NO_MEMORY
            requests[i].client = self.at(slot.client // 4 - 1) if slot.client >= 4 else NULL
            without_address += slot.client < 4
            is_bot = record.bot >= 0
            kept = log_list_if(&self.counted, kept, &requests[i], (slot.client >= 4) & (
                (not is_bot) | (record.traits & LOG_IS_TOOL != 0)
            ))
            slot.bots |= <uint32_t>is_bot << <uint32_t>record.bot % 32
            slot.client |= (record.is_relayed & is_bot) << 1
            slot.client |= record.traits & LOG_IS_PROTECTED != 0
        self.without_address += without_address
        log_end_list(&self.counted, kept)
        return 0

    cdef AddressCacheEntry* find_or_cache(
        self, const LogRecord* record, const LogRecord* later
    ) noexcept nogil:
        """Find an address in the cache or add it, with a new client if it needs one."""
        cdef HashTable* cache = &self.address_cache
        cdef AddressCacheEntry* slot = <AddressCacheEntry*>table_get(cache, record.ip_hash)
        cdef LogClient client
        cdef const LogMapEntry* known
        cdef int64_t number = -1
        if slot:
            return slot
        if log_address(later.ip, <uint8_t*>client.address):  # New addresses come in bursts.
            log_prefetch_slot(&self.numbers, log_client_key(client.address, False))
            log_prefetch_slot(&self.numbers, log_client_key(client.address, True))
        memset(&client, 0, sizeof(LogClient))
        if log_address(record.ip, <uint8_t*>client.address):
            client.hash = log_client_key(client.address, False)
            known = <LogMapEntry*>table_get(&self.numbers, client.hash)
            number = known.value if known else self.count
            if not known and (self.add(&client) < 0 or self.join_network(number) < 0):
                return NULL
        slot = <AddressCacheEntry*>table_claim(cache, record.ip_hash, sizeof(AddressCacheEntry))
        if slot:
            slot.client = 4 * (number + 1)
        return slot

    cdef int count_browsers(self) noexcept nogil:
        """Count the requests in `counted`. Only those still in doubt stay on it."""
        cdef Request** requests = self.counted.items
        cdef const Request* later
        cdef size_t i, start = 0, kept = 0
        cdef int status = 0
        for i in range(self.counted.count):
            later = log_request_ahead(requests + i, LOG_AHEAD)
            log_prefetch_client(later.client, 0)
            log_prefetch_client(later.client, later.record.status != 200)
            kept = log_list_if(&self.counted, kept, requests[i], self.count_signs(requests[i]))
        while start < kept:
            status |= self.count_in_doubt(requests + start, min(kept - start, <size_t>LOG_STAGE))
            start += LOG_STAGE
        return status

    cdef inline bint count_signs(self, const Request* request) noexcept nogil:
        """Count a request for its address. Returns whether its target needs counting too."""
        cdef LogClient* client = request.client
        cdef const LogRecord* record = request.record
        cdef bint is_served = log_is_served(record.status) | (record.status < 0)
        # Apps send a person on to the storage that has each attachment.
        cdef bint is_sent_on = (record.status == 302) | (record.status == 307)
        cdef bint is_referred = (is_served | is_sent_on) & (record.traits & LOG_HAS_REFERER != 0)
        if is_referred > log_has_referers(client):  # Only then can it matter.
            is_referred = not log_is_search_referer(record.referer)
        log_count_answer(client, request)
        client.referred += is_referred
        self.referred += is_referred
        client.has_user |= (record.traits & LOG_HAS_USER != 0) & (record.status < 400)
        if rf_unlikely(not log_is_read(record)):
            client.has_written |= is_served or record.status == 303
        if (client.referred > 0) | client.has_user | client.has_written > client.is_person:
            self.meet_person(client)
        if client.requests > LOG_TRUSTED_REQUESTS and log_has_referers(client):
            # It can be a suspect only while it keeps taking new pages.
            return client.pages < 2 * client.new_pages + LOG_TRUSTED_REQUESTS
        return not (log_has_referers(client) | client.has_user)

    cdef inline void meet_person(self, LogClient* address) noexcept nogil:
        if address.network >= 0:
            self.at(address.network).people += not address.is_person
        address.is_person = True

    cdef int count_in_doubt(self, Request** requests, size_t count) noexcept nogil:
        """Count the targets of up to LOG_STAGE requests."""
        cdef LogResource[LOG_STAGE] resources
        cdef uint64_t[LOG_STAGE] targets
        cdef const LogRecord* record
        cdef LogClient* client
        cdef size_t i
        cdef int status = 0
        for i in range(count):
            rf_touch(&requests[i].client.hash)
            rf_touch(requests[i].record.target.text)
            rf_touch(requests[i].record.target.text + LOG_PADDING - 1)
            rf_touch(&requests[i].record.host)
        for i in range(count):
            record = requests[i].record
            resources[i] = log_resource(record)
            targets[i] = hash_seeded(record.target, LOG_TARGET_SEEDS)
            if record.host.length:
                targets[i] += hash_seeded(log_host_name(record.host), LOG_TARGET_SEEDS)
        for i in range(count):
            rf_touch(&self.seen[log_seen_key(requests[i].client, targets[i]) % LOG_SEEN_PLACES])
        for i in range(count):
            client, record = requests[i].client, requests[i].record
            if resources[i] != LOG_PAGE and log_has_referers(client):
                client.styles += resources[i] == LOG_STYLE
                continue
            if resources[i] == LOG_STYLE and log_is_served(record.status):
                client.styles += 1
                self.meet_person(client)
            status |= self.count_target(client, record, resources[i], targets[i])
            if client.network >= 0 and not client.is_person:
                client = self.at(client.network)
                log_count_answer(client, requests[i])
                status |= self.count_target(client, record, resources[i], targets[i])
        return status

    cdef inline int count_target(
        self, LogClient* client, const LogRecord* record, LogResource resource, uint64_t target
    ) noexcept nogil:
        cdef uint64_t key = log_seen_key(client, target)
        cdef bint is_new = log_is_new(&self.seen[key % LOG_SEEN_PLACES], key)
        cdef uint64_t minute = <uint64_t>record.time // LOG_MINUTE_MS
        client.targets += is_new
        client.has_read_robots_txt |= resource == LOG_ROBOTS_TXT
        if resource == LOG_PAGE:
            client.pages += 1
            client.new_pages += is_new
            if record.time != LOG_NO_TIME:
                log_count_peak(&client.peak, minute)
                client.hours |= 1U << minute // 60 % 24
                client.days |= 1ULL << minute // 1440 % 64
        if rf_unlikely(client.targets % LOG_SAMPLE_STEP == 0 and is_new):
            self.sampled += client.samples == NULL
            return log_take_sample(client, record.target)
        return 0

    cdef int add(self, const LogClient* client) noexcept nogil:
        if log_map_try_put(&self.numbers, client.hash, self.count) == NULL:
            return NO_MEMORY
        memmove(self.at(self.count), client, sizeof(LogClient))
        self.at(self.count).network = -1
        self.count += 1
        self.sampled += client.samples != NULL
        return 0

    cdef int join_network(self, size_t number) noexcept nogil:
        cdef LogClient* address = self.at(number)
        cdef uint64_t key = log_client_key(address.address, True)
        cdef const LogMapEntry* slot = <LogMapEntry*>table_get(&self.numbers, key)
        if slot == NULL:
            return 0 if log_map_try_put(&self.numbers, key, number) else NO_MEMORY
        cdef size_t other = slot.value
        cdef LogClient network
        if not self.at(other).is_network:
            network = log_as_network(self.at(other))
            if self.add(&network) < 0:
                return NO_MEMORY
            self.at(other).network = self.size() - 1
            other = self.size() - 1
        address.network = other
        self.at(other).people = max(self.at(other).people, address.is_person)
        log_add_bots(self.at(other), address.bots, address.has_search_bot, address.is_relay)
        return 0

    cdef void share_bots(self) noexcept nogil:
        """Copy bot flags from the address cache to the clients. Call it before reading them."""
        cdef const AddressCacheEntry* slot
        cdef int64_t number
        cdef size_t i
        for i in range(0 if self.are_bots_shared else table_capacity(&self.address_cache)):
            slot = <AddressCacheEntry*>table_home(&self.address_cache, i)
            number = <int64_t>(slot.client // 4) - 1 if slot.bots else -1
            while number >= 0:
                log_add_bots(self.at(number), slot.bots, slot.client & 1, slot.client >> 1 & 1)
                number = self.at(number).network
        self.are_bots_shared = True

    cdef int make_room(self) noexcept nogil:
        """Between batches, forget half of the clients if there are too many."""
        cdef size_t[257] counts  # By priority.
        cdef size_t i, priority, most = 0, total = self.size(), excess = total // 2
        cdef const LogClient* client
        cdef int status = 0
        if max(total + 2 * self.sampled, self.address_cache.count // 2) >= LOG_MAX_CLIENTS:
            self.share_bots()
            table_clear(&self.address_cache)
        self.are_bots_shared = False
        if total + 2 * self.sampled < LOG_MAX_CLIENTS:
            return 0
        if self.forgotten == NULL:
            self.forgotten = <uint8_t*>allocate_zeros(LOG_FORGOTTEN_BITS // 8, 1)
            if self.forgotten == NULL:
                return NO_MEMORY
        memset(counts, 0, sizeof(counts))
        for i in range(total):
            log_prefetch_client(self.at(i + LOG_AHEAD), 0)
            log_prefetch_client(self.at(i + LOG_AHEAD), 2)
            counts[log_priority(self.at(i))] += 1
        while counts[most] < excess:
            excess -= counts[most]
            most += 1
        table_clear(&self.numbers)
        self.count = self.sampled = 0
        for i in range(total):  # The hash breaks ties.
            client = self.at(min(i + LOG_AHEAD, total - 1))
            log_prefetch_slot(&self.numbers, client.hash)
            rf_prefetch(self.forgotten + client.hash % LOG_FORGOTTEN_BITS // 8)
            client, priority = self.at(i), log_priority(self.at(i))
            if priority > most or (
                priority == most and (client.hash >> 32) % counts[most] >= excess
            ):
                status |= self.add(client)
                continue
            release(client.samples)
            if client.has_browsers or client.has_search_bot or client.is_relay:
                self.forgotten[client.hash % LOG_FORGOTTEN_BITS // 8] |= 1 << client.hash % 8
        for i in range(self.size()):
            client = self.at(min(i + LOG_AHEAD, self.count - 1))
            log_prefetch_slot(&self.numbers, log_client_key(client.address, True))
            if not self.at(i).is_network:
                status |= self.join_network(i)
        return status

    @property
    def has_forgotten(self):
        return self.forgotten != NULL

    cdef dict describe(self, const LogClient* client):
        cdef size_t i
        cdef list urls = []
        cdef dict statuses = {}
        for i in range(LOG_SAMPLES if client.samples else 0):
            if client.samples[i].size:
                urls.append(log_str(Span(&client.samples[i].text[0], client.samples[i].size)))
        if client.requests > client.not_200:
            statuses[200] = client.requests - client.not_200
        for i in range(LOG_CLIENT_STATUSES):
            if client.status_counts[i] and client.statuses[i] >= 0:
                statuses[client.statuses[i]] = client.status_counts[i]
        return {
            "address": bytes_of(Span(<const uint8_t*>client.address, 16)),
            "is_network": bool(client.is_network),
            "has_search_bot": bool(client.has_search_bot),
            "is_relay": bool(client.is_relay),
            "was_forgotten": self.was_forgotten(client.hash),
            "has_browsers": bool(client.has_browsers),
            "has_user": bool(client.has_user),
            "has_written": bool(client.has_written),
            "has_read_robots_txt": bool(client.has_read_robots_txt),
            "bots": client.bots, "people": client.people, "header_count": client.header_count,
            "requests": client.requests, "disallowed": client.disallowed, "served": client.served,
            "refused": client.refused, "failed": client.failed, "sent_bytes": client.sent_bytes,
            "referred": client.referred, "styles": client.styles, "targets": client.targets,
            "pages": client.pages, "new_pages": client.new_pages, "days": client.days,
            "hours": client.hours, "first": client.first, "last": client.last,
            "peak": client.peak.most,
            "statuses": statuses,
            "urls": urls,
        }

    cdef bint was_forgotten(self, uint64_t key) noexcept:
        return self.forgotten and self.forgotten[key % LOG_FORGOTTEN_BITS // 8] >> key % 8 & 1

    def find(self, bytes address not None, bint is_network):
        """The figures of an address of 16 bytes, or of its network. An unknown one has zeros."""
        cdef LogClient client
        self.share_bots()
        memset(&client, 0, sizeof(LogClient))
        memcpy(client.address, <const char*>address, min(len(address), 16))
        client.hash = log_client_key(client.address, is_network)
        cdef const LogMapEntry* number = <LogMapEntry*>table_get(&self.numbers, client.hash)
        if number:
            client = self.at(number.value)[0]
        if is_network and not client.is_network:
            client = log_as_network(&client)
        return self.describe(&client)

    def busy(self, uint32_t least_targets):
        """Yield each client with so many targets, and how many addresses with requests it has."""
        cdef size_t i
        cdef dict members = {}
        self.share_bots()
        for i in range(self.count):
            if self.at(i).network >= 0 and self.at(i).requests:
                if self.at(self.at(i).network).targets >= least_targets:
                    members[self.at(i).network] = members.get(self.at(i).network, 0) + 1
        for i in range(self.count):
            if self.at(i).targets >= least_targets:
                yield self.describe(self.at(i)), members.get(i, 1)

    def requests_from(self, bytes ranges not None):
        """How many of browsers' and tools' requests came from these ranges of addresses."""
        cdef int64_t total = 0
        cdef size_t i
        for i in range(self.count):
            if self.at(i).requests and not self.at(i).is_network:
                if log_in_ranges(span_of(ranges), <const uint8_t*>self.at(i).address):
                    total += self.at(i).requests
        return total


cdef inline void log_prefetch_client(const LogClient* client, size_t line) noexcept nogil:
    """Prefetch one of a client's cache lines. The client may be NULL."""
    rf_prefetch(<void*>(<size_t>client + 64 * line))


cdef inline size_t log_priority(const LogClient* client) noexcept nogil:
    """0 to 256, by its targets. Search engines are evicted last, so that none is ever blocked."""
    cdef size_t count = client.targets, priority = 0
    while count >= 16:
        count //= 2
        priority += 8
    return 256 if client.has_search_bot else priority + count
