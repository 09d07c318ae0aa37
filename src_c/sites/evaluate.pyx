# Evaluating a batch of URLs of many sites, for one query.
#
# URLs go through in stages of STAGE_URLS. A stage finds each URL's site, chooses the answer in
# force, and applies that answer's prefilter. The few URLs left are scanned, or queued if their file
# is hot. A pass is a run of stages small enough to stay in the CPU cache until its queue is
# searched. Under a use, it ends by putting some URLs to the answers of their twins.

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

# Tuned on test_web_shard and test_shuffled_links.
cdef enum:
    PASS_URLS = 1 << 15
    MAX_QUEUED_BYTES = 1 << 20  # Many agents may queue each URL many times.
    MAX_MISSING_HOSTS = 4096  # A pass stops at this many, so that they can be loaded.


@cython.internal
@cython.final
cdef class _Evaluation:
    cdef IndexSearcher searcher
    cdef RuleMatcher matcher
    cdef QueryPlanner planner
    cdef EvalBatch batch
    cdef AnswerChooser chooser
    cdef Buffer indexes  # uint32_t: the batch's URLs that are in this pass.
    cdef Buffer queued_urls  # Url, indexed by `QueuedUrl.url`
    cdef Buffer queued_indexes  # uint32_t, likewise
    cdef size_t hot_count

    def __cinit__(self, EvalBatch batch not None, IndexSearcher searcher not None):
        self.batch, self.searcher = batch, searcher
        self.matcher, self.planner = searcher.matcher, searcher.planner
        self.chooser = AnswerChooser.__new__(AnswerChooser)
        self.chooser.batch, self.chooser.searcher = batch, searcher

    def __dealloc__(self):
        buffer_release(&self.indexes)
        buffer_release(&self.queued_urls)
        buffer_release(&self.queued_indexes)

    cdef bint run_pass(self, bint retries) except -1:
        """Evaluate more URLs, missing ones first if `retries`. False if the index is damaged."""
        cdef EvalBatch batch = self.batch
        cdef size_t begun = batch.begun, were_missing = batch.missing.size
        cdef size_t retried = were_missing if retries else 0
        self.searcher.trim()
        self.indexes.size = self.hot_count = 0
        if retried:
            push_bytes(&self.indexes, batch.missing.data, retried)
            batch.missing.size = 0
        with nogil:
            self._run_stages()
            self._search_queue()
        self._check_twins()
        batch.is_mostly_hot[0] = 2 * self.hot_count > self.indexes.size // sizeof(uint32_t)
        if batch.deciders != NULL and not self.searcher.view.is_damaged:
            batch.number_evidence(self.planner, &self.indexes)
        if self.searcher.index.verify():
            return True
        batch.begun, batch.missing.size = begun, were_missing
        if retried:
            memcpy(batch.missing.data, self.indexes.data, retried)
        return False

    cdef int run_first_url(self) except -1:
        """A pass over the batch's first URL, with the GIL held. The caller verifies the index."""
        cdef uint32_t index = 0
        self.batch.missing.size = 0
        self.searcher.start_work()
        self.searcher.trim()
        self._run_stage(&index, 1)
        if self.matcher.queue.size:
            self._search_queue()
        return self._check_twins()

    cdef int _check_twins(self) except -1:
        """Put the pass's URLs to the twins that were listed for them, and take any refusals."""
        cdef TwinCheck* checks = <TwinCheck*>self.chooser.checks.data
        cdef size_t count = 0, i
        for i in range(self.chooser.checks.size // sizeof(TwinCheck)):
            checks[count] = checks[i]
            count += not self.batch.is_final(checks[i].index)
        self.chooser.checks.size = 0
        if not count:
            return 0
        cdef EvalBatch twins = self.batch.batch_for(checks, count)
        cdef _Evaluation evaluation = _Evaluation.__new__(_Evaluation, twins, self.searcher)
        with nogil:
            evaluation._run_checks(checks)
            for i in range(count):
                self.batch.take_refusal(checks[i].index, twins, i)
        return 0

    cdef int _run_checks(self, const TwinCheck* checks) except -1 nogil:
        """Evaluate a batch that has one URL for each check."""
        cdef uint32_t[STAGE_URLS] indexes
        cdef Url[STAGE_URLS] urls
        cdef (const ResponseEntry*)[STAGE_URLS] entries
        cdef size_t done = 0, count, size, i
        while done < self.batch.count and not self.searcher.view.is_damaged:
            count, size = min(self.batch.count - done, <size_t>STAGE_URLS), 0
            for i in range(count):
                indexes[i], entries[i] = done + i, checks[done + i].entry
                urls[i] = locate(self.batch.span(done + i))
                size += 16 + self.batch.span(done + i).length
            self.matcher.count_work(count, FALLBACK_SLOWNESS * size)
            self._match(indexes, urls, count, entries)
            done += count
        return self._search_queue()

    cdef int _run_stages(self) except -1 nogil:
        cdef size_t count = self.indexes.size // sizeof(uint32_t), done = 0, first, size, i
        cdef size_t stop = min(self.batch.count, self.batch.begun + PASS_URLS)
        if not buffer_room(&self.indexes, (stop - self.batch.begun) * sizeof(uint32_t)):
            check_memory(NO_MEMORY)
        cdef uint32_t* indexes = <uint32_t*>self.indexes.data
        while not self.searcher.view.is_damaged:
            if done == count and self.searcher.missing_count < MAX_MISSING_HOSTS:
                first = self.batch.begun
                size = min(stop - first, <size_t>(8 * STAGE_URLS))
                for i in range(size):
                    indexes[count + i] = first + i
                count += size
                self.batch.begun += size
            if done == count:
                break
            size = min(count - done, <size_t>STAGE_URLS)
            self._run_stage(indexes + done, size)
            done += size
        self.indexes.size = count * sizeof(uint32_t)
        return 0

    cdef int _run_stage(self, const uint32_t* indexes, size_t count) except -1 nogil:
        cdef Url[STAGE_URLS] urls
        cdef Span[STAGE_URLS] hosts
        cdef uint8_t[STAGE_URLS] schemes
        cdef (const ResponseEntry*)[STAGE_URLS] entries
        cdef size_t i
        self._locate(indexes, count, urls, hosts, schemes)
        self.chooser.choose(indexes, urls, hosts, schemes, count, entries)
        for i in range(count if self.batch.query.has_extended_codes else 0):
            if entries[i].reason == BY_INCONCLUSIVE:
                self.batch.code_at[indexes[i]], entries[i] = URL_INCONCLUSIVE, &NO_ENTRY
        return self._match(indexes, urls, count, entries)

    cdef inline int _locate(
        self, const uint32_t* indexes, size_t count, Url* urls, Span* hosts, uint8_t* schemes
    ) except -1 nogil:
        cdef const Span* spans = <Span*>self.batch.spans.data
        cdef size_t size = 16 * count, i
        cdef Span span, host
        cdef uint8_t scheme
        cdef Url url
        for i in range(count):
            span = spans[indexes[i]]
            scheme = locate_host(span, &url, &host)
            urls[i], hosts[i], schemes[i] = url, host, scheme
            size += span.length
        return self.matcher.count_work(count, FALLBACK_SLOWNESS * size)

    cdef int _match(
        self, const uint32_t* indexes, const Url* urls, size_t count, const ResponseEntry** entries
    ) except -1 nogil:
        """Put each URL of a stage to its answer's rules, or queue it for them."""
        cdef QueryPlan[STAGE_URLS] plans
        cdef uint32_t[STAGE_URLS] files, sections
        cdef uint16_t[STAGE_URLS] left, hot, cold
        cdef uint8_t[STAGE_URLS] buckets
        cdef size_t hot_count = 0, cold_count = 0, at, i
        cdef uint32_t rule_set
        cdef bint is_hot
        self.planner.plan_each(self.batch.query, entries, count, plans)
        for i in range(self._prefilter(indexes, urls, count, entries, plans, left)):
            hot[hot_count] = cold[cold_count] = left[i]  # Branchless, since heat is unpredictable.
            is_hot = self.matcher.is_hot(entries[left[i]].file)
            hot_count += is_hot
            cold_count += not is_hot
        for i in range(hot_count):
            at = hot[i]
            for rule_set in range(plans[at].first_set, plans[at].end_set):
                self._enqueue(indexes[at], urls[at], entries[at].file, rule_set)
        self.hot_count += hot_count
        for i in range(cold_count):
            at = cold[i]
            files[i] = entries[at].file
            sections[i] = self.planner.sections_of(self.planner.rule_set(plans[at].first_set))[0]
            buckets[i] = urls[at].path[1] if urls[at].end - urls[at].path > 1 else 0
        for i in range(cold_count):
            self.searcher.prefetch_rules(files, sections, buckets, cold_count, i)
            self._scan(indexes[cold[i]], urls[cold[i]], files[i], plans[cold[i]])
        return self._search_queue() if self.matcher.queue.size > MAX_QUEUED_BYTES else 0

    cdef inline size_t _prefilter(
        self, const uint32_t* indexes, const Url* urls, size_t count,
        const ResponseEntry** entries, const QueryPlan* plans, uint16_t* left,
    ) noexcept nogil:
        """Give each URL its plan's code, list those that may need another, and return how many."""
        cdef uint16_t[STAGE_URLS] doubtful
        cdef const Span* upcoming = <Span*>self.batch.spans.data + min(
            <size_t>indexes[0] + STAGE_URLS, self.batch.count - count
        )
        cdef uint8_t wanted = VERDICT if self.batch.deciders == NULL else EVIDENCE
        cdef size_t doubtful_count = 0, left_count = 0, is_clear, at, i
        cdef uint8_t* codes = self.batch.code_at
        for i in range(count):
            prefetch_two_lines(upcoming[i].text)
            is_clear = is_ruled_out_by_fold(entries[i].prefilter, urls[i])
            is_clear &= plans[i].prefilter_gives & wanted != 0
            doubtful[doubtful_count] = left[left_count] = i
            left_count += (plans[i].prefilter_gives & VERDICT) - is_clear
            doubtful_count += is_clear & has_needles(&entries[i].needles)
            # A URL with no answer has an empty plan, and so keeps its code.
            codes[indexes[i]] += plans[i].code - URL_ALLOWED
        for i in range(doubtful_count):
            left[left_count] = at = doubtful[i]
            left_count += may_hold_needle(&entries[at].needles, urls[at])
        for i in range(left_count):
            codes[indexes[left[i]]] = URL_ALLOWED
        return left_count

    cdef inline int _scan(
        self, uint32_t index, Url url, uint32_t file, QueryPlan plan
    ) except -1 nogil:
        """Scan a URL against each rule set in turn, until the rest cannot matter."""
        cdef uint32_t rule_set
        cdef int32_t outcome
        for rule_set in range(plan.first_set, plan.end_set):
            outcome = self.matcher.scan(file, rule_set, url)
            check_memory(outcome)
            if outcome == OUT_OF_FUEL:
                self._enqueue(index, url, file, rule_set)
            elif not self.batch.note(index, self.planner, SetOutcome(file, rule_set, outcome)):
                break
        return 0

    cdef inline int _enqueue(
        self, uint32_t index, Url url, uint32_t file, uint32_t rule_set
    ) except -1 nogil:
        cdef uint32_t number = self.queued_indexes.size // sizeof(uint32_t)
        push_bytes(&self.queued_urls, &url, sizeof(Url))
        push_bytes(&self.queued_indexes, &index, sizeof(uint32_t))
        return self.matcher.enqueue(self.matcher.number_of(file, rule_set), number)

    cdef int _search_queue(self) except -1 nogil:
        # After a large batch, more are likely to follow with the same sites.
        cdef size_t count = self.matcher.search_queue(
            <Url*>self.queued_urls.data, self.batch.deciders == NULL,
            32 if self.batch.count >= PASS_URLS else 1,
        )
        cdef const uint32_t* indexes = <uint32_t*>self.queued_indexes.data
        cdef const QueuedUrl* sorted_queue = <QueuedUrl*>self.matcher.sorted_queue.data
        cdef const int32_t* outcomes = <int32_t*>self.matcher.outcomes.data
        cdef const HotSet* hot
        cdef size_t i
        for i in range(count):
            hot = self.matcher.hot_set(sorted_queue[i].hot_set)
            self.batch.note(
                indexes[sorted_queue[i].url], self.planner,
                SetOutcome(hot.file, hot.rule_set, outcomes[i]),
            )
        self.queued_urls.size = self.queued_indexes.size = 0
        return 0


def evaluate(EvalBatch batch not None, IndexSearcher searcher not None):
    """Continue a batch as far as this searcher can take it, and return a Completion."""
    cdef _Evaluation evaluation = _Evaluation.__new__(_Evaluation, batch, searcher)
    cdef bint is_first_pass = True
    searcher.start_work()
    if batch.count >= searcher.index.random_lookups_left:
        searcher.index.count_lookups(batch.count)
    try:
        while is_first_pass or (batch.begun < batch.count and not searcher.missing_count):
            if not evaluation.run_pass(is_first_pass):
                return Completion.INDEX_DAMAGED
            is_first_pass = False
    finally:
        searcher.matcher.release_queue()
    return Completion.HOSTS_MISSING if batch.missing.size else Completion.DONE
