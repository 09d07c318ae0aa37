# Some of a call's URLs, with what has been found out about each so far.

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from array import array

cdef enum:
    MAX_PART_BYTES = 1 << 26
    LINE_BITS = 25  # A rule's key is its program's offset, then its line.


cdef inline uint8_t* _bytes_in(bytearray data) noexcept:
    return <uint8_t*>PyByteArray_AS_STRING(data)


@cython.final
cdef class Part:
    """URLs on their way to verdicts. Made by `parts_of`."""

    cdef list runs  # They keep the spans valid.
    cdef Buffer spans  # Span
    cdef size_t count
    cdef size_t begun  # The URLs before this are judged, but for those in `missing`.
    cdef Buffer missing  # uint32_t: the URLs whose hosts the book lacked.
    cdef const double[::1] as_of  # None, or one time for all, or one for each URL.
    cdef bint other_scheme
    cdef list is_mostly_hot  # One flag for the whole call: what a judge last found of a part.
    cdef bint marks  # Whether to give URL_UNREACHABLE and URL_UNWILLING.
    cdef bint is_one_site  # Whether every URL, even a bare path, goes by the host "".
    cdef readonly bytearray verdicts
    cdef uint8_t* verdict_at

    # The evidence, by URL, if it is wanted. `rule_numbers` and `mask_numbers` are the call's.
    cdef dict rule_numbers
    cdef dict mask_numbers
    cdef readonly bytearray reasons, times, rules, agents
    cdef uint8_t* reason_at
    cdef double* time_at
    cdef uint64_t* rule_keys  # Owned, like `masks`. 0 once the rule has its number.
    cdef uint8_t* masks
    cdef size_t mask_bytes

    def __dealloc__(self):
        buffer_release(&self.spans)
        buffer_release(&self.missing)
        release(self.rule_keys)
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
            if self.count >= wanted or size >= MAX_PART_BYTES:
                break
        self.verdicts = bytearray(self.count)
        self.verdict_at = _bytes_in(self.verdicts)
        return 0

    cdef int _set_times(self, times) except -1:
        self.as_of = times
        return 0

    cdef int _want_evidence(self, size_t mask_bytes) except -1:
        self.reasons, self.times = bytearray(self.count), bytearray(self.count * sizeof(double))
        self.rules, self.agents = bytearray(4 * self.count), bytearray(4 * self.count)
        self.reason_at, self.time_at = _bytes_in(self.reasons), <double*>_bytes_in(self.times)
        self.rule_keys = <uint64_t*>allocate_zeros(self.count, sizeof(uint64_t))
        self.masks, self.mask_bytes = <uint8_t*>allocate_zeros(self.count, mask_bytes), mask_bytes
        if self.rule_keys == NULL or self.masks == NULL:
            raise MemoryError
        return 0

    cdef inline Span span(self, size_t index) noexcept nogil:
        return (<Span*>self.spans.data)[index]

    cdef inline void start(
        self, size_t index, uint8_t verdict, uint8_t reason, double time
    ) noexcept nogil:
        self.verdict_at[index] = verdict
        if self.masks != NULL:
            self.reason_at[index], self.time_at[index], self.rule_keys[index] = reason, time, 0
            memset(self.masks + index * self.mask_bytes, 0, self.mask_bytes)

    cdef inline void settle(self, size_t index, uint8_t verdict, uint8_t reason) noexcept nogil:
        self.start(index, verdict, reason, NAN)

    cdef void settle_unknown(self, size_t index, bint is_held) noexcept nogil:
        """With no scheme, a name such as the "N" of "N/A" is a host only if that site is held."""
        cdef Span span = self.span(index)
        if is_held or cut_scheme(&span) != NO_SCHEME or _is_url(locate(self.span(index))):
            self.settle(index, SITE_UNKNOWN, NO_ANSWER)
        else:
            self.settle(index, URL_INVALID, NO_URL)

    cdef inline bint wants(self, const Program* program) noexcept nogil:
        return program.reason != ADVICE or self.marks

    cdef inline bint note(
        self, size_t index, const Program* program, size_t offset, int32_t outcome
    ) noexcept nogil:
        """Take the outcome of the program at `offset`, and return whether the next is needed.

        The first program to refuse decides, or else the first agent's.
        """
        cdef size_t i
        if rf_unlikely(program.reason == ADVICE):
            if self.verdict_at[index] and not outcome & 1:
                self.verdict_at[index] = URL_UNWILLING
            return self.verdict_at[index] == URL_ALLOWED
        if self.masks == NULL:
            self.verdict_at[index] = outcome & 1
            if rf_unlikely(program.reason == BY_OUTAGE) and self.marks and not outcome & 1:
                self.verdict_at[index] = URL_UNREACHABLE
            return outcome & 1
        if self.verdict_at[index] and outcome > 1 and (program.is_first_agents or not outcome & 1):
            self.reason_at[index] = program.reason
            if program.reason != BY_OUTAGE:
                self.rule_keys[index] = offset << LINE_BITS | outcome >> 1
        if not outcome & 1:
            self.verdict_at[index] = URL_DISALLOWED
            for i in range(self.mask_bytes if program.reason == BY_RULE else 0):
                self.masks[index * self.mask_bytes + i] |= agents_of(program)[i]
        return True

    cdef int number_evidence(self, const Pages* pages, const Buffer* judged) except -1:
        """Give the rules and agents of the URLs just judged their numbers."""
        cdef const uint32_t* indexes = <const uint32_t*>judged.data
        cdef int32_t* rules = <int32_t*>_bytes_in(self.rules)
        cdef int32_t* agents = <int32_t*>_bytes_in(self.agents)
        cdef size_t count = judged.size // sizeof(uint32_t), offset, index, i
        cdef dict programs = {}, numbers = {}
        cdef uint64_t key
        for i in range(count):
            key = self.rule_keys[indexes[i]]
            if key and key not in numbers:
                numbers[key] = 0
                programs.setdefault(key >> LINE_BITS, {})[key & ((1 << LINE_BITS) - 1)] = None
        for offset, by_line in programs.items():
            name_rules(<const Program*>(pages.data + offset), self.mask_bytes, by_line)
            for line, rule in (<dict>by_line).items():
                key = offset << LINE_BITS | <uint64_t>line
                numbers[key] = self.rule_numbers.setdefault(rule, len(self.rule_numbers))
        for i in range(count):
            index = indexes[i]
            if self.rule_keys[index]:
                rules[index] = numbers[self.rule_keys[index]]
            if self.verdict_at[index] == URL_DISALLOWED:
                mask = bytes_of(Span(self.masks + index * self.mask_bytes, self.mask_bytes))
                agents[index] = self.mask_numbers.setdefault(mask, len(self.mask_numbers))
        return 0


def parts_of(
    urls, Question question not None, as_of, bint other_scheme, bint marks, bint is_one_site,
    dict rule_numbers=None, dict mask_numbers=None,
):
    """The URLs as Parts. `as_of` is None, a time, or a buffer of doubles with one for each URL.

    With the two dicts, the parts gather evidence, and number in them each rule and mask of agents.
    """
    cdef size_t done = 0
    cdef Part part
    cdef bint is_each = as_of is not None and not isinstance(as_of, float)
    # No typed memoryview is kept here: Cython 3.3.0 miscounts its references in a generator.
    times = None if as_of is None else memoryview(as_of if is_each else array("d", [as_of]))
    if mask_numbers is not None:
        mask_numbers[bytes(question.mask_bytes)] = 0
    runs, is_mostly_hot = runs_of(urls), [False]
    while True:
        # A small part stays in the processor's cache. A large one gives hot files longer runs.
        part = Part.__new__(Part)
        part._read(runs, 4 * OBJECT_RUN_URLS if is_mostly_hot[0] else OBJECT_RUN_URLS)
        if not part.count:
            break
        part.is_mostly_hot = is_mostly_hot
        part.other_scheme, part.marks, part.is_one_site = other_scheme, marks, is_one_site
        if is_each and done + part.count > <size_t>len(times):
            raise InputError(f"as_of has {len(times):,} times, but there are more URLs")
        part._set_times(times[done:done + part.count] if is_each else times)
        if mask_numbers is not None:
            part.rule_numbers, part.mask_numbers = rule_numbers, mask_numbers
            part._want_evidence(question.mask_bytes)
        done += part.count
        yield part
    if is_each and done != <size_t>len(times):
        raise InputError(f"as_of has {len(times):,} times, but there are {done:,} URLs")
