# One agent's rules, as Python sees them.
#
# The rules never change. Mutable search state belongs to searchers, and idle ones are kept in a
# list that the GIL guards. A bulk call removes one while it works without the GIL; a single call
# uses the first in place. So a matcher needs no lock of its own.

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy

from functools import partial

# Declared here since `cimport numpy` would import it, which takes longer than most commands do.
cdef extern from "numpy/ndarrayobject.h":
    ctypedef Py_ssize_t npy_intp
    ctypedef struct PyArrayObject
    enum: NPY_BOOL, NPY_INT32
    int PyArray_ImportNumPyAPI() except -1
    object PyArray_SimpleNew(int dimensions, npy_intp* shape, int kind)
    void* PyArray_DATA(PyArrayObject* array)

cdef extern from "Python.h":
    ctypedef struct PyInterpreterState
    ctypedef struct PyThreadState
    PyInterpreterState* PyInterpreterState_Get()
    PyThreadState* PyInterpreterState_ThreadHead(PyInterpreterState* interpreter)
    PyThreadState* PyThreadState_Get()
    PyThreadState* PyThreadState_Next(PyThreadState* thread)
    bint PyUnicode_CheckExact(PyObject* value)

cdef enum:
    DEFAULT_CACHE_BYTES = 64 << 20
    CHECKPOINT_BYTES = 1 << 24  # URL bytes searched between checks for Ctrl-C.
    FALLBACK_SLOWNESS = 16
    # A list this short is searched too quickly to be worth releasing the GIL.
    SHORT_LIST_URLS = 2048
    SHORT_LIST_BYTES = 1 << 18
    SHORT_LIST_ENCODED_BYTES = 1 << 13
    FEW_DECISIONS = 10  # Once it holds this many, `explain` reads every rule in one pass.
    PREFETCH_AHEAD = 32  # How many URLs ahead to prefetch; tuned on test_broad_crawl.

cdef struct _Idle:
    Searcher searcher
    _Idle* next

# A matcher's idle searchers. Pools that may hold DFAs are linked in a ring, so that their memory
# can be reclaimed. Other pools have NULL links.
cdef struct _Pool:
    _Idle* idle
    _Pool* previous
    _Pool* next

cdef DfaBudget shared_budget = DfaBudget(DEFAULT_CACHE_BYTES, 0)
cdef _Pool _ring
_ring.previous = _ring.next = &_ring
cdef object _numpy = None


def set_cache_budget(int64_t max_cache_bytes):
    """Limit the memory of all matchers' automaton caches together, and return the old limit."""
    if max_cache_bytes < 0:
        raise ValueError("max_cache_bytes must not be negative")
    previous, shared_budget.limit = shared_budget.limit, max_cache_bytes
    _drop_idle_dfas()
    return previous


cdef void _leave_ring(_Pool* pool) noexcept:
    if pool.next != NULL:
        pool.previous.next, pool.next.previous = pool.next, pool.previous
        pool.previous = pool.next = NULL


cdef bint _drop_idle_dfas() noexcept:
    """Free the DFAs of every pool in the ring, and return whether there were any."""
    cdef bint freed = False
    cdef _Idle* idle
    while _ring.next != &_ring:
        idle = _ring.next.idle
        while idle != NULL:
            freed |= searcher_drop_dfas(&idle.searcher)
            idle = idle.next
        _leave_ring(_ring.next)
    return freed


cdef void _after_search(_Pool* pool) noexcept:
    """Link the pool into the ring. If its searcher hit the budget, free all idle DFAs."""
    cdef Searcher* searcher = &pool.idle.searcher
    _leave_ring(pool)
    if searcher.budget_changed and searcher_is_over_budget(searcher) and _drop_idle_dfas():
        searcher_drop_dfas(searcher)  # Its own DFAs froze at the budget, so restart them.
    searcher.budget_changed = False
    pool.previous, pool.next = &_ring, _ring.next
    pool.next.previous = _ring.next = pool


cdef inline object _load_numpy():
    global _numpy
    if _numpy is None:
        with importing:
            import numpy
            PyArray_ImportNumPyAPI()
        _numpy = numpy
    return _numpy


cdef object results_array(bytearray data, bint verdict_only):
    numpy = _load_numpy()
    return numpy.frombuffer(data, numpy.bool_ if verdict_only else numpy.int32)


cdef inline bint _is_only_thread() noexcept:
    cdef PyThreadState* thread = PyThreadState_Get()
    return (
        PyInterpreterState_ThreadHead(PyInterpreterState_Get()) == thread
        and PyThreadState_Next(thread) == NULL
    )


cdef inline void* _lengthen(bytearray data, size_t extra) except NULL:
    PyByteArray_Resize(data, len(data) + extra)
    return PyByteArray_AS_STRING(data) + len(data) - extra


cdef inline void _write_results(
    const int32_t* outcomes, size_t count, bint verdict_only, void* results
) noexcept nogil:
    """A byte for each verdict, or an int32 for each deciding line."""
    cdef size_t i
    if verdict_only:
        for i in range(count):
            (<uint8_t*>results)[i] = outcomes[i] & 1
    else:
        for i in range(count):
            (<int32_t*>results)[i] = outcomes[i] >> 1


cdef int _search_some(Searcher* searcher, Run run, bint verdict_only, Buffer* out) noexcept nogil:
    """Append results. Returns 1 when a checkpoint is due, 0 at the run's end, or NO_MEMORY."""
    cdef Span[LONG_BLOCK] spans
    cdef int32_t[LONG_BLOCK] outcomes
    cdef size_t effort = 0, count, size, i
    cdef uint8_t* results
    while effort < CHECKPOINT_BYTES:
        count, size = run.read(spans, LONG_BLOCK), 0
        if not count:
            return 0
        for i in range(count):
            size += spans[i].length
        results = <uint8_t*>buffer_push(out, count if verdict_only else count * sizeof(int32_t))
        if results == NULL or search_many(
            searcher, &spans[0], count, verdict_only, outcomes, Upcoming(NULL, NULL), False
        ) < 0:
            return NO_MEMORY
        _write_results(outcomes, count, verdict_only, results)
        effort += size * (1 if searcher.wildcards == NULL else FALLBACK_SLOWNESS)
    return 1


cdef inline size_t _prefilter_list(
    const Searcher* searcher, PyObject** urls, size_t total, int32_t* outcomes, uint16_t* left
) noexcept:
    """Run the prefilter, write the indexes of the URLs that pass it, and return how many.

    One loop reads each URL and tests it, with no branch on the result, which cannot be predicted.
    """
    cdef const Prefilter* prefilter = &searcher.prefilter
    cdef size_t count = 0, i
    cdef const char* later
    cdef UrlStart start
    cdef Span span
    if not pattern_count(searcher.rules):  # Only the type matters, which takes one cache line.
        for i in range(total):
            outcomes[i], left[count] = outcome_of(NO_MATCH), i
            count += not PyUnicode_CheckExact(urls[i])
        return count
    for i in range(min(total, <size_t>PREFETCH_AHEAD)):
        rf_touch(urls[i])
        prefetch_two_lines(<char*>urls[i] + 64)
    if not is_worth_prefiltering(searcher):
        for i in range(total):
            left[i] = i
        return total
    for i in range(total):
        outcomes[i] = prefilter.outcome
    start.origin_bytes = start.read_bytes = 0
    for i in range(total):
        later = <char*>urls[min(i + PREFETCH_AHEAD, total - 1)]
        rf_prefetch(later)
        prefetch_two_lines(later + 64)
        left[count] = i
        if rf_unlikely(not read_ascii(<object>urls[i], &span)):
            count += 1
        else:
            count += not is_ruled_out(prefilter, located(span, &start))
    return count


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Matcher:
    """The rules of a robots.txt that apply to one agent. Made by `Robots.matcher`."""

    cdef File file
    cdef bytes name  # Empty if no group applies.
    cdef Rules compiled
    cdef _Pool pool
    cdef _Idle own  # The first searcher, which is all that most matchers need.
    cdef UrlStart start  # Of the last single URL.
    cdef Engine engine
    cdef Matcher noindex_matcher
    cdef dict decisions  # By outcome.
    cdef dict settings  # By kind.

    def __cinit__(self, File file not None, bytes name not None, bint noindex=False):
        self.file = file
        self.name = name
        check_memory(rules_compile(&self.compiled, &file.document, span_of(name), noindex))

    def __dealloc__(self):
        self._free_searchers()
        rules_release(&self.compiled)

    def __reduce__(self):
        return _unpickle_matcher, (self.file.body, self.file.dialect(), self.name)

    def __repr__(self):
        return f"<robotsfast.Matcher for group {self.group_name!r}>"

    cdef void _free_searchers(self) noexcept:
        cdef _Idle* idle
        _leave_ring(&self.pool)
        while self.pool.idle != NULL:
            idle, self.pool.idle = self.pool.idle, self.pool.idle.next
            searcher_release(&idle.searcher)
            if idle == &self.own:
                idle.searcher.rules = NULL
            else:
                release(idle)

    cdef inline _Idle* _first_idle(self) except NULL:
        if rf_unlikely(self.pool.idle == NULL):
            if self.own.searcher.rules == NULL:
                self.pool.idle, self.own.next = &self.own, NULL
            else:
                self.pool.idle = <_Idle*>allocate_zeros(1, sizeof(_Idle))
            if self.pool.idle == NULL:
                raise MemoryError
            searcher_init(&self.pool.idle.searcher, &self.compiled, &shared_budget, self.engine)
        return self.pool.idle

    cdef _Idle* take_searcher(self) except NULL:
        """A searcher to use without the GIL, and then give back."""
        cdef _Idle* idle = self._first_idle()
        self.pool.idle = idle.next
        return idle

    cdef void give_back(self, _Idle* idle) noexcept:
        searcher_trim(&idle.searcher)
        idle.next, self.pool.idle = self.pool.idle, idle
        _after_search(&self.pool)

    cdef inline int32_t outcome(self, url, bint verdict_only) except -1:
        cdef Span span
        if read_ascii(url, &span):
            return self._outcome_of_span(span, verdict_only)
        _owner = read_url(url, &span)
        return self._outcome_of_span(span, verdict_only)

    cdef inline int32_t _outcome_of_span(self, Span span, bint verdict_only) except -1:
        cdef Searcher* searcher = &self._first_idle().searcher
        cdef int32_t outcome = search_one(searcher, located(span, &self.start), verdict_only)
        searcher_trim(searcher)
        if rf_unlikely(searcher.budget_changed):
            _after_search(&self.pool)
        check_memory(outcome)
        return outcome

    cdef int _search_run(self, Run run, bint verdict_only, bytearray results) except -1:
        cdef _Idle* idle = self.take_searcher()
        cdef Buffer out = Buffer(NULL, 0, 0)
        cdef int status = 1
        try:
            searcher_expect(&idle.searcher, run.expected)
            while status:
                with nogil:
                    status = _search_some(&idle.searcher, run, verdict_only, &out)
                check_memory(status)
                checkpoint()
            if out.size:
                memcpy(_lengthen(results, out.size), out.data, out.size)
        finally:
            buffer_release(&out)
            self.give_back(idle)
        return 0

    cdef bytearray search_urls(self, urls, Py_ssize_t workers, bint verdict_only):
        cdef bytearray results = bytearray()
        workers = worker_count(workers)
        if workers > 1:
            work = partial(_search_alone, self, verdict_only)
            run_in_order(work, runs_of(urls), results.extend, workers)
        elif type(urls) is list and len(<list>urls) > SHORT_LIST_URLS:
            self._search_list(urls, verdict_only, results)
        else:
            for run in runs_of(urls):
                self._search_run(run, verdict_only, results)
        return results

    cdef int _search_list(self, list urls, bint verdict_only, bytearray results) except -1:
        """Search a list in place, as a series of short ones, while no other thread exists.

        Releasing the GIL needs a reference to each string, which costs up to a third of the time.
        """
        cdef int32_t[SHORT_LIST_URLS] outcomes
        cdef Py_ssize_t start = 0, count, width = 1 if verdict_only else sizeof(int32_t)
        while start < len(urls) and _is_only_thread():
            count = min(len(urls) - start, SHORT_LIST_URLS)
            if not self._search_short_list(
                PySequence_Fast_ITEMS(urls) + start, count, verdict_only, outcomes
            ):
                break
            _write_results(outcomes, count, verdict_only, _lengthen(results, count * width))
            start += count
            checkpoint()  # A signal handler may change the list.
        for run in runs_from(urls, start):
            self._search_run(run, verdict_only, results)
        return 0

    cdef bint _search_short_list(
        self, PyObject** urls, size_t url_count, bint verdict_only, int32_t* outcomes
    ) except -1:
        """Search some str in place, holding the GIL. False for other types, or much text."""
        cdef Searcher* searcher = &self._first_idle().searcher
        cdef uint16_t[SHORT_LIST_URLS] left
        cdef PyObject* item
        cdef Span[BLOCK] spans
        cdef int32_t[BLOCK] found
        cdef uint8_t[SHORT_LIST_ENCODED_BYTES] room
        cdef Buffer encoded = Buffer(&room[0], 0, sizeof(room))
        cdef size_t done = 0, size = 0, count, i
        cdef int status = 0
        cdef Upcoming upcoming = Upcoming(NULL, <const void**>urls + url_count)
        cdef size_t total = _prefilter_list(searcher, urls, url_count, outcomes, left)
        searcher_expect(searcher, total)
        while done < total and status == 0:
            count, encoded.size = min(total - done, <size_t>BLOCK), 0
            for i in range(count):
                prefetch_two_lines(urls[left[min(done + i + PREFETCH_AHEAD, total - 1)]])
                item = urls[left[done + i]]
                if not read_text(<object>item, &spans[i], &encoded):
                    count = i  # There may be room for it in the next block.
                    break
                size += spans[i].length
            if not count or size > SHORT_LIST_BYTES:
                break
            upcoming.next = <const void**>urls + left[done + count - 1] + 1
            status = search_many(searcher, &spans[0], count, verdict_only, found, upcoming, True)
            for i in range(count):
                outcomes[left[done + i]] = found[i]
            done += count
        searcher_trim(searcher)
        if searcher.budget_changed:
            _after_search(&self.pool)
        check_memory(status)
        return done == total

    cdef object _search_to_array(self, urls, Py_ssize_t workers, bint verdict_only):
        cdef int32_t[SHORT_LIST_URLS] outcomes
        _load_numpy()
        cdef npy_intp count = len(<list>urls) if type(urls) is list else 0
        cdef void* results
        cdef npy_intp i
        if 0 < count <= SHORT_LIST_URLS and workers == 1:
            # The list loads while the array is made, and the array while the list is searched.
            for i in range(0, min(count, 128), 8):
                rf_prefetch(PySequence_Fast_ITEMS(urls) + i)
            array = PyArray_SimpleNew(1, &count, NPY_BOOL if verdict_only else NPY_INT32)
            results = PyArray_DATA(<PyArrayObject*>array)
            prefetch_two_lines(results)
            if self._search_short_list(PySequence_Fast_ITEMS(urls), count, verdict_only, outcomes):
                _write_results(outcomes, count, verdict_only, results)
                return array
        return results_array(self.search_urls(urls, workers, verdict_only), verdict_only)

    cdef object _setting(self, Kind kind):
        if self.settings is None:
            self.settings = self._read_settings()
        return self.settings.get(kind)

    cdef dict _read_settings(self):
        """The first valid value of each kind."""
        cdef GroupReader reader = read_groups(&self.file.document, span_of(self.name))
        cdef RawRecord record
        cdef dict settings = {}
        while next_group_record(&reader, &record):
            if CRAWL_DELAY <= record.kind <= VISIT_TIME and settings.get(record.kind) is None:
                from robotsfast._values import READERS
                settings[record.kind] = READERS[KIND_NAMES[record.kind]](str_of(record.value))
        return settings

    cdef list _rules_at(self, int64_t line):
        """The rule on a line or, for 0, every rule."""
        cdef GroupReader reader = read_groups(&self.file.document, span_of(self.name))
        cdef RawRecord record
        cdef list rules = []
        while next_group_record(&reader, &record) and not (line and rules):
            if (record.kind == ALLOW or record.kind == DISALLOW) and record.value.length:
                if line in (0, record.line):
                    rules.append(rule_of(&record))
        return rules

    @cython.binding(False)
    def allowed(self, url):
        """Whether the agent may fetch `url`."""
        return <bint>(self.outcome(url, True) & 1)

    @cython.binding(False)
    def explain(self, url):
        """The verdict on `url`, and the rule that decided it."""
        cdef int32_t outcome = self.outcome(url, False)
        if self.decisions is None:
            self.decisions = {0: None, 1: None}
        if outcome not in self.decisions:
            for rule in self._rules_at(outcome >> 1 if len(self.decisions) < FEW_DECISIONS else 0):
                self.decisions.setdefault(2 * rule.line + rule.allow, rule)
        decision = self.decisions[outcome]
        if type(decision) is not _types.Decision:
            decision = self.decisions[outcome] = _types.Decision(<bint>(outcome & 1), decision)
        return decision

    @cython.binding(False)
    def noindex(self, url):
        """Whether a Noindex line matches `url`. This has no bearing on `allowed`."""
        if self.noindex_matcher is None:
            self.noindex_matcher = Matcher(self.file, self.name, True)
        cdef Matcher matcher = self.noindex_matcher
        return matcher.outcome(url, False) > 1

    def allowed_many(self, urls, Py_ssize_t workers=1):
        """A NumPy bool array: whether each URL may be fetched. `workers=-1` uses every core."""
        return self._search_to_array(urls, workers, True)

    def rule_lines(self, urls, Py_ssize_t workers=1):
        """A NumPy int32 array: the line of the rule that decides each URL, or 0 for none."""
        return self._search_to_array(urls, workers, False)

    @property
    def group_name(self):
        """The name, in lower case, of the groups that apply; None if none do."""
        return str_of(span_of(self.name)) or None

    @property
    def rules(self):
        """The Allow and Disallow rules that apply, in the file's order."""
        return self._rules_at(0)

    @property
    def crawl_delay(self):
        """Seconds to wait between requests, or None."""
        return self._setting(CRAWL_DELAY)

    @property
    def request_rate(self):
        """A `RequestRate`, or None."""
        return self._setting(REQUEST_RATE)

    @property
    def visit_time(self):
        """A `VisitTime`, or None."""
        return self._setting(VISIT_TIME)


def _search_alone(Matcher matcher, bint verdict_only, Run run):
    cdef bytearray results = bytearray()
    matcher._search_run(run, verdict_only, results)
    return results


def _unpickle_matcher(body, dialect, name):
    """Stored pickles call this by name."""
    return Matcher(load_file(body, dialect), name)
