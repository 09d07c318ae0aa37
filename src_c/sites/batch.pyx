# A batch of one call's URLs, with their results so far.

cimport cython
from cpython.object cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from array import array

cdef extern from "Python.h" nogil:
    char* held_bytearray_data "PyByteArray_AS_STRING"(PyObject* data)

cdef enum:
    MAX_BATCH_BYTES = 1 << 26

# The outcome of one rule set of one file. An outcome under 2 has no deciding rule.
cdef struct SetOutcome:
    uint32_t file
    uint32_t rule_set
    int32_t outcome


cdef inline uint8_t* _bytes_in(bytearray data) noexcept:
    return <uint8_t*>held_bytearray_data(<PyObject*>data)


cdef inline int32_t* _numbers_in(bytearray data) noexcept nogil:
    return <int32_t*>held_bytearray_data(<PyObject*>data)


@cython.final
cdef class EvalBatch:
    """URLs to evaluate, and their results. Made by `eval_batches`."""

    cdef IndexQuery query
    cdef list runs  # They keep the spans valid.
    cdef Buffer spans  # Span
    cdef size_t count
    cdef size_t begun  # URLs before this index are done, except those in `missing`.
    cdef Buffer missing  # uint32_t: the URLs whose hosts were missing.
    cdef const double[::1] as_of  # None, or one time for all, or one for each URL.
    cdef bint other_scheme
    cdef list is_mostly_hot  # Shared by the call's batches: whether the last pass was mostly hot.
    cdef readonly bytearray codes
    cdef uint8_t* code_at

    # The evidence for each URL, if it is wanted. The dicts are shared by the call's batches.
    cdef dict rule_numbers
    cdef dict mask_numbers
    cdef readonly bytearray reasons, times, rules, agents
    cdef uint8_t* reason_at
    cdef double* time_at
    cdef SetOutcome* deciders  # Owned, like the next two.
    cdef uint8_t* origin_codes  # As twins.pyx names origins.
    cdef uint8_t* masks
    cdef size_t mask_bytes

    def __dealloc__(self):
        buffer_release(&self.spans)
        buffer_release(&self.missing)
        release(self.deciders)
        release(self.origin_codes)
        release(self.masks)

    cdef int _read(self, runs, size_t wanted) except -1:
        """Take runs until there are `wanted` URLs, or many megabytes of them."""
        cdef Span* room
        cdef size_t count, size = 0, i
        cdef Run run
        self.runs = []
        for run in runs:
            self.runs.append(run)
            count = 1
            if buffer_room(&self.spans, (run.expected + 1024) * sizeof(Span)) == NULL:
                raise MemoryError
            while count:
                room = <Span*>buffer_room(&self.spans, 1024 * sizeof(Span))
                if room == NULL:
                    raise MemoryError
                count = run.read(room, 1024)
                self.spans.size += count * sizeof(Span)
                self.count += count
                for i in range(count if self.count < wanted else 0):
                    size += room[i].length
            if self.count >= wanted or size >= MAX_BATCH_BYTES:
                break
        return self._make_codes()

    cdef int _make_codes(self) except -1:
        self.codes = bytearray(self.count)
        self.code_at = _bytes_in(self.codes)
        return 0

    cdef int _set_times(self, times) except -1:
        self.as_of = times
        return 0

    cdef int _want_evidence(self, size_t mask_bytes) except -1:
        self.reasons, self.times = bytearray(self.count), bytearray(self.count * sizeof(double))
        self.rules, self.agents = bytearray(4 * self.count), bytearray(4 * self.count)
        self.origin_codes = <uint8_t*>allocate_zeros(self.count, 1)
        self.reason_at, self.time_at = _bytes_in(self.reasons), <double*>_bytes_in(self.times)
        self.deciders = <SetOutcome*>allocate_zeros(self.count, sizeof(SetOutcome))
        self.masks, self.mask_bytes = <uint8_t*>allocate_zeros(self.count, mask_bytes), mask_bytes
        if self.deciders == NULL or self.masks == NULL or self.origin_codes == NULL:
            raise MemoryError
        return 0

    cdef inline Span span(self, size_t index) noexcept nogil:
        return (<Span*>self.spans.data)[index]

    cdef inline const double* time_of(self, size_t index) noexcept nogil:
        if self.as_of is None:
            return NULL
        return &self.as_of[index if self.as_of.shape[0] > 1 else 0]

    cdef inline void start(
        self, size_t index, uint8_t code, uint8_t reason, double time, uint8_t origin
    ) noexcept nogil:
        self.code_at[index] = code
        if self.deciders != NULL:
            self.reason_at[index], self.time_at[index] = reason, time
            self.deciders[index], self.origin_codes[index] = SetOutcome(0, 0, 1), origin
            memset(self.masks + index * self.mask_bytes, 0, self.mask_bytes)

    cdef void exclude(self, size_t index) noexcept nogil:
        """Replace a URL's finished result."""
        cdef uint8_t code = URL_EXCLUDED if self.query.has_extended_codes else URL_DISALLOWED
        self.start(index, code, BY_EXCLUSION, NAN, NO_ORIGIN)
        if self.deciders != NULL:
            _numbers_in(self.rules)[index] = _numbers_in(self.agents)[index] = 0

    cdef inline bint is_final(self, size_t index) noexcept nogil:
        """Whether no twin can change a URL's result. A refusal does replace an outage."""
        if self.code_at[index] == URL_DISALLOWED:
            return self.deciders == NULL or self.reason_at[index] != BY_OUTAGE
        return self.code_at[index] == URL_INVALID

    cdef EvalBatch batch_for(self, const TwinCheck* checks, size_t count):
        """A new batch with each check's URL, started from that check's answer."""
        cdef EvalBatch twins = EvalBatch.__new__(EvalBatch)
        cdef const ResponseEntry* entry
        cdef size_t i
        twins.query, twins.count = self.query, count
        twins._make_codes()
        if self.deciders != NULL:
            twins._want_evidence(self.mask_bytes)
        for i in range(count):
            entry = checks[i].entry
            push_bytes(&twins.spans, <Span*>self.spans.data + checks[i].index, sizeof(Span))
            twins.start(i, URL_ALLOWED, entry.reason, entry.time, checks[i].origin)
        return twins

    cdef void take_refusal(self, size_t index, EvalBatch twins, size_t i) noexcept nogil:
        """Give a URL the result of a check in `twins`, if that is its first refusal."""
        if twins.code_at[i] != URL_DISALLOWED or self.is_final(index):
            return
        self.code_at[index] = URL_DISALLOWED
        if self.deciders != NULL:
            self.reason_at[index], self.time_at[index] = twins.reason_at[i], twins.time_at[i]
            self.deciders[index] = twins.deciders[i]
            self.origin_codes[index] = twins.origin_codes[i]
            memcpy(
                self.masks + index * self.mask_bytes, twins.masks + i * self.mask_bytes,
                self.mask_bytes,
            )

    cdef inline bint note(
        self, size_t index, QueryPlanner planner, SetOutcome found
    ) noexcept nogil:
        """Record one set's outcome, in any order. Returns whether the other sets still matter.

        The deciding rule is that of the plan's first set that refuses, or else the first agent's.
        """
        cdef const RuleSet* rule_set = planner.rule_set(found.rule_set)
        cdef bint allows = found.outcome & 1
        cdef uint8_t code = self.code_at[index]
        cdef size_t i
        self.code_at[index] = code = rf_if_zero(allows, stricter_code(code, rule_set.refusal), code)
        if self.deciders == NULL:
            return code & 1
        cdef SetOutcome* decider = &self.deciders[index]
        if allows:
            if rule_set.is_first_agents and decider.outcome & 1:
                decider[0] = found
        elif rule_set.refusal != URL_OPTED_OUT:
            if decider.outcome & 1 or found.rule_set < decider.rule_set:
                decider[0] = found
            for i in range(self.mask_bytes if rule_set.reason == BY_RULE else 0):
                self.masks[index * self.mask_bytes + i] |= planner.masks.data[rule_set.mask_at + i]
        return True

    def origin_lines(self):
        """A line for each URL, with the origin whose answer decided, or empty. Needs evidence."""
        cdef Buffer lines = Buffer(NULL, 0, 0)
        cdef size_t i
        try:
            with nogil:
                for i in range(self.count if self.origin_codes else 0):
                    push_origin(&lines, locate(self.span(i)), self.origin_codes[i])
                    push_bytes(&lines, <const char*>"\n", 1)
            return bytes_of(Span(lines.data, lines.size))
        finally:
            buffer_release(&lines)

    cdef int number_evidence(self, QueryPlanner planner, const Buffer* evaluated) except -1:
        """Give the URLs just evaluated their reasons, and the numbers of their rules and agents."""
        cdef const uint32_t* indexes = <const uint32_t*>evaluated.data
        cdef int32_t* rules = _numbers_in(self.rules)
        cdef int32_t* agents = _numbers_in(self.agents)
        cdef size_t count = evaluated.size // sizeof(uint32_t), index, i
        cdef dict numbers = self._number_rules(planner, indexes, count)
        cdef const SetOutcome* decider
        for i in range(count):
            index = indexes[i]
            decider = &self.deciders[index]
            rules[index] = agents[index] = 0
            if decider.outcome > 1:
                self.reason_at[index] = planner.rule_set(decider.rule_set).reason
                rules[index] = numbers.get(_rule_key(decider.file, decider.outcome >> 1), 0)
            if self.code_at[index] == URL_DISALLOWED:
                mask = bytes_of(Span(self.masks + index * self.mask_bytes, self.mask_bytes))
                agents[index] = self.mask_numbers.setdefault(mask, len(self.mask_numbers))
        return 0

    cdef dict _number_rules(self, QueryPlanner planner, const uint32_t* indexes, size_t count):
        """The number of each deciding rule, by `_rule_key`."""
        cdef dict numbers = {}, wanted = {}, by_line
        cdef const SetOutcome* decider
        cdef const RuleSet* rule_set
        cdef const Section* section
        cdef size_t i
        for i in range(count):
            decider = &self.deciders[indexes[i]]
            if decider.outcome > 1 and planner.rule_set(decider.rule_set).reason != BY_OUTAGE:
                key = _rule_key(decider.file, decider.outcome >> 1)
                if key not in numbers:
                    numbers[key] = 0
                    by_line = wanted.setdefault((decider.file, decider.rule_set), {})
                    by_line[decider.outcome >> 1] = None
        for (file, number), by_line in wanted.items():
            rule_set = planner.rule_set(number)
            for i in range(rule_set.section_count):
                section = find_section(planner.view, file, planner.sections_of(rule_set)[i])
                name_rules(planner.view, section, by_line)
            for line, rule in by_line.items():
                key = _rule_key(file, line)
                numbers[key] = self.rule_numbers.setdefault(rule, len(self.rule_numbers))
        return numbers


cdef inline uint64_t _rule_key(uint64_t file, uint32_t line) noexcept:
    return file << 32 | line


def eval_batches(
    urls, IndexQuery query not None, as_of, bint other_scheme,
    dict rule_numbers=None, dict mask_numbers=None,
):
    """The URLs in batches. `as_of` is None, a time, or a buffer of doubles with one for each URL.

    Given the two dicts, the batches gather evidence. Each distinct rule, and each distinct set of
    agents, is numbered in its dict.
    """
    cdef size_t done = 0
    cdef EvalBatch batch
    cdef bint is_each = as_of is not None and not isinstance(as_of, float)
    # No typed memoryview is kept here: Cython 3.3.0 miscounts its references in a generator.
    times = None if as_of is None else memoryview(as_of if is_each else array("d", [as_of]))
    if mask_numbers is not None:
        mask_numbers[bytes(query.mask_bytes)] = 0
    runs, is_mostly_hot = runs_of(urls), [False]
    while True:
        # A small batch stays in the processor's cache. A large one gives hot files longer runs.
        batch = EvalBatch.__new__(EvalBatch)
        batch._read(runs, 4 * OBJECT_RUN_URLS if is_mostly_hot[0] else OBJECT_RUN_URLS)
        if not batch.count:
            break
        batch.query, batch.other_scheme, batch.is_mostly_hot = query, other_scheme, is_mostly_hot
        if is_each and done + batch.count > <size_t>len(times):
            raise InputError(f"as_of has {len(times):,} times, but there are more URLs")
        batch._set_times(times[done:done + batch.count] if is_each else times)
        if mask_numbers is not None:
            batch.rule_numbers, batch.mask_numbers = rule_numbers, mask_numbers
            batch._want_evidence(query.mask_bytes)
        done += batch.count
        yield batch
    if is_each and done != <size_t>len(times):
        raise InputError(f"as_of has {len(times):,} times, but there are {done:,} URLs")
