# Judging URLs of many sites by a book.
#
# Most sites have a few rules and are met a few times, so their URLs are scanned at once, in the
# order given. That time goes in waiting for memory. So a hundred URLs move together, in stages
# that each wait for all of them at once: the slot, the site, and then, for the few that its sieve
# lets through, the file and the patterns that may match.
#
# A file with many URLs, very many rules or a slow scan is "hot". Its URLs are set aside, sorted by
# file, and given to searchers, which bound the worst case and build tables where those pay.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

# Tuned on test_web_shard and test_shuffled_links.
cdef enum:
    STAGE_URLS = 128
    HEAT_SLOTS = 1 << 14
    CACHED_BOOK_BYTES = 1 << 22  # A smaller book is soon in the processor's cache.
    HOT = 128  # URLs of one file. The count is halved after every COOLING_URLS.
    MAX_SCANNED_PATTERNS = 1024
    PASS_URLS = 1 << 15  # Their text stays in the cache until the hot ones are searched.
    COOLING_URLS = 1 << 17
    FUEL_PER_URL = 4000
    MAX_MISSING_HOSTS = 4096  # Then it is time to load them.

cdef struct _Engine:
    Rules rules
    Searcher searcher

cdef Step NO_STEP  # All zeros: it has no file, and rules nothing out.


@cython.internal
@cython.final
@cython.no_gc
cdef class _HotFile:
    """A copy of a packed file, since a book may move, and a searcher for each of its programs."""

    cdef Buffer copy
    cdef Buffer engines  # _Engine
    cdef size_t charged_bytes

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.count()):
            searcher_release(&self.engine(i).searcher)
        buffer_release(&self.engines)
        buffer_release(&self.copy)

    cdef inline size_t count(self) noexcept nogil:
        return self.engines.size // sizeof(_Engine)

    cdef inline _Engine* engine(self, size_t index) noexcept nogil:
        return <_Engine*>self.engines.data + index

    cdef int load(self, const PackedFile* file, bint google, Budget* tables) except -1:
        push_bytes(&self.copy, file, file.size)
        file = <PackedFile*>self.copy.data
        cdef const Program* program = first_program(file)
        cdef _Engine* engine
        # Searchers point at their rules, so the engines must not move.
        cdef size_t count = 0
        while program < end_of_programs(file):
            count, program = count + 1, next_program(program)
        check_memory(buffer_resize(&self.engines, count * sizeof(_Engine) + 1))
        program = first_program(file)
        for _ in range(count):
            engine = <_Engine*>push_zeros(&self.engines, sizeof(_Engine))
            view_rules(program, google, &engine.rules)
            searcher_init(&engine.searcher, &engine.rules, tables)
            program = next_program(program)
        return 0

    cdef size_t size_bytes(self) noexcept:
        """Its memory, less its tables, which their budget counts."""
        cdef size_t size = 256 + self.copy.capacity + self.engines.capacity, i
        for i in range(self.count()):
            searcher_trim(&self.engine(i).searcher)
            size += searcher_bytes(&self.engine(i).searcher)
        return size


cdef uint64_t* _sort_by_high_half(
    uint64_t* items, uint64_t* spare, size_t count, uint64_t highest
) noexcept nogil:
    """A stable radix sort, nine bits at a time. Returns whichever array holds the result."""
    cdef uint32_t[513] starts
    cdef size_t i
    cdef int shift = 32
    while highest:
        memset(starts, 0, sizeof(starts))
        for i in range(count):
            starts[(items[i] >> shift & 511) + 1] += 1
        for i in range(512):
            starts[i + 1] += starts[i]
        for i in range(count):
            spare[starts[items[i] >> shift & 511]] = items[i]
            starts[items[i] >> shift & 511] += 1
        items, spare, shift, highest = spare, items, shift + 9, highest >> 9
    return items


cdef inline const Step* _best_step(
    const Site* site, uint8_t scheme, const double* as_of
) noexcept nogil:
    cdef const Step* step = steps_of(site)
    for _ in range(site.step_count):
        if step.schemes & scheme and (as_of == NULL or step.time <= as_of[0]):
            return step
        step += 1
    return NULL


@cython.final
cdef class SiteJudge:
    """What one thread needs to judge by one book. Its hot files stay within `max_bytes`."""

    cdef readonly Book book
    cdef Pages* pages
    cdef Part part
    cdef bint google
    cdef dict hot_files  # By offset.
    cdef int64_t hot_bytes
    cdef Budget tables
    cdef Buffer judged  # uint32_t: the URLs of this pass.
    cdef Buffer set_aside  # uint64_t: a hot file's offset, then the URL's index.
    cdef Buffer first_missing  # uint32_t: of the missing URLs, each whose origin is new.
    cdef Span last_missing  # The origin of the last of those.
    cdef Buffer scratch
    cdef uint16_t[HEAT_SLOTS] heat  # Files may share a slot.
    cdef size_t urls_since_cooling
    cdef size_t effort

    def __cinit__(self, Book book not None, int64_t max_bytes):
        self.book, self.pages, self.google = book, &book.pages, book.question.google
        self.hot_files, self.tables.limit = {}, max_bytes // 2

    def __dealloc__(self):
        self._release_buffers()

    cdef void _release_buffers(self) noexcept:
        buffer_release(&self.judged)
        buffer_release(&self.set_aside)
        buffer_release(&self.first_missing)
        buffer_release(&self.scratch)

    @property
    def size_bytes(self):
        """The memory that it and its book own."""
        return sizeof(self.heat) + self.hot_bytes + self.tables.used + self.book.size_bytes

    def judge(self, Part part not None):
        """Judge on until the part is done, and return [], or return hosts that the book lacks.

        Call it again once some of those are added. If the book proves damaged, it returns None,
        and the part can go on with another.
        """
        cdef list hosts = []
        self.part = part
        try:
            while hosts == [] and (part.begun < part.count or part.missing.size):
                hosts = self._judge_pass(part)
            return hosts
        finally:
            self.part = None
            self._release_buffers()

    cdef list _judge_pass(self, Part part):
        cdef size_t begun = part.begun
        cdef Buffer missing = part.missing
        cdef int status
        part.missing, self.set_aside.size, self.judged.size = Buffer(NULL, 0, 0), 0, 0
        self.first_missing.size = self.last_missing.length = 0
        try:
            with nogil:
                status = self._scan_on(&missing)
            check_memory(status)
            self._search_hot_files()
            if self.pages.is_damaged:
                part.begun, part.missing, missing = begun, missing, part.missing
                return None
            if part.masks != NULL:
                part.number_evidence(self.pages, &self.judged)
            return self._missing_hosts()
        finally:
            buffer_release(&missing)

    cdef list _missing_hosts(self):
        cdef uint8_t[MAX_KEY_BYTES] room
        cdef const uint32_t* indexes = <uint32_t*>self.first_missing.data
        cdef dict hosts = {}
        cdef Span key
        cdef size_t i
        if self.part.is_one_site and self.part.missing.size:
            return [""]
        for i in range(self.first_missing.size // sizeof(uint32_t)):
            spell_origin(locate(self.part.span(indexes[i])), room, &key)
            cut_scheme(&key)
            hosts[str_of(key)] = None
        return list(hosts)

    cdef int _checkpoint(self, size_t effort) except -1 nogil:
        self.effort += effort
        if rf_unlikely(self.effort > CHECKPOINT_BYTES):
            self.effort = 0
            with gil:
                checkpoint()
        return 0

    cdef int _scan_on(self, const Buffer* missed) except -2 nogil:
        """Try the URLs that were missed, then go on to new ones until too many are missing."""
        cdef size_t count = missed.size // sizeof(uint32_t), done = 0, size, i
        cdef size_t stop = min(self.part.count, self.part.begun + PASS_URLS)
        cdef uint32_t* indexes = <uint32_t*>buffer_room(
            &self.judged, missed.size + (stop - self.part.begun) * sizeof(uint32_t)
        )
        if indexes == NULL:
            return NO_MEMORY
        if count:
            memcpy(indexes, missed.data, missed.size)
        while not self.pages.is_damaged:
            if done == count and self.first_missing.size < MAX_MISSING_HOSTS * sizeof(uint32_t):
                size = min(stop - self.part.begun, <size_t>(8 * STAGE_URLS))
                for i in range(size):
                    indexes[count + i] = self.part.begun + i
                count += size
                self.part.begun += size
            if done == count:
                break
            size = min(count - done, <size_t>STAGE_URLS)
            for i in range(done + size, min(done + 2 * size, count)):
                rf_prefetch(self.part.span(indexes[i]).text)
            if self._scan_stage(indexes + done, size) < 0:
                return NO_MEMORY
            done += size
        self.judged.size = count * sizeof(uint32_t)
        return 0

    cdef int _scan_stage(self, const uint32_t* indexes, size_t count) except -2 nogil:
        cdef Url[STAGE_URLS] urls
        cdef (const Step*)[STAGE_URLS] steps
        cdef uint32_t[STAGE_URLS] files
        cdef uint8_t[STAGE_URLS] left, cold
        cdef size_t cold_count = 0, hot_count = 0, size = 0, at, i
        cdef bint is_hot
        cdef uint64_t* hot = <uint64_t*>buffer_room(&self.set_aside, count * sizeof(uint64_t))
        if hot == NULL or buffer_room(&self.part.missing, count * sizeof(uint32_t)) == NULL:
            return NO_MEMORY
        for i in range(count):
            urls[i] = locate_on_any_site(self.part.span(indexes[i]))
            size += 16 + (urls[i].end - urls[i].text)
        if self.part.is_one_site:
            self._find_one_step(indexes, urls, count, steps)
        else:
            self._find_steps(indexes, urls, count, steps)
        for i in range(self._sieve(indexes, urls, count, steps, left)):
            at = left[i]  # With no branch, since hot and cold come in any order.
            files[at] = steps[at].file
            is_hot = self._heat_of(files[at])[0] >= HOT
            hot[hot_count], cold[cold_count] = <uint64_t>files[at] << 32 | indexes[at], at
            hot_count += is_hot
            cold_count += not is_hot
        self.set_aside.size += hot_count * sizeof(uint64_t)
        if cold_count and self.pages.layout.size > CACHED_BOOK_BYTES:
            self._touch_patterns(urls, files, cold, cold_count)
        for i in range(cold_count):
            if self._scan(indexes[cold[i]], urls[cold[i]], files[cold[i]]) < 0:
                return NO_MEMORY
        self.urls_since_cooling += count
        if self.urls_since_cooling >= COOLING_URLS:
            self.urls_since_cooling = 0
            for i in range(HEAT_SLOTS):
                self.heat[i] //= 2
        return self._checkpoint(FALLBACK_SLOWNESS * size)

    cdef inline uint16_t* _heat_of(self, uint32_t file) noexcept nogil:
        return &self.heat[<uint32_t>(file * 0x9E3779B1U) >> 18]

    cdef inline int _find_steps(
        self, const uint32_t* indexes, const Url* urls, size_t count, const Step** steps
    ) except -1 nogil:
        """Give each URL the answer that governs it, or NO_STEP if it is settled."""
        cdef Span[STAGE_URLS] hosts
        cdef uint32_t[STAGE_URLS] tags
        cdef uint8_t[STAGE_URLS] schemes
        cdef size_t[STAGE_URLS] places, offsets
        cdef Pages* pages = self.pages
        cdef const Site* site
        cdef const Site* respelt
        cdef size_t i
        for i in range(count):
            hosts[i] = Span(urls[i].text, urls[i].path - urls[i].text)
            schemes[i] = cut_scheme(&hosts[i])
            tags[i] = host_tag(pages, hosts[i])
            places[i] = tags[i] & pages.layout.slot_mask
        if pages.layout.size > CACHED_BOOK_BYTES:
            for i in range(count):
                rf_touch(pages.slots + places[i])
            for i in range(count):
                places[i] = guess_place(pages, tags[i])
                offsets[i] = offset_of(pages.slots[places[i]])
            touch_all(pages, offsets, count, 0)
            touch_all(pages, offsets, count, 63)
        for i in range(count):
            # Keys have one spelling, so a host that equals one needs no other look.
            site = site_at(pages, places[i], hosts[i])
            if rf_unlikely(site == NULL):
                site = find_site(pages, hosts[i], tags[i])
            if rf_unlikely(site == NULL or site.has_port):
                self._respell(indexes[i], urls[i], &schemes[i], &respelt)
                site = respelt
            steps[i] = &NO_STEP
            if site != NULL:
                steps[i] = self._choose_step(indexes[i], site, schemes[i])
        return 0

    cdef inline size_t _sieve(
        self, const uint32_t* indexes, const Url* urls, size_t count, const Step** steps,
        uint8_t* left,
    ) noexcept nogil:
        """Settle what the steps' sieves can, list the URLs that are left, and return how many."""
        cdef uint8_t[STAGE_URLS] is_clear, doubtful
        cdef uint8_t names_rules = self.part.masks != NULL
        cdef uint8_t kept_bits = 0xFF if self.part.marks else 3
        cdef uint8_t* verdicts = self.part.verdict_at
        cdef size_t doubtful_count = 0, left_count = 0, i
        for i in range(count):
            is_clear[i] = is_ruled_out_by_fold(steps[i].sieve, urls[i]) & ~(
                steps[i].has_rule_for_all & names_rules
            )
            doubtful[doubtful_count] = i
            doubtful_count += is_clear[i] & (steps[i].needles.count > 0)
        for i in range(doubtful_count):
            is_clear[doubtful[i]] = not may_hold_needle(
                &steps[doubtful[i]].needles, urls[doubtful[i]]
            )
        for i in range(count):
            verdicts[indexes[i]] = rf_if_below(
                0, is_clear[i], steps[i].verdict & kept_bits, verdicts[indexes[i]]
            )
            left[left_count] = i
            left_count += (steps[i].file != 0) & ~is_clear[i]
        return left_count

    cdef inline void _touch_patterns(
        self, const Url* urls, const uint32_t* files, const uint8_t* cold, size_t count
    ) noexcept nogil:
        cdef size_t[STAGE_URLS] offsets, floating
        cdef Url url
        cdef size_t i
        for i in range(count):
            offsets[i] = offset_of(files[cold[i]])
        touch_all(self.pages, offsets, count, 0)
        touch_all(self.pages, offsets, count, 63)
        for i in range(count):
            url = urls[cold[i]]
            floating[i] = guess_patterns(self.pages, offsets[i], FLOATING)
            if url.end - url.path > 1:
                offsets[i] = guess_patterns(self.pages, offsets[i], url.path[1] % BUCKETS)
        touch_all(self.pages, offsets, count, 0)
        touch_all(self.pages, floating, count, 0)

    cdef void _find_one_step(
        self, const uint32_t* indexes, const Url* urls, size_t count, const Step** steps
    ) noexcept nogil:
        """As `_find_steps`, where every URL goes by the empty host."""
        cdef Span host = Span(self.pages.data, 0)
        cdef const Site* site = find_site(self.pages, host, host_tag(self.pages, host))
        cdef size_t i
        for i in range(count):
            steps[i] = &NO_STEP
            if site == NULL:
                self._note_missing(indexes[i])
            elif urls[i].text == NULL:
                self.part.settle(indexes[i], URL_INVALID, NO_URL)
            else:
                steps[i] = self._choose_step(indexes[i], site, NO_SCHEME)

    cdef int _respell(
        self, uint32_t index, Url url, uint8_t* scheme, const Site** site
    ) except -1 nogil:
        """Find the site of a URL that is not spelt as its key; or NULL, with the URL seen to."""
        cdef uint8_t[MAX_KEY_BYTES] room
        cdef Span key, origin = Span(url.text, url.path - url.text)
        site[0] = NULL
        if self.last_missing.length and same_bytes(origin, self.last_missing):
            self._note_missing(index)
            return 0
        if not spell_origin(url, room, &key):
            self.part.settle(index, URL_INVALID, NO_URL)
            return 0
        scheme[0] = cut_scheme(&key)
        site[0] = find_site(self.pages, key, host_tag(self.pages, key))
        if site[0] == NULL and self.pages.sums != NULL:  # A mapped book has every site.
            self.part.settle_unknown(index, False)
        elif site[0] == NULL:
            self._note_missing(index)
            self.last_missing = origin
            push_bytes(&self.first_missing, &index, sizeof(uint32_t))
        return 0

    cdef inline void _note_missing(self, uint32_t index) noexcept nogil:
        """The stage has made room for it."""
        self.part.settle(index, SITE_UNKNOWN, NO_ANSWER)
        (<uint32_t*>buffer_push(&self.part.missing, sizeof(uint32_t)))[0] = index

    cdef inline const Step* _choose_step(
        self, uint32_t index, const Site* site, uint8_t scheme
    ) noexcept nogil:
        """Start the URL's result from the answer that governs it, and return that answer."""
        cdef const double* as_of = NULL
        if self.part.as_of is not None:
            as_of = &self.part.as_of[index if self.part.as_of.shape[0] > 1 else 0]
        cdef const Step* step = _best_step(site, scheme, as_of)
        if rf_unlikely(step == NULL):
            if self.part.other_scheme:
                step = _best_step(site, scheme ^ (HTTP | HTTPS), as_of)
            if step == NULL or step.reason == BY_OUTAGE:
                self.part.settle_unknown(index, site.step_count > 0)
                return &NO_STEP
        self.part.start(index, URL_ALLOWED, step.reason, step.time)
        return step

    cdef inline int _scan(self, uint32_t index, Url url, uint32_t units) noexcept nogil:
        """Judge a URL by a file's programs, or set it aside."""
        cdef const PackedFile* file = find_file(self.pages, units)
        if file == NULL:
            return 0
        cdef uint16_t* heat = self._heat_of(units)
        cdef const Program* program = first_program(file)
        cdef int64_t fuel = FUEL_PER_URL
        cdef int32_t outcome = OUT_OF_FUEL
        cdef Rules rules
        if file.pattern_count <= MAX_SCANNED_PATTERNS:
            heat[0] += 1
            outcome = 1
            while program < end_of_programs(file) and self.part.wants(program):
                view_rules(program, self.google, &rules)
                outcome = scan_rules(&rules, url, &self.scratch, &fuel)
                if outcome < 0 or not self.part.note(
                    index, program, <const uint8_t*>program - self.pages.data, outcome
                ):
                    break
                program = next_program(program)
        if outcome == OUT_OF_FUEL:
            if fuel < 0:
                heat[0] = HOT
            (<uint64_t*>buffer_push(&self.set_aside, 8))[0] = <uint64_t>units << 32 | index
        return NO_MEMORY if outcome == NO_MEMORY else 0

    cdef int _search_hot_files(self) except -1:
        cdef size_t count = self.set_aside.size // sizeof(uint64_t), start = 0, stop
        self.part.is_mostly_hot[0] = 2 * count > self.judged.size // sizeof(uint32_t)
        if not count or self.pages.is_damaged:
            return 0
        cdef uint64_t* spare = <uint64_t*>buffer_room(&self.set_aside, self.set_aside.size)
        if spare == NULL:
            raise MemoryError
        cdef uint64_t* items = <uint64_t*>self.set_aside.data
        cdef uint32_t units
        cdef _HotFile hot
        cdef int status
        with nogil:
            items = _sort_by_high_half(items, spare, count, self.pages.layout.size // UNIT_BYTES)
        while start < count:
            units, stop = items[start] >> 32, start + 1
            while stop < count and items[stop] >> 32 == units:
                stop += 1
            if find_file(self.pages, units) == NULL:
                break
            hot = self._hot_file(units)
            self._heat_of(units)[0] = min(self._heat_of(units)[0] + stop - start, 8 * HOT)
            with nogil:
                status = self._search(hot, items + start, stop - start)
            check_memory(status)
            self.hot_bytes += hot.size_bytes() - hot.charged_bytes
            hot.charged_bytes = hot.size_bytes()
            start = stop
        return 0

    cdef _HotFile _hot_file(self, uint32_t units):
        cdef _HotFile hot = self.hot_files.get(units)
        if hot is None:
            # When room runs short, the files that have been hot the longest make way.
            while self.hot_files and self.hot_bytes + self.tables.used > self.tables.limit:
                hot = self.hot_files.pop(next(iter(self.hot_files)))
                self.hot_bytes -= hot.charged_bytes
                hot = None
            hot = _HotFile.__new__(_HotFile)
            hot.load(find_file(self.pages, units), self.google, &self.tables)
            self.hot_files[units] = hot
        return hot

    cdef int _search(self, _HotFile hot, const uint64_t* items, size_t count) except -2 nogil:
        """Put one file's URLs to each of its programs in turn, for as long as that is needed."""
        cdef Span[BLOCK] spans
        cdef Url[BLOCK] urls
        cdef uint32_t[BLOCK] indexes
        cdef int32_t[BLOCK] outcomes
        cdef const Program* program
        cdef Searcher* searcher
        cdef size_t offset = offset_of(items[0] >> 32) - <size_t>hot.copy.data
        cdef size_t start = 0, size, kept, effort, turn, i
        # After a large part, more are likely to follow with the same sites.
        cdef size_t expected = count * (32 if self.part.count >= PASS_URLS else 1)
        for turn in range(hot.count()):
            searcher_expect(&hot.engine(turn).searcher, expected)
        while start < count:
            size, effort = min(count - start, <size_t>BLOCK), 0
            for i in range(size):
                indexes[i] = <uint32_t>items[start + i]
                spans[i] = self.part.span(indexes[i])
            for i in range(size):
                if spans[i].length:
                    rf_touch(spans[i].text)
                    rf_touch(spans[i].text + spans[i].length - 1)
            locate_all(spans, size, urls)
            for i in range(size):
                effort += 16 + (urls[i].end - urls[i].path)
            start += size
            program = first_program(<PackedFile*>hot.copy.data)
            for turn in range(hot.count()):
                if not self.part.wants(program):
                    break
                searcher, kept = &hot.engine(turn).searcher, 0
                if search_many(searcher, urls, size, self.part.masks == NULL, outcomes) < 0:
                    return NO_MEMORY
                for i in range(size):
                    urls[kept], indexes[kept] = urls[i], indexes[i]
                    kept += self.part.note(
                        indexes[i], program, offset + <size_t>program, outcomes[i]
                    )
                size, program = kept, next_program(program)
                self._checkpoint(effort * (1 if searcher.wildcards == NULL else FALLBACK_SLOWNESS))
        return 0
