# What robots.txt said of each request: which file was in force, for which bot, and by which line.
#
# The files come from a book of whole files. Most sites of a large log are seldom met, so the group
# is compiled and scanned on the spot, and nothing is kept. A file that is met often is "hot": its
# groups get matchers, and a batch's targets are gathered by group and matched together.
#
# A bot may keep a copy for a day. So a request that its file refuses is put in turn to each other
# file that was in force in the day before, and is allowed if one of them allows it.

cimport cython
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    LOG_CACHE_SECONDS = 86_400  # RFC 9309, section 2.4
    LOG_HEADER_PAIRS = 1 << 14
    LOG_STAGE_JOBS = 32  # These wait for their sites together.
    LOG_MAX_CACHED = 1 << 17  # answers in each cache
    LOG_MAX_ORDER_BYTES = 8 << 20
    # A matcher costs about as much as compiling this much text. Tuned on test_logs_of_many_sites.
    LOG_HOT_BYTES = 1 << 16
    LOG_BYTES_PER_SCAN = 2000
    LOG_HEAT_SLOTS = 1 << 14
    LOG_MAX_HOT_BYTES = 16 << 20
    LOG_BYTES_PER_MATCHER = 4000
    LOG_SCAN_FUEL = 100_000
    LOG_MAX_DELAY_SECONDS = 1_000_000_000


# Which files a job is put to, by a time in seconds at which each was in force.
cdef struct LogTries:
    double as_of  # Once it is refused, the next.
    double earlier  # The one after that being tried, if the job `has_earlier`.


cdef struct LogHeader:
    uint64_t key
    uint64_t signature


# How one file treats the headers of one signature.
cdef struct LogChoice:
    uint64_t hash
    int64_t delay
    int32_t bot  # or -1
    int32_t group  # or -1 if it has no matcher
    uint32_t mark


cdef struct LogHeat:
    uint32_t file, bytes


# The part of `LogRulings.targets` that is for one matcher.
cdef struct LogGroup:
    int32_t count, end


cdef inline const Step* log_step_at(const Site* site, uint8_t scheme, double time) noexcept nogil:
    """The answer in force. One with no date always is. A failure to fetch accuses nobody."""
    cdef const Step* step = steps_of(site)
    for _ in range(site.step_count):
        if step.schemes & scheme and not step.time > time and step.reason != BY_OUTAGE:
            return step
        step += 1
    return NULL


cdef double log_oldest_time(const Site* site, uint8_t scheme) noexcept nogil:
    """-1 if an answer has no date, and INFINITY if there is none."""
    cdef const Step* step = steps_of(site)
    cdef double oldest = INFINITY
    for _ in range(site.step_count):
        if step.schemes & scheme and step.reason != BY_OUTAGE:
            oldest = min(oldest, step.time if step.time >= 0 else -1)
        step += 1
    return oldest


cdef inline double log_earlier_time(
    const Site* site, uint8_t scheme, const Step* step, double oldest_copy
) noexcept nogil:
    """A time at which the file before `step`'s was in force, if a bot may still hold that file."""
    cdef uint32_t file = step.file
    while step.time > oldest_copy:
        step = log_step_at(site, scheme, nextafter(step.time, -INFINITY))
        if step == NULL:
            break
        if step.file != file:
            return step.time if step.time >= 0 else -1
    return INFINITY


cdef inline Span log_group_name(const Document* document, Span name) noexcept nogil:
    """A lower-case name as the file writes it; empty if no group has it."""
    cdef size_t index = _find_agent(document, name, 0)
    if index == agent_count(document):
        return Span(NULL, 0)
    return Span(document.text.text + agent_line(document, index).value, name.length)


@cython.internal
@cython.final
cdef class LogRulings:
    """Rules on a batch's jobs. Python is asked about each header signature once."""

    cdef LogAgents agents
    cdef object resolver
    cdef Book book
    cdef LogBatch batch  # The jobs point into it.
    cdef bint has_many_sites
    cdef void* memory  # Owned.
    cdef LogJob* jobs  # In `memory`.
    cdef LogTries* tries  # Likewise, by job.
    cdef int32_t count
    cdef (LogJob*)[LOG_BATCH_RECORDS] waiting
    cdef int32_t waiting_count, lacking_count  # Some wait for files that the book lacks.
    cdef Buffer hosts  # The jobs' spans point here, so it must not move within a batch.

    # In pairs, the newer first. In a single slot, two common headers could keep ousting each other.
    cdef LogHeader[LOG_HEADER_PAIRS][2] headers
    cdef Index names, bots, delays  # LogAnswer
    cdef int64_t bots_needed  # One more than the highest that the resolver has named.
    cdef Index order_at  # LogAnswer: where in `orders` a signature's group names are
    cdef Buffer orders  # Each name ends in a line feed, and each list in another.

    # These go by a file's place in the book, so they are forgotten with the book.
    cdef LogHeat[LOG_HEAT_SLOTS] heat
    cdef Index choices  # LogChoice, for hot files
    cdef dict hot_files, group_numbers
    cdef list matchers
    cdef Buffer groups  # LogGroup, by matcher
    cdef size_t hot_bytes
    cdef bint needs_room

    cdef Buffer scratch
    cdef (LogJob*)[LOG_BATCH_RECORDS] queued, by_group
    cdef Url[LOG_BATCH_RECORDS] targets
    cdef int32_t[LOG_BATCH_RECORDS] outcomes

    def __cinit__(self, LogAgents agents not None, bint has_many_sites):
        self.agents, self.has_many_sites = agents, has_many_sites
        self.memory = allocate_zeros(LOG_BATCH_RECORDS + 1, sizeof(LogJob) + sizeof(LogTries))
        if self.memory == NULL:
            raise MemoryError
        self.jobs = <LogJob*>cache_aligned(self.memory)
        self.tries = <LogTries*>(self.jobs + LOG_BATCH_RECORDS)

    def __dealloc__(self):
        release(self.memory)
        release(self.names.slots)
        release(self.bots.slots)
        release(self.delays.slots)
        release(self.order_at.slots)
        release(self.choices.slots)
        buffer_release(&self.hosts)
        buffer_release(&self.orders)
        buffer_release(&self.groups)
        buffer_release(&self.scratch)

    cdef int start(self, LogBatch batch, int32_t count) except -1:
        """The first `count` jobs are new, and have only their records."""
        cdef int32_t i
        self.batch, self.count, self.waiting_count, self.hosts.size = batch, 0, 0, 0
        if self.has_many_sites:
            if not buffer_room(&self.hosts, count * MAX_KEY_BYTES):
                raise MemoryError
            with nogil:
                for i in range(count):
                    self.spell_host(&self.jobs[i])
        self.count = self.waiting_count = count
        return 0

    cdef inline void add(self, size_t index, LogRecord* record) noexcept nogil:
        cdef LogJob* job = &self.jobs[index]
        memset(job, 0, sizeof(LogJob))
        job.record, job.scheme, self.waiting[index] = record, HTTPS, job

    cdef int spell_host(self, LogJob* job) except -1 nogil:
        cdef const LogRecord* record = job.record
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
        if spell_origin(locate(log_span(text, out)), room, &key):
            job.scheme = cut_scheme(&key)
            job.host = Span(<uint8_t*>buffer_push(&self.hosts, key.length), key.length)
            memcpy(<uint8_t*>job.host.text, key.text, key.length)
            job.host_hash = hash_bytes(key)
        return 0

    cdef object rule(self, Book book, resolver):
        """As `SiteJudge.judge`: [] when done, the hosts that the book lacks, or None for damage."""
        cdef int32_t i
        if book.question.orders:
            raise ValueError("not a book of whole files")
        if book is not self.book or self.needs_room:
            self.forget_files()
        self.book, self.resolver, self.lacking_count = book, resolver, 0
        try:
            with nogil:
                while self.lacking_count < self.waiting_count:
                    self.rule_once()
        except BaseException:
            self.book = None
            self.count = self.waiting_count = 0
            raise
        finally:
            self.resolver = None
        if book.pages.is_damaged:
            return None
        hosts = {}
        for i in range(self.lacking_count):
            hosts[str_of(self.waiting[i].host)] = None
        return list(hosts)

    cdef int forget_files(self) except -1:
        self.hot_files, self.group_numbers, self.matchers = {}, {}, []
        self.groups.size = self.hot_bytes = self.needs_room = 0
        index_clear(&self.choices)
        memset(self.heat, 0, sizeof(self.heat))
        return 0

    cdef int rule_once(self) except -1 nogil:
        """Try one file for each waiting job."""
        cdef Pages* pages = &self.book.pages
        cdef Span no_host = Span(pages.data, 0)
        cdef const Site* site = NULL
        cdef const Step* only_step = NULL  # One undated file needs no search.
        cdef size_t i, count = self.waiting_count
        cdef LogJob** queued = self.queued
        cdef LogJob* job
        self.waiting_count = self.lacking_count = 0
        if not self.has_many_sites:
            site = find_site(pages, no_host, host_tag(pages, no_host))
            if site and site.step_count == 1:
                only_step = log_step_at(site, HTTPS, -1)
        for i in range(count if only_step else 0):
            queued = self.try_file(self.waiting[i], only_step, queued)
        for i in range(0 if only_step else count):
            job = self.waiting[i]
            if self.has_many_sites:
                if i % LOG_STAGE_JOBS == 0:
                    self.touch_sites(&self.waiting[i], min(count - i, <size_t>LOG_STAGE_JOBS))
                site = NULL
                if job.host.length:
                    site = find_site(pages, job.host, host_tag(pages, job.host))
            # A mapped book has every site.
            if site == NULL and job.host.length and (pages.sums == NULL or pages.is_damaged):
                self.lack(job)
            else:
                queued = self.try_file(job, self.step_for(job, site), queued)
        self.search(queued - &self.queued[0])
        return 0

    cdef void touch_sites(self, LogJob** jobs, size_t count) noexcept nogil:
        """Load the jobs' slots in the book, then their sites, then their files."""
        cdef const Pages* pages = &self.book.pages
        cdef size_t[LOG_STAGE_JOBS] places
        cdef size_t i
        for i in range(count):
            places[i] = host_tag(pages, jobs[i].host) if jobs[i].host.length else 0
        for i in range(count):
            rf_touch(pages.slots + (places[i] & pages.layout.slot_mask))
        for i in range(count):
            places[i] = guess_site(pages, places[i])
        touch_all(pages, places, count, 0)
        touch_all(pages, places, count, 63)
        for i in range(count):
            places[i] = guess_file(pages, places[i])
        for i in range(0, 576, 64):
            touch_all(pages, places, count, i)

    cdef inline void wait(self, LogJob* job) noexcept nogil:
        self.waiting[self.waiting_count] = job
        self.waiting_count += 1

    cdef inline void lack(self, LogJob* job) noexcept nogil:
        self.wait(job)
        self.lacking_count += 1

    cdef inline LogGroup* group(self, int32_t index) noexcept nogil:
        return <LogGroup*>self.groups.data + index

    cdef inline const Step* step_for(self, LogJob* job, const Site* site) noexcept nogil:
        cdef LogTries* tries = &self.tries[job - self.jobs]
        if site == NULL:
            return NULL
        if job.scheme == NO_SCHEME:
            job.scheme = HTTPS if log_oldest_time(site, HTTPS) < INFINITY else HTTP
        if job.ruling != RULING_REFUSED:
            tries.as_of = INFINITY if job.record.time == LOG_NO_TIME else job.record.time / 1000.0
        cdef const Step* step = log_step_at(site, job.scheme, tries.as_of)
        job.has_earlier = False
        if step == NULL and self.has_many_sites:
            # An answer is dated by when it was fetched, and the file may be far older.
            step = log_step_at(site, job.scheme, log_oldest_time(site, job.scheme))
            job.is_presumed = step != NULL
        elif step == NULL:
            job.ruling = RULING_TOO_EARLY
        elif job.record.time != LOG_NO_TIME and step.time >= 0:
            tries.earlier = log_earlier_time(
                site, job.scheme, step, job.record.time / 1000.0 - LOG_CACHE_SECONDS
            )
            job.has_earlier = tries.earlier < INFINITY
        return step

    cdef inline LogJob** try_file(
        self, LogJob* job, const Step* step, LogJob** queue
    ) except NULL nogil:
        """Rule on a job, or put it at the end of the queue for matchers. Returns the new end."""
        cdef LogRecord* record = job.record
        cdef uint32_t file = step.file if step else 0
        cdef uint64_t key = log_key(self.signature(record), file)
        cdef const LogChoice* choice = <LogChoice*>index_get(&self.choices, key)
        cdef int32_t outcome = outcome_of(NO_MATCH)
        cdef LogChoice made
        if rf_unlikely(choice == NULL):
            if not self.choose(record, file, &made, &outcome):
                self.lack(job)  # The book is damaged.
                return queue
            choice = &made
        if job.ruling != RULING_REFUSED:
            record.bot, job.delay = choice.bot, choice.delay
        job.tried_mark, job.group = choice.mark, choice.group
        if job.group >= 0:
            self.group(job.group).count += 1
            queue[0] = job
            return queue + 1
        if step:
            self.settle(job, outcome)
        return queue

    cdef inline void settle(self, LogJob* job, int32_t outcome) noexcept nogil:
        cdef LogRecord* record = job.record
        if record.is_robots_txt:
            outcome = outcome_of(NO_MATCH)
        if job.ruling != RULING_REFUSED:
            record.rule_line, job.mark = outcome >> 1, job.tried_mark
            job.ruling = RULING_REFUSED + (outcome & 1)
        elif outcome & 1:
            record.rule_line, job.mark, job.ruling = outcome >> 1, job.tried_mark, RULING_CACHED
        if job.has_earlier and job.ruling == RULING_REFUSED:
            self.tries[job - self.jobs].as_of = self.tries[job - self.jobs].earlier
            self.wait(job)

    cdef int search(self, size_t count) except -1 nogil:
        """Sort the queued jobs by matcher, and match each lot together."""
        cdef size_t i, place = 0, group_count = self.groups.size // sizeof(LogGroup)
        cdef LogGroup* groups = self.group(0)
        cdef LogJob* job
        cdef Span target  # It starts with "/", so it need not be read.
        for i in range(group_count):
            groups[i].end = place
            place += groups[i].count
        for i in range(count):
            job = self.queued[i]
            place, target = groups[job.group].end, job.record.target
            groups[job.group].end += 1
            self.by_group[place] = job
            self.targets[place] = Url(target.text, target.text, log_end(target))
        for i in range(group_count):
            if groups[i].count:
                self.match(i)
        for i in range(count):
            self.settle(self.by_group[i], self.outcomes[i])
        return 0

    cdef int match(self, int32_t number) except -1 with gil:
        cdef Matcher matcher = self.matchers[number]
        cdef _Idle* idle = matcher.take_searcher()
        cdef LogGroup* group = self.group(number)
        cdef int32_t status, first = group.end - group.count
        with nogil:
            status = search_many(
                &idle.searcher, &self.targets[first], group.count, False, &self.outcomes[first]
            )
        group.count = 0
        matcher.give_back(idle)
        return check_memory(status)

    cdef inline uint64_t signature(self, const LogRecord* record) except? 1 nogil:
        cdef int32_t pattern
        cdef uint64_t key = record.agent_hash + self.agents.generation
        cdef LogHeader* pair = self.headers[record.agent_hash % LOG_HEADER_PAIRS]
        if record.agent_hash == 0:
            return 0
        if rf_unlikely(pair[0].key != key):
            if pair[1].key == key:
                return pair[1].signature
            pair[0], pair[1] = LogHeader(key, self.agents.sign(record.agent, &pattern)), pair[0]
        return pair[0].signature

    cdef bint choose(
        self, const LogRecord* record, uint32_t file, LogChoice* choice, int32_t* outcome
    ) except -1 nogil:
        """Find the bot and its group. If the choice has no matcher, `outcome` is the answer."""
        cdef const WholeFile* whole = NULL
        if file:
            whole = <const WholeFile*>find_file(&self.book.pages, file)
            if whole == NULL:
                return False
        cdef Document document = view_document(whole, self.book.question.google)
        cdef bint is_hot = whole == NULL or self.warm(file, &document)
        cdef uint64_t signature = self.signature(record)
        cdef Span name = Span(<const uint8_t*>"*", 1)
        choice[0] = LogChoice(log_key(signature, file), 0, -1, -1, whole.mark if whole else 0)
        if signature:
            choice.bot = self.identify(record, signature, &document, &name)
        if choice.bot >= 0 and whole and whole.may_have_delay:
            choice.delay = self.delay_of(&document, name)
        if not is_hot:
            outcome[0] = self.scan(&document, name, record.target)
            if outcome[0] != OUT_OF_FUEL:
                return True
        if whole:
            choice.group = self.group_for(file, &document, name)
        if self.choices.count == LOG_MAX_CACHED:
            index_clear(&self.choices)
        cdef void* kept = index_claim(&self.choices, choice.hash, sizeof(LogChoice))
        if kept:
            memcpy(kept, choice, sizeof(LogChoice))
        return True

    cdef inline bint warm(self, uint32_t file, const Document* document) except -1 nogil:
        """Count a use of a file, and return whether it is hot."""
        cdef LogHeat* heat = &self.heat[(file * 0x9E3779B1U >> 16) % LOG_HEAT_SLOTS]
        if heat.file != file:
            self.learn_names(document)
            heat[0] = LogHeat(file, 0)
        if heat.bytes < LOG_HOT_BYTES:
            heat.bytes += LOG_BYTES_PER_SCAN + document.text.length
            return False
        self.needs_room |= self.hot_bytes > LOG_MAX_HOT_BYTES
        return not self.needs_room

    cdef int learn_names(self, const Document* document) except -1 nogil:
        """Have the names of a file's groups mark headers, before any is signed for that file."""
        cdef const AgentLine* agent
        cdef size_t[2] lengths
        cdef size_t i, j
        cdef Span name
        for i in range(agent_count(document)):
            agent = agent_line(document, i)
            name = Span(document.text.text + agent.value, agent.value_length)
            name_lengths(name, document.google, lengths)
            for j in range(1 + (lengths[0] != lengths[1])):
                name.length = lengths[j]
                if name.length and not index_get(&self.names, hash_bytes(name)):
                    with gil:
                        self.resolver.add_name(bytes_of(name).lower())
                        log_remember(&self.names, hash_bytes(name), 0)
        return 0

    cdef int32_t identify(
        self, const LogRecord* record, uint64_t signature, const Document* document, Span* group
    ) except -2 nogil:
        """The bot, or -1. For a bot, `group` becomes its group's name, which may be empty."""
        if index_get(&self.order_at, signature) == NULL:
            self.ask_order(record.agent, signature)
        cdef const uint8_t* at = self.orders.data + log_recall(&self.order_at, signature)
        cdef Span name = Span(at, 0), written = Span(NULL, 0)
        while at[0] != c"\n" and not written.length:
            name = log_span(at, log_seek(at, self.orders.data + self.orders.size, c"\n"))
            written = log_group_name(document, name)
            at += name.length + 1
        name.length = written.length
        cdef uint64_t key = hash_pair(signature, hash_bytes(name) if name.length else 0)
        if index_get(&self.bots, key) == NULL:
            self.ask_bot(record.agent, written, key)
        cdef int32_t bot = log_recall(&self.bots, key)
        if bot >= 0:
            group[0] = name
        return bot

    cdef int ask_order(self, Span header, uint64_t signature) except -1 with gil:
        header.length = min(header.length, <size_t>LOG_MAX_HEADER_BYTES)
        names = self.resolver.order(bytes_of(header))
        cdef bytes text = b"\n".join([*filter(None, names), b"\n"]) + bytes(LOG_PADDING)
        if self.order_at.count == LOG_MAX_CACHED or self.orders.size > LOG_MAX_ORDER_BYTES:
            index_clear(&self.order_at)
            self.orders.size = 0
        push_bytes(&self.orders, <const char*>text, len(text))
        return log_remember(&self.order_at, signature, self.orders.size - len(text))

    cdef int ask_bot(self, Span header, Span group, uint64_t key) except -1 with gil:
        cdef int32_t pattern = -1
        header.length = min(header.length, <size_t>LOG_MAX_HEADER_BYTES)
        self.agents.sign(header, &pattern)
        cdef int32_t bot = self.resolver.bot(bytes_of(header), pattern, bytes_of(group))
        self.bots_needed = max(self.bots_needed, <int64_t>bot + 1)
        if self.bots.count == LOG_MAX_CACHED:
            index_clear(&self.bots)
        return log_remember(&self.bots, key, max(bot, -1))

    cdef int64_t delay_of(self, const Document* document, Span name) except -1 nogil:
        """The first good Crawl-delay, in milliseconds; 0 if there is none."""
        cdef GroupReader reader = read_groups(document, name)
        cdef Record record
        cdef uint64_t key
        while next_group_record(&reader, &record):
            if record.kind == CRAWL_DELAY and record.value.length:
                key = hash_bytes(record.value)
                if index_get(&self.delays, key) == NULL:
                    self.read_delay(record.value, key)
                if log_recall(&self.delays, key) >= 0:
                    return log_recall(&self.delays, key)
        return 0

    cdef int read_delay(self, Span value, uint64_t key) except -1 with gil:
        from robotsfast._values import crawl_delay

        delay = crawl_delay(str_of(value))
        if self.delays.count == LOG_MAX_CACHED:
            index_clear(&self.delays)
        milliseconds = -1 if delay is None else round(1000 * min(delay, LOG_MAX_DELAY_SECONDS))
        return log_remember(&self.delays, key, milliseconds)

    cdef int32_t scan(self, const Document* document, Span name, Span target) except -1 nogil:
        cdef Rules rules
        cdef int64_t fuel = LOG_SCAN_FUEL
        cdef int32_t outcome = rules_compile(&rules, document, name, False)
        if outcome != NO_MEMORY:
            outcome = scan_rules(&rules, locate_target(target), &self.scratch, &fuel)
        rules_release(&rules)
        if outcome == NO_MEMORY:
            with gil:
                raise MemoryError
        return outcome

    cdef int32_t group_for(
        self, uint32_t file, const Document* document, Span name
    ) except -1 with gil:
        cdef LogGroup group = LogGroup(0, 0)
        cdef Matcher matcher
        key = file, bytes_of(name)
        if file not in self.hot_files:  # A copy, since a book may move.
            self.hot_files[file] = load_file(bytes_of(document.text), self.book.question.dialect)
            self.hot_bytes += document.text.length
        if key not in self.group_numbers:
            matcher = Matcher.__new__(Matcher, self.hot_files[file], key[1])
            self.matchers.append(matcher)
            self.group_numbers[key] = buffer_append(&self.groups, &group, sizeof(LogGroup))
            self.hot_bytes += LOG_BYTES_PER_MATCHER + 4 * rules_bytes(&matcher.compiled)
        return self.group_numbers[key]


cdef inline uint64_t log_key(uint64_t hash, uint64_t number) noexcept nogil:
    """A cheap `hash_pair`, for a number that no client can choose from among very many."""
    return hash ^ rf_fold_multiply(number, 0x9E3779B97F4A7C15ULL) | <uint64_t>1 << 63


cdef inline int64_t log_recall(const Index* answers, uint64_t key) noexcept nogil:
    return (<LogAnswer*>index_get(answers, key)).value


cdef inline Span log_host_name(Span host) noexcept nogil:
    cdef size_t size = host.length
    while size and is_digit(host.text[size - 1]):
        size -= 1
    return Span(host.text, size - 1) if size and host.text[size - 1] == c":" else host
