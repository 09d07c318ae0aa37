# The state that one thread needs to find hosts in an index and match their URLs. Bulk calls
# (`evaluate.pyx`) and the log engine both use it.
#
# Cache misses would dominate its time, so each step of a URL's lookup prefetches what the next step
# reads, a few URLs later. The prefetches are spread among other work: the Arm core that it was
# tuned on drops all but about eight of a burst that misses the TLB.
#
# An index may lack a host's latest answers: a growing one has not loaded them, or a mapped one is
# older than they are. Such a host is "missing", and its URLs are left for an index that has it.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from enum import Enum

# Tuned on test_web_shard.
cdef enum:
    STAGE_URLS = 128
    HOST_LAG = 8  # URLs between a prefetch and its use.
    RULES_LAG = 3
    CACHED_INDEX_BYTES = 1 << 22  # A smaller index is soon in the processor's cache.

cdef struct _ChangedHost:
    uint64_t key
    uint64_t is_changed  # If it is 0, only the host's twin was written to.


class Completion(Enum):
    """Why a searcher stopped. Unless the work is DONE, another searcher may continue it."""

    DONE = 0
    HOSTS_MISSING = 1
    INDEX_DAMAGED = 2


@cython.final
cdef class IndexSearcher:
    """One owner at a time. Its caches stay within about `max_bytes`."""

    cdef readonly HostIndex index
    cdef IndexView* view
    cdef QueryPlanner planner
    cdef RuleMatcher matcher
    cdef size_t max_metadata_bytes
    cdef uint64_t generation  # Changes when the numbers of plans and hot sets are forgotten.
    cdef HashTable changed  # _ChangedHost, by tag. Another host with that tag is missing too.
    cdef Buffer missing  # The hosts that a growing index lacked, each after a line feed.
    cdef size_t missing_count
    cdef size_t last_missing_at

    def __cinit__(self, HostIndex index not None, int64_t max_bytes):
        self.index, self.view, self.planner = index, &index.view, QueryPlanner.__new__(QueryPlanner)
        self.planner.view, self.max_metadata_bytes = self.view, max_bytes // 8
        self.matcher = RuleMatcher(index, self.planner, max_bytes // 2)

    def __dealloc__(self):
        release(self.changed.slots)
        buffer_release(&self.missing)

    @property
    def size_bytes(self):
        """The memory that it owns, with its index if that is a growing one."""
        return self.owned_bytes()

    cdef size_t owned_bytes(self) noexcept:
        return (
            self.planner.size_bytes() + self.matcher.size_bytes() + table_bytes(&self.changed)
            + (0 if self.index.is_complete else self.index.size_bytes())
        )

    def mark_changed(self, bytes hosts not None):
        """Mark these hosts, one to a line, as written to since the index read them."""
        cdef const uint8_t* at = span_of(hosts).text
        cdef const uint8_t* end = at + len(hosts)
        cdef Span[BLOCK] lines
        cdef uint8_t[WWW_BYTES + MAX_HOST_BYTES] room
        cdef Py_ssize_t i
        while at < end:
            for i in range(split_lines(&at, end, lines, BLOCK)):
                if not self.index.is_complete:
                    self.index.remove(lines[i])
                    continue
                self._changed_slot(lines[i]).is_changed = True
                if has_twins(lines[i]):
                    self._changed_slot(www_twin(lines[i], room))

    cdef _ChangedHost* _changed_slot(self, Span host) except NULL:
        cdef uint64_t key = pair_key(0, host_tag(self.view, host))
        cdef _ChangedHost* slot = <_ChangedHost*>table_claim(
            &self.changed, key, sizeof(_ChangedHost)
        )
        if slot == NULL:
            raise MemoryError
        return slot

    def missing_hosts(self):
        """The hosts to add to a growing index, after some work gave HOSTS_MISSING."""
        lines = str_of(Span(self.missing.data, self.missing.size)).split("\n")
        return list(dict.fromkeys(lines[1:]))

    cdef void start_work(self) noexcept:
        self.missing.size = self.missing_count = 0
        self.matcher.empty_queue()

    cdef void trim(self) noexcept:
        """Drop the plans and hot sets if they have grown too large. None may be in use."""
        if self.planner.size_bytes() + self.matcher.metadata_bytes() > self.max_metadata_bytes:
            self.matcher.clear()
            self.planner.clear()
            self.generation += 1

    cdef inline bint _has_changed(self, uint32_t tag) noexcept nogil:
        cdef const _ChangedHost* slot = <_ChangedHost*>table_get(&self.changed, pair_key(0, tag))
        return slot != NULL and slot.is_changed

    cdef const SiteRecord* find(self, Span host) noexcept nogil:
        """NULL if the host is unknown or missing, which `note_if_missing` tells apart."""
        cdef uint32_t tag = host_tag(self.view, host)
        cdef size_t place
        if self._has_changed(tag):
            return NULL
        return find_site(self.view, host, tag, &place)

    cdef inline void find_all(
        self, const Span* hosts, size_t count, const SiteRecord** sites, uint8_t* twin_flags=NULL
    ) noexcept nogil:
        """`find` for up to STAGE_URLS hosts. A found one's flag is 0 if its twin is unknown."""
        cdef uint32_t[STAGE_URLS] tags, misses
        cdef size_t[STAGE_URLS] places
        cdef const _ChangedHost* changed
        cdef IndexView* view = self.view
        cdef size_t mask = view.layout.slot_mask, missed = 0, i, at
        if view.layout.size <= CACHED_INDEX_BYTES and view.checksums == NULL:
            for i in range(count):
                tags[i] = host_tag(view, hosts[i])
            for i in range(count):
                places[i] = tags[i] & mask
                sites[i] = site_at(view, places[i], hosts[i], True)
                if rf_unlikely(sites[i] == NULL):
                    misses[missed] = i
                    missed += 1
        else:
            for i in range(count + 2 * HOST_LAG):
                if i < count:
                    tags[i] = host_tag(view, hosts[i])
                    rf_prefetch(view.slots + (tags[i] & mask))
                    rf_prefetch(view.slots + ((tags[i] + GUESSED_SLOTS - 1) & mask))
                if (at := i - HOST_LAG) < count:
                    places[at] = guess_place(view, tags[at])
                    prefetch_bytes(view, site_offset(view.slots[places[at]]), 63)
                if (at := i - 2 * HOST_LAG) < count:
                    sites[at] = site_at(view, places[at], hosts[at], False)
                    misses[missed] = at
                    missed += sites[at] == NULL
        for i in range(missed):
            at = misses[i]
            sites[at] = find_site(view, hosts[at], tags[at], &places[at])
        for i in range(count if twin_flags else 0):
            twin_flags[i] = (view.slots[places[i]] & TWIN_HELD) | (not self.index.is_complete)
        for i in range(count if self.changed.count else 0):
            changed = <_ChangedHost*>table_get(&self.changed, pair_key(0, tags[i]))
            if changed and changed.is_changed:
                sites[i] = NULL
            elif changed and twin_flags:
                twin_flags[i] = True

    cdef bint note_if_missing(self, Span host) except -1 nogil:
        """Whether a host that was not found is missing, not unknown. A growing index lists it."""
        cdef size_t at = self.last_missing_at
        if self.index.is_complete:
            return self._has_changed(host_tag(self.view, host))
        if not (
            self.missing.size
            and same_bytes(host, Span(self.missing.data + at, self.missing.size - at))
        ):
            push_bytes(&self.missing, <const char*>"\n", 1)
            self.last_missing_at, self.missing_count = self.missing.size, self.missing_count + 1
            push_bytes(&self.missing, host.text, host.length)
        return True

    cdef inline void prefetch_rules(
        self, const uint32_t* files, const uint32_t* sections, const uint8_t* buckets, size_t count,
        size_t next,
    ) noexcept nogil:
        """Call this before scanning each of `count` URLs in turn.

        For later ones, it prefetches the section, then its program, then the patterns to be read.
        """
        cdef const IndexView* view = self.view
        cdef const Program* program
        cdef size_t offset, step, i
        if count == 1 or view.layout.size < GUESSED_BYTES:
            return
        for step in range(next + 3 * RULES_LAG if next else 0, next + 3 * RULES_LAG + 1):
            if step < count:
                prefetch_bytes(view, section_offset(files[step], sections[step]), 63)
            if (i := step - RULES_LAG) < count:
                prefetch_bytes(view, guess_program(view, files[i], sections[i]), CACHE_LINE_BYTES)
            if (i := step - 2 * RULES_LAG) < count:
                offset = guess_program(view, files[i], sections[i])
                program = <const Program*>(view.data + offset)
                offset += bucket_range(program, program.buckets, buckets[i]).start
                prefetch_bytes(view, offset, 48)
