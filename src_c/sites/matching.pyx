# Matching URLs against the rule sets of an index's files.
#
# Most files have few rules and few URLs, so each URL is scanned at once, directly on the index's
# programs. A file with many URLs, very many rules or a slow scan is "hot". Its URLs are queued,
# sorted by rule set, and given to searchers, which bound the worst case and build DFAs where that
# pays.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

# Tuned on test_web_shard and test_shuffled_links.
cdef enum:
    HEAT_SLOTS = 1 << 14
    HOT = 48  # URLs of one file. The count is halved after every COOLING_URLS.
    COOLING_URLS = 1 << 17
    FUEL_PER_URL = 4000
    FUEL_PER_SECTION = 30

# A searcher, with its own copy of a set's rules, since a growing index may be reallocated.
cdef struct _Loaded:
    Rules rules
    Searcher searcher
    size_t charged_bytes

cdef struct HotSet:
    uint32_t file
    uint32_t rule_set
    uint32_t queued
    uint32_t end  # The end of its URLs in `sorted_queue`.
    _Loaded* loaded  # Owned; NULL until it is needed, and after it is evicted.

cdef struct _HotSlot:
    uint64_t key
    uint64_t number

# A URL that waits for a hot set. `url` is an index into the caller's array.
cdef struct QueuedUrl:
    uint32_t url
    uint32_t hot_set


@cython.internal
@cython.final
cdef class RuleMatcher:
    """One thread's matching state for one index. Loaded sets stay within `dfa_budget.limit`."""

    cdef HostIndex index
    cdef IndexView* view
    cdef QueryPlanner planner
    cdef uint16_t[HEAT_SLOTS] heat  # Files may share a slot.
    cdef size_t urls_since_cooling
    cdef HashTable numbers  # _HotSlot
    cdef Buffer hot_sets  # HotSet
    cdef size_t next_to_unload
    cdef int64_t loaded_bytes
    cdef DfaBudget dfa_budget
    cdef Buffer queue  # QueuedUrl
    cdef Buffer waited_for  # uint32_t: the hot sets with queued URLs. It has room for all.
    cdef Buffer sorted_queue  # QueuedUrl: the last queue that was searched, sorted.
    cdef Buffer outcomes  # int32_t, parallel to `sorted_queue`
    cdef Buffer paths  # The address of each path, likewise.
    cdef Buffer scratch
    cdef size_t effort

    def __cinit__(self, HostIndex index not None, QueryPlanner planner not None, int64_t max_bytes):
        self.index, self.view, self.planner = index, &index.view, planner
        self.dfa_budget.limit = max_bytes

    def __dealloc__(self):
        self.clear()

    cdef void clear(self) noexcept:
        """Forget every hot set, and its number."""
        cdef size_t i
        self.release_queue()
        for i in range(self.hot_count()):
            self._unload(self.hot_set(i))
        buffer_release(&self.hot_sets)
        buffer_release(&self.waited_for)
        release(self.numbers.slots)
        memset(&self.numbers, 0, sizeof(HashTable))

    cdef void release_queue(self) noexcept:
        self.empty_queue()
        buffer_release(&self.queue)
        buffer_release(&self.sorted_queue)
        buffer_release(&self.outcomes)
        buffer_release(&self.paths)
        buffer_release(&self.scratch)

    cdef void empty_queue(self) noexcept nogil:
        cdef size_t i
        for i in range(self.waited_for.size // sizeof(uint32_t)):
            self.hot_set((<uint32_t*>self.waited_for.data)[i]).queued = 0
        self.queue.size = self.waited_for.size = 0

    cdef size_t metadata_bytes(self) noexcept:
        """The memory that only `clear` frees."""
        return self.hot_sets.capacity + table_bytes(&self.numbers)

    cdef size_t size_bytes(self) noexcept:
        return sizeof(self.heat) + self.metadata_bytes() + self.loaded_bytes + self.dfa_budget.used

    cdef inline size_t hot_count(self) noexcept nogil:
        return self.hot_sets.size // sizeof(HotSet)

    cdef inline HotSet* hot_set(self, size_t number) noexcept nogil:
        return <HotSet*>self.hot_sets.data + number

    cdef inline uint16_t* _heat_of(self, uint32_t file) noexcept nogil:
        return &self.heat[<uint32_t>(file * 0x9E3779B1U) >> 18]

    cdef inline bint is_hot(self, uint32_t file) noexcept nogil:
        return self._heat_of(file)[0] >= HOT

    cdef int count_work(self, size_t urls, size_t effort) except -1 nogil:
        """Count work done: decay the heat counters, and check for Ctrl-C, when each is due."""
        cdef size_t i
        self.index.count_lookups(urls)
        self.urls_since_cooling += urls
        if self.urls_since_cooling >= COOLING_URLS:
            self.urls_since_cooling = 0
            for i in range(HEAT_SLOTS):
                self.heat[i] //= 2
        self.effort += effort
        if rf_unlikely(self.effort > CHECKPOINT_BYTES):
            self.effort = 0
            with gil:
                checkpoint()
        return 0

    cdef inline int32_t scan(self, uint32_t file, uint32_t number, Url url) noexcept nogil:
        """A URL's outcome by a set, NO_MEMORY, or OUT_OF_FUEL if it must be queued instead."""
        cdef const RuleSet* rule_set = self.planner.rule_set(number)
        cdef const Section* section
        cdef int64_t fuel = FUEL_PER_URL
        cdef uint64_t best = NO_MATCH
        cdef const Program* program
        cdef Program head
        cdef Span path
        cdef size_t i
        self._heat_of(file)[0] += 1
        if normal_path(url, self.view.google, &self.scratch, &path) < 0:
            return NO_MEMORY
        if path.text != url.path:
            url = Url(path.text, path.text, path.text + path.length)
        for i in range(rule_set.section_count):
            section = find_section(self.view, file, self.planner.sections_of(rule_set)[i])
            program = find_program(self.view, section, &head)
            if program == NULL:
                break
            best = max(best, rank_in_file(scan_program(program, &head, url, &fuel), section))
            fuel -= FUEL_PER_SECTION
            if fuel < 0:
                self._heat_of(file)[0] = HOT
                return OUT_OF_FUEL
        return outcome_of(best)

    cdef inline int64_t number_of(self, uint32_t file, uint32_t rule_set) except -1 nogil:
        """The number of a hot set, which is valid until `clear`."""
        cdef _HotSlot* slot = <_HotSlot*>table_get(&self.numbers, pair_key(rule_set, file))
        return self._add_hot_set(file, rule_set) if rf_unlikely(slot == NULL) else slot.number

    cdef int64_t _add_hot_set(self, uint32_t file, uint32_t rule_set) except -1 nogil:
        cdef HotSet added = HotSet(file, rule_set, 0, 0, NULL)
        push_bytes(&self.hot_sets, &added, sizeof(HotSet))
        if not buffer_room(&self.waited_for, (self.hot_count() + 1) * sizeof(uint32_t)):
            check_memory(NO_MEMORY)
        cdef uint64_t key = pair_key(rule_set, file)
        cdef _HotSlot* slot = <_HotSlot*>table_claim(&self.numbers, key, sizeof(_HotSlot))
        check_memory(NO_MEMORY if slot == NULL else 0)
        slot.number = self.hot_count() - 1
        return slot.number

    cdef inline int enqueue(self, uint32_t number, uint32_t url) except -1 nogil:
        cdef HotSet* hot = self.hot_set(number)
        cdef QueuedUrl item = QueuedUrl(url, number)
        (<uint32_t*>(self.waited_for.data + self.waited_for.size))[0] = number  # With no branch.
        self.waited_for.size += sizeof(uint32_t) * (hot.queued == 0)
        hot.queued += 1
        return push_bytes(&self.queue, &item, sizeof(QueuedUrl))

    cdef Py_ssize_t search_queue(
        self, const Url* urls, bint verdict_only, size_t expected_batches
    ) except -1 nogil:
        """Empty the queue into `sorted_queue` and `outcomes`, and return how many there are."""
        cdef size_t count = self.queue.size // sizeof(QueuedUrl), place = 0, i
        cdef size_t set_count = self.waited_for.size // sizeof(uint32_t)
        cdef const uint32_t* numbers = <uint32_t*>self.waited_for.data
        cdef const QueuedUrl* queue = <QueuedUrl*>self.queue.data
        cdef QueuedUrl* sorted_queue = <QueuedUrl*>buffer_room(&self.sorted_queue, self.queue.size)
        cdef HotSet* hot
        self.paths.size = 0
        cdef const void** paths = <const void**>buffer_push(&self.paths, count * sizeof(void*))
        if not (sorted_queue and paths and buffer_room(&self.outcomes, count * sizeof(int32_t))):
            check_memory(NO_MEMORY)
        for i in range(set_count):
            hot = self.hot_set(numbers[i])
            hot.end, place = place, place + hot.queued
        for i in range(count):
            hot = self.hot_set(queue[i].hot_set)
            sorted_queue[hot.end], paths[hot.end] = queue[i], urls[queue[i].url].path
            hot.end += 1
        for i in range(set_count):
            hot = self.hot_set(numbers[i])
            if hot.loaded == NULL and not self._load(hot):
                count = 0
                break
            searcher_expect(&hot.loaded.searcher, hot.queued * expected_batches)
            self._search(hot, urls, verdict_only)
        self.empty_queue()
        return count

    cdef int _search(self, HotSet* hot, const Url* urls, bint verdict_only) except -1 nogil:
        cdef Searcher* searcher = &hot.loaded.searcher
        cdef size_t start = hot.end - hot.queued, size, effort, i
        cdef const void** paths = <const void**>self.paths.data
        cdef Url[BLOCK] block
        self._heat_of(hot.file)[0] = min(self._heat_of(hot.file)[0] + hot.queued, 8 * HOT)
        while start < hot.end:
            size, effort = min(hot.end - start, <size_t>BLOCK), 0
            for i in range(size):
                block[i] = urls[(<QueuedUrl*>self.sorted_queue.data)[start + i].url]
            for i in range(size):
                effort += 16 + (block[i].end - block[i].path)
                if block[i].path < block[i].end:
                    rf_touch(block[i].path)
                    rf_touch(block[i].end - 1)
            check_memory(search_many(
                searcher, &block[0], size, verdict_only, <int32_t*>self.outcomes.data + start,
                Upcoming(paths + start + size, <const void**>(self.paths.data + self.paths.size)),
                False,
            ))
            self.count_work(0, effort * (1 if searcher.wildcards == NULL else FALLBACK_SLOWNESS))
            start += size
        searcher_trim(searcher)
        size = sizeof(_Loaded) + rules_bytes(&hot.loaded.rules) + searcher_bytes(searcher)
        self.loaded_bytes += size - hot.loaded.charged_bytes
        hot.loaded.charged_bytes = size
        return 0

    cdef bint _load(self, HotSet* hot) except -1 nogil:
        """Give a hot set a searcher. Returns False if the index is damaged."""
        for _ in range(self.hot_count()):  # Evict other sets, round robin, until there is room.
            if self.loaded_bytes + self.dfa_budget.used <= self.dfa_budget.limit:
                break
            self.next_to_unload = (self.next_to_unload + 1) % self.hot_count()
            self._unload(self.hot_set(self.next_to_unload))
        cdef _Loaded* loaded = <_Loaded*>allocate_zeros(1, sizeof(_Loaded))
        check_memory(NO_MEMORY if loaded == NULL else 0)
        try:
            self._copy_rules(hot, &loaded.rules)
            if self._is_sound():  # A searcher assumes well-formed patterns.
                searcher_init(&loaded.searcher, &loaded.rules, &self.dfa_budget)
                hot.loaded = loaded
        finally:
            if hot.loaded == NULL:
                rules_release(&loaded.rules)
                release(loaded)
        return hot.loaded != NULL

    cdef bint _is_sound(self) except -1 with gil:
        return self.index.verify()

    cdef int _copy_rules(self, const HotSet* hot, Rules* rules) except -1 nogil:
        """Merge a set's sections, with their lines counted from the start of the file."""
        cdef const RuleSet* rule_set = self.planner.rule_set(hot.rule_set)
        cdef RobotsDocument no_text = RobotsDocument(
            Span(NULL, 0), Buffer(NULL, 0, 0), self.view.google
        )
        cdef const Section* section
        cdef Compiling compiling
        cdef ProgramReader reader = read_program(self.view, NULL)
        cdef uint64_t rank
        cdef Span text
        cdef size_t i
        start_compiling(&compiling, rules, &no_text)
        try:
            for i in range(rule_set.section_count):
                section = find_section(self.view, hot.file, self.planner.sections_of(rule_set)[i])
                buffer_release(&reader.text)
                reader = read_program(self.view, section)
                while next_pattern(&reader, &rank, &text):
                    check_memory(add_copy(&compiling, text, rank_in_file(rank, section)))
            return check_memory(finish_compiling(&compiling, False))
        finally:
            buffer_release(&reader.text)
            buffer_release(&compiling.rest)

    cdef void _unload(self, HotSet* hot) noexcept nogil:
        if hot.loaded != NULL:
            self.loaded_bytes -= hot.loaded.charged_bytes
            searcher_release(&hot.loaded.searcher)
            rules_release(&hot.loaded.rules)
            release(hot.loaded)
            hot.loaded = NULL
