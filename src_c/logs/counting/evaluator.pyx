# Evaluates each request: which robots.txt was in force, which bot sent it, and which line decides.
#
# It uses the searcher of `sites/searcher.pyx`, with an agent for each row. A header's bot and rule
# set are found once for each directory, and so once for all files that name the same agents.
#
# A bot may cache robots.txt for a day. So a disallowed request is tried again against each other
# file that was in force in the day before, and is allowed if any of them allows it. With one site,
# changes.pyx rules most of those files out.

cimport cython
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    LOG_CACHE_SECONDS = 86_400  # RFC 9309, section 2.4
    LOG_HEADER_PAIRS = 1 << 14
    LOG_MAX_CACHED = 1 << 17  # entries in each cache
    LOG_MAX_ORDER_BYTES = 8 << 20
    LOG_MAX_SAMPLES = 1 << 13
    LOG_SAMPLES_PER_SIGNATURE = 16
    LOG_SAMPLE_HEADER_BYTES = 512


# The files to try a request against, each given by a time, in seconds, at which it was in force.
cdef struct LogFileTimes:
    double as_of  # The file being tried.
    double earlier  # The file to try next, if the request `has_earlier`.
    const ResponseEntry* entry  # Of the file being tried, if there is only one site.


cdef struct LogSignatureEntry:
    uint64_t key
    uint64_t signature


# The bot and rule set for one signature in one directory, and the last file that used them.
cdef struct LogGroupChoice:
    uint64_t hash
    int64_t delay
    int32_t bot  # or -1
    int32_t rule_set  # or -1
    uint32_t file
    uint32_t content_hash
    int32_t hot_set  # or -1 while the file is cold


cdef inline const ResponseEntry* log_entry_at(
    const SiteRecord* site, uint8_t scheme, double time
) noexcept nogil:
    return entry_in_force(site, scheme, &time, True)


cdef double log_oldest_time(const SiteRecord* site, uint8_t scheme) noexcept nogil:
    """The time of a site's oldest answer: -1 if one is undated, INFINITY if there is none."""
    cdef const ResponseEntry* entry = entries_of(site)
    cdef double oldest = INFINITY
    for _ in range(site.entry_count):
        if entry.schemes & scheme and entry.reason != BY_OUTAGE:
            oldest = min(oldest, entry.time if entry.time >= 0 else -1)
        entry += 1
    return oldest


cdef inline double log_oldest_copy(const Request* request) noexcept nogil:
    """The earliest time, in seconds, at which the bot can have fetched the file that it holds."""
    return request.record.time / 1000.0 - LOG_CACHE_SECONDS


cdef inline double log_earlier_time(
    const SiteRecord* site, uint8_t scheme, const ResponseEntry* entry, double oldest_copy
) noexcept nogil:
    """A time at which the file before `entry`'s was in force, if a bot may still hold that file."""
    cdef uint32_t file = entry.file
    while entry.time > oldest_copy:
        entry = log_entry_at(site, scheme, nextafter(entry.time, -INFINITY))
        if entry == NULL:
            break
        if entry.file != file:
            return entry.time if entry.time >= 0 else -1
    return INFINITY


@cython.internal
@cython.final
cdef class LogEvaluator:
    """Evaluates a batch's requests. Python is asked about each header signature once."""

    cdef LogAgents agents
    cdef object resolver
    cdef LogBatch batch  # The requests point into it.
    cdef bint has_many_sites
    cdef bint is_survey  # Every request is allowed, so no rule is matched.
    cdef void* memory  # Owned.
    cdef Request* requests  # In `memory`.
    cdef LogFileTimes* times  # In `memory`, one for each request.
    cdef Url[LOG_BATCH_RECORDS] targets  # One for each request, valid while it is queued.
    cdef int32_t count
    cdef (Request*)[LOG_BATCH_RECORDS] waiting
    cdef int32_t waiting_count, missing_count  # `missing_count` of them lack their host.
    cdef Buffer hosts  # The requests' spans point here, so it must not move within a batch.

    # A two-way cache, the newer entry first. With one way, two common headers could keep evicting
    # each other.
    cdef LogSignatureEntry[LOG_HEADER_PAIRS][2] headers
    cdef HashTable names, bots  # LogMapEntry
    cdef int64_t bots_needed  # One more than the highest bot number from the resolver.
    cdef HashTable order_at  # LogMapEntry: where in `orders` a signature's group names are
    cdef Buffer orders  # Each name ends in a line feed, and each list in another.

    cdef dict samples  # Its keys are headers.
    cdef size_t sample_count
    cdef HashTable sample_counts  # LogMapEntry, by signature

    # These hold one searcher's offsets and numbers, so they are cleared when it changes.
    cdef IndexSearcher searcher
    cdef RuleMatcher matcher
    cdef uint64_t generation
    cdef LogChanges changes
    cdef HashTable choices  # LogGroupChoice
    cdef HashTable learnt  # LogMapEntry: the directories that `learn_names` has seen

    def __cinit__(self, LogAgents agents not None, bint has_many_sites):
        self.agents, self.has_many_sites, self.samples = agents, has_many_sites, {}
        self.memory = allocate_zeros(LOG_BATCH_RECORDS + 1, sizeof(Request) + sizeof(LogFileTimes))
        if self.memory == NULL:
            raise MemoryError
        self.requests = <Request*>cache_aligned(self.memory)
        self.times = <LogFileTimes*>(self.requests + LOG_BATCH_RECORDS)

    def __dealloc__(self):
        release(self.memory)
        release(self.names.slots)
        release(self.bots.slots)
        release(self.sample_counts.slots)
        release(self.order_at.slots)
        release(self.choices.slots)
        release(self.learnt.slots)
        buffer_release(&self.hosts)
        buffer_release(&self.orders)

    cdef int start(self, LogBatch batch, int32_t count) except -1:
        """Begin a batch. The first `count` requests have their records, and nothing else yet."""
        cdef int32_t i
        self.batch, self.count, self.waiting_count, self.hosts.size = batch, 0, 0, 0
        if self.has_many_sites:
            if not buffer_room(&self.hosts, count * MAX_KEY_BYTES):
                raise MemoryError
            with nogil:
                for i in range(count):
                    self.set_host_key(&self.requests[i])
        self.count = self.waiting_count = count
        return 0

    cdef int start_again(self) except -1:
        cdef LogRecord* record
        cdef int32_t i
        for i in range(self.count):
            record = self.requests[i].record
            record.bot, record.rule_line = -1, 0
            self.add(i, record)
        return self.start(self.batch, self.count)

    cdef inline void add(self, size_t index, LogRecord* record) noexcept nogil:
        cdef Request* request = &self.requests[index]
        memset(request, 0, sizeof(Request))
        request.record, request.scheme, self.waiting[index] = record, HTTPS, request

    cdef int set_host_key(self, Request* request) except -1 nogil:
        cdef const LogRecord* record = request.record
        cdef uint8_t[MAX_KEY_BYTES] text, room
        cdef const char* start = b"https://"
        cdef size_t size = 2
        cdef Span key, host = record.host
        if not 0 < host.length <= MAX_UNUSUAL_HOST_BYTES:
            return 0
        if record.scheme == LOG_HTTPS:
            size = 8
        elif record.scheme == LOG_HTTP:
            start, size = b"http://", 7
        else:
            start = b"//"
        cdef uint8_t* out = log_put(log_put(text, start, size), host.text, host.length)
        if record.port > 0 and log_host_name(host).length == host.length:
            out = log_put_number(log_put(out, b":", 1), record.port, 1)
        if canonical_origin(locate(log_span(text, out)), room, &key):
            request.scheme = cut_scheme(&key)
            request.host = Span(<uint8_t*>buffer_push(&self.hosts, key.length), key.length)
            memcpy(<uint8_t*>request.host.text, key.text, key.length)
            request.host_hash = hash_bytes(key)
        return 0

    cdef object evaluate(self, IndexSearcher searcher, resolver):
        """Evaluate as many waiting requests as this searcher can, and return the Completion."""
        searcher.start_work()
        searcher.trim()
        if searcher is not self.searcher or searcher.generation != self.generation:
            table_clear(&self.choices)
            table_clear(&self.learnt)
            self.changes = LogChanges(searcher.matcher)
        self.searcher, self.generation = searcher, searcher.generation
        self.matcher, self.resolver, self.missing_count = searcher.matcher, resolver, 0
        try:
            with nogil:
                while self.missing_count < self.waiting_count and not searcher.view.is_damaged:
                    self.evaluate_once()
        except BaseException:
            self.searcher = None
            self.count = self.waiting_count = 0
            raise
        finally:
            self.resolver = None
        if not searcher.index.verify():
            self.start_again()
            return Completion.INDEX_DAMAGED
        return Completion.HOSTS_MISSING if self.missing_count else Completion.DONE

    cdef int evaluate_once(self) except -1 nogil:
        """Try one file for each waiting request."""
        cdef size_t count = self.waiting_count, start = 0
        self.waiting_count = self.missing_count = 0
        if self.has_many_sites:
            while start < count:
                self.try_sites(&self.waiting[start], min(count - start, <size_t>STAGE_URLS))
                start += STAGE_URLS
        else:
            self.try_one_site(count)
        self.matcher.count_work(count, 0)
        return self.search_queue()

    cdef int try_one_site(self, size_t count) except -1 nogil:
        cdef const SiteRecord* site = self.searcher.find(Span(<const uint8_t*>"", 0))
        cdef const ResponseEntry* entry = NULL
        cdef size_t i
        if site and site.entry_count == 1:
            entry = log_entry_at(site, HTTPS, -1)
        cdef bint is_dated = site != NULL and site.entry_count and entry == NULL
        cdef const ResponseEntry* cursor = entries_of(site) if is_dated else NULL
        if is_dated:
            self.changes.oldest = cursor + site.entry_count - 1
        for i in range(count):
            if is_dated:
                entry = self.dated_entry(self.waiting[i], site, &cursor)
            self.try_file(self.waiting[i], entry)
        return 0

    cdef inline const ResponseEntry* dated_entry(
        self, Request* request, const SiteRecord* site, const ResponseEntry** cursor
    ) noexcept nogil:
        """`entry_for` of the one site, whose files are sorted, the latest first.

        The search starts from the last request's file, which is nearly always this one's too.
        """
        cdef LogFileTimes* times = self.times_of(request)
        cdef const ResponseEntry* entry = cursor[0]
        cdef const ResponseEntry* oldest = self.changes.oldest
        while entry > entries_of(site) and (entry - 1).time <= times.as_of:
            entry -= 1
        while entry < oldest and entry.time > times.as_of:
            entry += 1
        cursor[0] = times.entry = entry
        request.has_earlier = False
        if entry.time > times.as_of:
            request.decision = DECIDED_TOO_EARLY
            return NULL
        if entry < oldest and request.record.time != LOG_NO_TIME:
            request.has_earlier = entry.time > log_oldest_copy(request)
        return entry

    cdef inline LogFileTimes* times_of(self, const Request* request) noexcept nogil:
        """A request's times. On its first try, `as_of` is set to its own."""
        cdef LogFileTimes* times = &self.times[request - self.requests]
        cdef int64_t ms = request.record.time
        if request.decision != DECIDED_DISALLOW:
            times.as_of = INFINITY if ms == LOG_NO_TIME else ms / 1000.0
        return times

    cdef int try_sites(self, Request** waiting, size_t count) except -1 nogil:
        cdef (Request*)[STAGE_URLS] requests
        cdef Span[STAGE_URLS] hosts
        cdef (const SiteRecord*)[STAGE_URLS] sites
        cdef (const ResponseEntry*)[STAGE_URLS] entries
        cdef uint32_t[STAGE_URLS] files, sections
        cdef uint8_t[STAGE_URLS] buckets
        cdef size_t found = 0, i
        for i in range(count):
            hosts[i] = waiting[i].host
        self.searcher.find_all(hosts, count, sites)
        for i in range(count):
            if sites[i] == NULL and hosts[i].length and self.searcher.note_if_missing(hosts[i]):
                self.missing_count += 1
                self.wait(waiting[i])
                continue
            requests[found], entries[found] = waiting[i], self.entry_for(waiting[i], sites[i])
            files[found], sections[found] = entries[found].file if entries[found] else 0, 0
            buckets[found] = requests[found].record.target.text[1]
            found += 1
        for i in range(found):
            self.searcher.prefetch_rules(files, sections, buckets, found, i)
            self.try_file(requests[i], entries[i])
        return 0

    cdef inline void wait(self, Request* request) noexcept nogil:
        self.waiting[self.waiting_count] = request
        self.waiting_count += 1

    cdef inline const ResponseEntry* entry_for(
        self, Request* request, const SiteRecord* site
    ) noexcept nogil:
        cdef LogFileTimes* times = self.times_of(request)
        if site == NULL:
            return NULL
        if request.scheme == NO_SCHEME:
            request.scheme = HTTPS if log_oldest_time(site, HTTPS) < INFINITY else HTTP
        cdef const ResponseEntry* entry = log_entry_at(site, request.scheme, times.as_of)
        request.has_earlier = False
        if entry == NULL:
            # An answer is dated by when it was fetched, and the file may be far older.
            entry = log_entry_at(site, request.scheme, log_oldest_time(site, request.scheme))
            request.is_presumed = entry != NULL
        elif request.record.time != LOG_NO_TIME and entry.time >= 0:
            times.earlier = log_earlier_time(site, request.scheme, entry, log_oldest_copy(request))
            request.has_earlier = times.earlier < INFINITY
        return entry

    cdef inline int try_file(self, Request* request, const ResponseEntry* entry) except -1 nogil:
        """Evaluate a request now, or queue it for a hot file's searcher."""
        cdef LogRecord* record = request.record
        cdef const ResponseEntry* known = entry if entry else &NO_ENTRY
        cdef uint64_t key = log_key(self.signature(record), known.directory)
        cdef LogGroupChoice* choice = <LogGroupChoice*>table_get(&self.choices, key)
        if rf_unlikely(
            choice == NULL or choice.file != known.file or choice.hot_set < 0
            or record.is_robots_txt
        ):
            return self.try_cold_file(request, entry, choice)
        self.take_choice(request, choice)
        return self.enqueue(request, choice.hot_set)

    cdef int try_cold_file(
        self, Request* request, const ResponseEntry* entry, LogGroupChoice* choice
    ) except -1 nogil:
        cdef const ResponseEntry* known = entry if entry else &NO_ENTRY
        cdef int32_t outcome = outcome_of(NO_MATCH)
        if choice == NULL:
            choice = self.choose(request.record, known.directory)
        if choice.file != known.file:
            choice.file, choice.hot_set = known.file, -1
            choice.content_hash = self.content_hash_of(known.file)
        self.take_choice(request, choice)
        if choice.rule_set >= 0 and not request.record.is_robots_txt:
            outcome = OUT_OF_FUEL
            if not self.matcher.is_hot(choice.file):
                outcome = self.matcher.scan(choice.file, choice.rule_set, log_target(request))
                check_memory(outcome)
        if outcome == OUT_OF_FUEL:
            choice.hot_set = self.matcher.number_of(choice.file, choice.rule_set)
            return self.enqueue(request, choice.hot_set)
        if entry and self.take_outcome(request, outcome):
            self.try_again(request, choice.rule_set)
        return 0

    cdef inline void take_choice(
        self, Request* request, const LogGroupChoice* choice
    ) noexcept nogil:
        if request.decision != DECIDED_DISALLOW:
            request.record.bot, request.delay = choice.bot, choice.delay
        request.tried_hash = choice.content_hash

    cdef inline int enqueue(self, Request* request, uint32_t hot_set) except -1 nogil:
        self.targets[request - self.requests] = log_target(request)
        return self.matcher.enqueue(hot_set, request - self.requests)

    cdef inline uint32_t content_hash_of(self, uint32_t file) noexcept nogil:
        cdef const void* head = index_read(self.searcher.view, offset_of(file), sizeof(PackedFile))
        return (<const PackedFile*>head).content_hash if file and head else 0

    cdef inline bint take_outcome(self, Request* request, int32_t outcome) noexcept nogil:
        """Returns whether an earlier file could still change it."""
        cdef LogRecord* record = request.record
        if request.decision != DECIDED_DISALLOW:
            record.rule_line, request.content_hash = outcome >> 1, request.tried_hash
            request.decision = DECIDED_DISALLOW + (outcome & 1)
        elif outcome & 1:
            record.rule_line, request.content_hash = outcome >> 1, request.tried_hash
            request.decision = DECIDED_CACHED
        if not request.has_earlier:  # The record may have left the cache, so it is only written.
            return False
        return (request.decision == DECIDED_DISALLOW) & (record.bot >= 0)

    cdef int try_again(self, Request* request, uint32_t rule_set) except -1 nogil:
        cdef LogFileTimes* times = &self.times[request - self.requests]
        times.as_of = times.earlier if self.has_many_sites else self.changes.earlier_time(
            times.entry, rule_set, log_target(request), log_oldest_copy(request)
        )
        if times.as_of < INFINITY:
            self.wait(request)
        return 0

    cdef int search_queue(self) except -1 nogil:
        cdef size_t count = self.matcher.search_queue(self.targets, False, 1), i
        cdef const QueuedUrl* sorted_queue = <QueuedUrl*>self.matcher.sorted_queue.data
        cdef const int32_t* outcomes = <int32_t*>self.matcher.outcomes.data
        cdef Request* request
        for i in range(count):
            request = &self.requests[sorted_queue[i].url]
            if rf_unlikely(self.take_outcome(request, outcomes[i])):
                self.try_again(request, self.matcher.hot_set(sorted_queue[i].hot_set).rule_set)
        return 0

    cdef inline uint64_t signature(self, const LogRecord* record) except? 1 nogil:
        cdef int32_t pattern
        cdef const LogMapEntry* counted
        cdef uint64_t signature, key = record.agent_hash + self.agents.generation
        cdef LogSignatureEntry* pair = self.headers[record.agent_hash % LOG_HEADER_PAIRS]
        if record.agent_hash == 0:
            return 0
        if rf_unlikely(pair[0].key != key):
            if pair[1].key == key:
                return pair[1].signature
            signature = self.agents.signature_of(record.agent, &pattern)
            pair[0], pair[1] = LogSignatureEntry(key, signature), pair[0]
            if signature and self.sample_count < LOG_MAX_SAMPLES:
                counted = <LogMapEntry*>table_get(&self.sample_counts, signature)
                if counted == NULL or counted.value < LOG_SAMPLES_PER_SIGNATURE:
                    self.take_sample(record.agent, signature, counted.value if counted else 0)
        return pair[0].signature

    cdef int take_sample(self, Span header, uint64_t signature, int64_t count) except -1 with gil:
        cdef bytes text = bytes_of(header)[:LOG_SAMPLE_HEADER_BYTES]
        if text not in self.samples or len(text) < <Py_ssize_t>header.length:
            self.samples[text] = None
            self.sample_count += 1
            log_map_put(&self.sample_counts, signature, count + 1)
        return 0

    cdef LogGroupChoice* choose(self, const LogRecord* record, uint32_t units) except NULL nogil:
        """Find the bot, and the rules that it obeys in a directory. A browser gets those of "*"."""
        cdef DirectoryView directory = view_directory(self.searcher.view, units)
        if self.choices.count >= LOG_MAX_CACHED:
            table_clear(&self.choices)
            table_clear(&self.learnt)
        if not table_get(&self.learnt, pair_key(0, units)):
            self.learn_names(&directory)
            check_memory(NO_MEMORY if not table_claim(
                &self.learnt, pair_key(0, units), sizeof(LogMapEntry)
            ) else 0)
        cdef uint64_t signature = self.signature(record)
        cdef LogGroupChoice made = LogGroupChoice(log_key(signature, units), 0, -1, -1, 0, 0, -1)
        cdef size_t link = find_group(&directory, Span(<const uint8_t*>"*", 1))
        if signature:
            made.bot = self.identify(record, signature, &directory, &link)
        if made.bot >= 0:
            made.delay = crawl_delay_of(&directory, link)
        cdef const QueryPlan* plan = self.searcher.planner.plan_of_group(units, link)
        if plan.first_set < plan.end_set and not self.is_survey:
            made.rule_set = plan.first_set
        cdef LogGroupChoice* kept = <LogGroupChoice*>table_claim(
            &self.choices, made.hash, sizeof(LogGroupChoice)
        )
        check_memory(NO_MEMORY if kept == NULL else 0)
        kept[0] = made
        return kept

    cdef int learn_names(self, const DirectoryView* directory) except -1 nogil:
        """Add a file's group names to the known bot names. Signatures for that file need them."""
        cdef Span name
        cdef size_t i
        for i in range(directory.link_count):
            name = link_name(directory, i)
            if name.length and not table_get(&self.names, hash_bytes(name)):
                self.learn_name(name)
        return 0

    cdef int learn_name(self, Span name) except -1 with gil:
        self.resolver.add_name(bytes_of(name).lower())
        return log_map_put(&self.names, hash_bytes(name), 0)

    cdef int32_t identify(
        self, const LogRecord* record, uint64_t signature, const DirectoryView* directory,
        size_t* group,
    ) except -2 nogil:
        """Return the bot, or -1. For a bot, set `group` to its link, or to `link_count` if none."""
        if table_get(&self.order_at, signature) == NULL:
            self.ask_order(record.agent, signature)
        cdef const uint8_t* at = self.orders.data + log_map_get(&self.order_at, signature)
        cdef Span name = Span(at, 0), written = Span(NULL, 0)
        cdef size_t link = directory.link_count
        while at[0] != c"\n" and link == directory.link_count:
            name = log_span(at, log_seek(at, self.orders.data + self.orders.size, c"\n"))
            link = find_group(directory, name)
            at += name.length + 1
        if link < directory.link_count:
            written = link_name(directory, link)
        cdef uint64_t key = hash_pair(signature, hash_bytes(name) if written.length else 0)
        if table_get(&self.bots, key) == NULL:
            self.ask_bot(record.agent, written, key)
        cdef int32_t bot = log_map_get(&self.bots, key)
        if bot >= 0:
            group[0] = link
        return bot

    cdef int ask_order(self, Span header, uint64_t signature) except -1 with gil:
        header.length = min(header.length, <size_t>LOG_MAX_HEADER_BYTES)
        names = self.resolver.order(bytes_of(header))
        cdef bytes text = b"\n".join([*filter(None, names), b"\n"]) + bytes(LOG_PADDING)
        if self.order_at.count == LOG_MAX_CACHED or self.orders.size > LOG_MAX_ORDER_BYTES:
            table_clear(&self.order_at)
            self.orders.size = 0
        push_bytes(&self.orders, <const char*>text, len(text))
        return log_map_put(&self.order_at, signature, self.orders.size - len(text))

    cdef int ask_bot(self, Span header, Span group, uint64_t key) except -1 with gil:
        cdef int32_t pattern = -1
        header.length = min(header.length, <size_t>LOG_MAX_HEADER_BYTES)
        self.agents.signature_of(header, &pattern)
        cdef int32_t bot = self.resolver.bot(bytes_of(header), pattern, bytes_of(group))
        self.bots_needed = max(self.bots_needed, <int64_t>bot + 1)
        if self.bots.count == LOG_MAX_CACHED:
            table_clear(&self.bots)
        return log_map_put(&self.bots, key, max(bot, -1))


cdef inline Url log_target(const Request* request) noexcept nogil:
    """The target as a Url. It is known to start with "/", so it needs no parsing."""
    cdef Span target = request.record.target
    return Url(target.text, target.text, log_end(target))


cdef inline int64_t log_map_get(const HashTable* table, uint64_t key) noexcept nogil:
    return (<LogMapEntry*>table_get(table, key)).value
