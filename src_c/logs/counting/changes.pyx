# How each of a site's dated files differs from the one before it.
#
# If a file disallows a path, so does the one before, unless the path matches a Disallow that was
# added or an Allow that was removed. Those are the *changes*. So a request is compared with a day's
# changes, which are few, and is tried only against a file whose change it matches. A change may
# match more paths than its rule does: that costs a try, and never alters a verdict.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    LOG_MAX_CHANGES = 1 << 16
    LOG_MAX_FILE_CHANGES = 16  # With more, it is quicker to try the file.
    LOG_CHANGE_BYTES = 64


# The changes of a rule set form a chain, the latest first. Each file adds at least one.
cdef struct LogChange:
    uint64_t start, mask  # A path that matches has these first bytes.
    int64_t next  # Its index, or -1 until it is needed.
    const ResponseEntry* entry  # Of the file that made the change.
    size_t length
    uint8_t[LOG_CHANGE_BYTES] pattern


cdef inline uint64_t log_rule_key(Span pattern, uint64_t rank) noexcept nogil:
    return hash_pair(hash_bytes(pattern) if pattern.length else 0, rank >> 32)


@cython.internal
@cython.final
cdef class LogChanges:
    """Valid for as long as the matcher's rule sets are."""

    cdef RuleMatcher matcher
    cdef const ResponseEntry* oldest  # In the matcher's index, after the later ones.
    cdef Buffer changes  # LogChange
    cdef HashTable firsts  # LogMapEntry: the first change, by file and rule set
    cdef HashTable rules  # LogMapEntry, with no value: those of one section
    cdef Buffer scratch

    def __cinit__(self, RuleMatcher matcher not None):
        self.matcher = matcher

    def __dealloc__(self):
        buffer_release(&self.changes)
        buffer_release(&self.scratch)
        release(self.firsts.slots)
        release(self.rules.slots)

    cdef inline size_t count(self) noexcept nogil:
        return self.changes.size // sizeof(LogChange)

    cdef inline LogChange* at(self, size_t index) noexcept nogil:
        return <LogChange*>self.changes.data + index

    cdef double earlier_time(
        self, const ResponseEntry* entry, uint32_t rule_set, Url url, double oldest_copy
    ) except? -2 nogil:
        """As `log_earlier_time`, for a URL that a set of `entry`'s disallows.

        Files that are sure to disallow it too are passed over.
        """
        cdef const LogChange* change
        cdef int64_t fuel = FUEL_PER_URL, following
        cdef Span path
        if self.count() > LOG_MAX_CHANGES:
            self.changes.size = 0
            table_clear(&self.firsts)
        check_memory(normal_path(url, self.matcher.view.google, &self.scratch, &path))
        url = Url(path.text, path.text, log_end(path))
        cdef uint64_t word = first_word(path, path.text)
        cdef int64_t index = self.first(entry, rule_set)
        while True:
            change = self.at(index)
            entry, following = change.entry, change.next
            if entry == self.oldest or entry.time <= oldest_copy:
                return INFINITY
            if rf_unlikely(word & change.mask == change.start) and (
                pattern_matches(change.pattern, Span(&change.pattern[0], change.length), url, &fuel)
                or fuel < 0
            ):
                return (entry + 1).time if (entry + 1).time >= 0 else -1
            if rf_unlikely(following < 0):
                following = self.first(entry + 1, rule_set)
                self.at(index).next = following
            index = following

    cdef inline int64_t first(self, const ResponseEntry* entry, uint32_t rule_set) except -1 nogil:
        cdef uint64_t key = pair_key(rule_set, self.oldest - entry)
        cdef const LogMapEntry* known = <LogMapEntry*>table_get(&self.firsts, key)
        if rf_unlikely(known == NULL):
            known = log_map_try_put(&self.firsts, key, self.compare(entry, rule_set))
            check_memory(NO_MEMORY if known == NULL else 0)
        return known.value

    cdef int64_t compare(self, const ResponseEntry* entry, uint32_t rule_set) except -1 nogil:
        """Add a file's changes, and return the index of the first."""
        cdef const RuleSet* sections = self.matcher.planner.rule_set(rule_set)
        cdef bint has_same_groups = entry < self.oldest and entry.directory == (entry + 1).directory
        cdef size_t i, first = self.count()
        cdef const Section* later
        cdef const Section* earlier
        cdef uint32_t number
        for i in range(sections.section_count if has_same_groups else 0):
            number = self.matcher.planner.sections_of(sections)[i]
            later = find_section(self.matcher.view, entry.file, number)
            earlier = find_section(self.matcher.view, (entry + 1).file, number)
            if later.program != earlier.program:
                self.add_lacking(entry, later, earlier, False)
                self.add_lacking(entry, earlier, later, True)
        if not has_same_groups or self.count() - first > LOG_MAX_FILE_CHANGES:
            self.changes.size = first * sizeof(LogChange)
            self.add(entry, Span(b"/", 1))
        elif self.count() == first:
            self.add(entry, Span(b"#", 1))  # No path matches it.
        self.at(self.count() - 1).next = -1
        return first

    cdef int add_lacking(
        self, const ResponseEntry* entry, const Section* section, const Section* other, bint allow
    ) except -1 nogil:
        """Add those of a section's Allow rules, or of its Disallow rules, that the other lacks."""
        cdef ProgramReader reader = read_program(self.matcher.view, other)
        cdef uint64_t rank
        cdef Span pattern
        table_clear(&self.rules)
        try:
            while next_pattern(&reader, &rank, &pattern):
                if allows(rank) == allow:
                    if not log_map_try_put(&self.rules, log_rule_key(pattern, rank), 0):
                        check_memory(NO_MEMORY)
            buffer_release(&reader.text)
            reader = read_program(self.matcher.view, section)
            while next_pattern(&reader, &rank, &pattern):
                if allows(rank) == allow:
                    if not table_get(&self.rules, log_rule_key(pattern, rank)):
                        self.add(entry, pattern)
        finally:
            buffer_release(&reader.text)
        return 0

    cdef int add(self, const ResponseEntry* entry, Span pattern) except -1 nogil:
        cdef LogChange* change = <LogChange*>push_zeros(&self.changes, sizeof(LogChange))
        cdef size_t i
        change.entry, change.next = entry, self.count()
        for i in range(min(pattern.length, <size_t>LOG_CHANGE_BYTES)):
            change.pattern[i] = pattern.text[i]
            if pattern.text[i] != c"*":  # A pattern must not end in one.
                change.length = i + 1
        for i in range(min(change.length, <size_t>8)):
            if change.pattern[i] in b"*$":
                break
            change.mask |= <uint64_t>0xFF << 8 * i
        change.start = rf_load8(change.pattern) & change.mask
        return 0
