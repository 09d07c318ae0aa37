# Choosing the engine, and owning all the state that a search changes.
#
# A searcher scans until it has spent what building a DFA would cost. It is then "hot": it builds
# the trie, and lets a lazy DFA grow. A path that the DFA has no room for goes to the fallback. Once
# the fallback has cost many times what the DFA did, the DFA is reset, in case the paths have
# changed. All three engines give the same results. An OF_LINES DFA that fills up is replaced at
# once by an OF_RANKS one.
#
# If plain prefixes fill the DFA, or are so many that they would, they move from the trie to
# `prefixes`. A path then gets the higher-ranked of the two results.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

# Costs in the scan's unit of fuel; tuned on test_broad_crawl and test_batch_size.
cdef enum:
    FIXED_BUILD_COST = 25000
    BUILD_COST_PER_PATTERN = 300
    SCAN_COST_PER_URL = 16
    PREFILTER_COST_PER_URL = 2
    FALLBACK_BYTES_PER_STATE = 1024  # Fallback bytes that cost as much as rebuilding one state.
    MAX_LINE_STATES = 1 << 11  # In a DFA of lines; tuned on test_six_files.
    KEPT_SCRATCH_BYTES = 1 << 16

# Thresholds for moving plain prefixes to `prefixes`; tuned on test_largest_files.
cdef enum:
    MANY_PLAIN_PATTERNS = 8192  # With this many, they move before any DFA is built.
    MANY_PLAIN_BYTES = 1 << 15  # With this many bytes, they move when a DFA is full.
    STATES_BEFORE_PREFIXES = 1 << 15  # With that many bytes, a DFA is full at this size.

cdef enum Engine:
    ANY_ENGINE
    ONLY_SCAN  # This and the values below are for tests.
    SKIP_SCAN
    WITH_RANKS
    ONLY_FALLBACK
    WITH_PREFIXES

# One owner at a time. It borrows `rules` and `budget`, and owns the rest.
cdef struct Searcher:
    const Rules* rules
    DfaBudget* budget
    Trie* trie  # NULL while cold.
    (LazyDfa*)[2] dfas  # For deciding lines, and for verdicts alone.
    Wildcards* wildcards
    Prefixes* prefixes  # NULL if the trie has every pattern.
    Buffer scratch
    int64_t fuel
    int64_t fallback_bytes
    Prefilter prefilter
    Engine engine
    bint needs_ranks
    bint has_many_plain_bytes  # The trie holds MANY_PLAIN_BYTES of prefixes.
    bint budget_changed  # A DFA was made, or hit the budget. The owner may clear this.


cdef void searcher_init(
    Searcher* searcher, const Rules* rules, DfaBudget* budget, Engine engine=ANY_ENGINE
) noexcept nogil:
    memset(searcher, 0, sizeof(Searcher))
    searcher.rules = rules
    searcher.budget = budget
    searcher.engine, searcher.needs_ranks = engine, engine == WITH_RANKS
    if engine <= ONLY_SCAN:
        prefilter_start(&searcher.prefilter)
        prefilter_add(&searcher.prefilter, rules)
    if engine == ANY_ENGINE:
        searcher.fuel = (
            FIXED_BUILD_COST + BUILD_COST_PER_PATTERN * pattern_count(rules) + rules.text_bytes
        )
    else:
        searcher.fuel = <int64_t>1 << 62 if engine == ONLY_SCAN else -1


cdef bint searcher_drop_dfas(Searcher* searcher) noexcept nogil:
    """Free the searcher's DFAs, refunding its budget, and return whether it had any."""
    cdef bint had_dfa = searcher.dfas[0] != NULL or searcher.dfas[1] != NULL
    dfa_free(searcher.dfas[0])
    dfa_free(searcher.dfas[1])
    searcher.dfas[0] = searcher.dfas[1] = NULL
    searcher.fallback_bytes = 0
    return had_dfa


cdef void searcher_release(Searcher* searcher) noexcept nogil:
    searcher_drop_dfas(searcher)
    wildcards_free(searcher.wildcards)
    trie_free(searcher.trie)
    prefixes_free(searcher.prefixes)
    buffer_release(&searcher.scratch)


cdef inline size_t searcher_bytes(const Searcher* searcher) noexcept nogil:
    """The memory that it owns, apart from its DFAs, which the budget counts."""
    return (
        trie_bytes(searcher.trie) + prefixes_bytes(searcher.prefixes) + searcher.scratch.capacity
        + (0 if searcher.wildcards == NULL else searcher.wildcards.size_bytes)
    )


cdef inline bint searcher_is_over_budget(const Searcher* searcher) noexcept nogil:
    return (
        (searcher.dfas[0] != NULL and searcher.dfas[0].over_budget)
        or (searcher.dfas[1] != NULL and searcher.dfas[1].over_budget)
    )


cdef Trie* _new_trie(const Rules* rules, bint without_prefixes) noexcept nogil:
    cdef Trie* trie = trie_build(rules, without_prefixes)
    if trie != NULL:
        share_suffixes(trie)
    return trie


cdef int _split_off_prefixes(Searcher* searcher) noexcept nogil:
    """Replace the trie, and all that was built from it. On NO_MEMORY nothing has changed."""
    cdef Prefixes* prefixes = prefixes_build(searcher.rules)
    cdef Trie* trie = _new_trie(searcher.rules, True)
    if prefixes == NULL or trie == NULL:
        prefixes_free(prefixes)
        trie_free(trie)
        return NO_MEMORY
    searcher_drop_dfas(searcher)
    wildcards_free(searcher.wildcards)
    trie_free(searcher.trie)
    searcher.trie, searcher.prefixes, searcher.wildcards = trie, prefixes, NULL
    searcher.has_many_plain_bytes = False
    return 0


cdef int _build(Searcher* searcher) noexcept nogil:
    cdef const Rules* rules = searcher.rules
    cdef size_t plain_count = 0, plain_bytes = 0, i
    cdef Span text
    for i in range(pattern_count(rules)):
        text = pattern_text(rules, pattern_at(rules, i))
        if is_prefix(text):
            plain_count += 1
            plain_bytes += text.length
    if searcher.engine == ANY_ENGINE:
        searcher.has_many_plain_bytes = plain_bytes >= MANY_PLAIN_BYTES
    if searcher.engine == WITH_PREFIXES or (
        searcher.has_many_plain_bytes and plain_count >= MANY_PLAIN_PATTERNS
    ):
        return _split_off_prefixes(searcher)
    searcher.trie = _new_trie(rules, False)
    return NO_MEMORY if searcher.trie == NULL else 0


cdef LazyDfa* _make_dfa(Searcher* searcher, bint verdict_only) noexcept nogil:
    if searcher.trie == NULL and _build(searcher) < 0:
        return NULL
    cdef DfaKind kind = OF_VERDICTS if verdict_only else OF_LINES
    if kind == OF_LINES and (searcher.needs_ranks or searcher.has_many_plain_bytes):
        kind = OF_RANKS
    cdef LazyDfa* dfa = dfa_new(searcher.trie, searcher.rules.google, kind, searcher.budget)
    if dfa != NULL and kind == OF_LINES:
        dfa.max_states = MAX_LINE_STATES
    if dfa != NULL and searcher.engine == ONLY_FALLBACK:
        dfa.start = NO_ROOM
    if dfa != NULL and searcher.has_many_plain_bytes:
        dfa.max_states = STATES_BEFORE_PREFIXES
    searcher.dfas[verdict_only] = dfa
    searcher.budget_changed = True
    return dfa


cdef inline LazyDfa* _dfa_of(Searcher* searcher, bint verdict_only) noexcept nogil:
    cdef LazyDfa* dfa = searcher.dfas[verdict_only]
    return dfa if dfa != NULL else _make_dfa(searcher, verdict_only)


cdef inline int ready_fallback(Searcher* searcher, Url url, Span* path) noexcept nogil:
    if searcher.wildcards == NULL:
        searcher.wildcards = wildcards_build(searcher.trie)
        if searcher.wildcards == NULL:
            return NO_MEMORY
    return normal_path(url, searcher.rules.google, &searcher.scratch, path)


cdef int32_t _fall_back(Searcher* searcher, Url url, bint verdict_only) noexcept nogil:
    """A URL's outcome by the trie, or NO_MEMORY. It may free the DFAs and replace the trie."""
    cdef Span path
    if searcher.has_many_plain_bytes and _split_off_prefixes(searcher) < 0:
        return NO_MEMORY
    cdef LazyDfa* dfa = searcher.dfas[verdict_only]
    if ready_fallback(searcher, url, &path) < 0:
        return NO_MEMORY
    if dfa != NULL and dfa.frozen:
        searcher.budget_changed |= dfa.over_budget and searcher.fallback_bytes == 0
        searcher.fallback_bytes += 16 + path.length
        searcher.needs_ranks |= dfa.kind == OF_LINES
        if dfa.kind == OF_LINES or searcher.fallback_bytes > (
            <int64_t>(dfa.state_count + 256) * FALLBACK_BYTES_PER_STATE + 16 * dfa.work
        ):
            dfa_free(dfa)
            searcher.dfas[verdict_only] = NULL
            searcher.fallback_bytes = 0
    return outcome_of(walk_trie(searcher.trie, searcher.wildcards, path))


cdef inline int32_t search_trie(Searcher* searcher, Url url, bint verdict_only) noexcept nogil:
    """A URL's outcome by the patterns in the trie, or NO_MEMORY."""
    cdef LazyDfa* dfa = _dfa_of(searcher, verdict_only)
    cdef int32_t outcome
    if dfa == NULL:
        return NO_MEMORY
    outcome = USE_FALLBACK if dfa.start == NO_ROOM else run_one(dfa, url, &searcher.scratch)
    return _fall_back(searcher, url, verdict_only) if outcome == USE_FALLBACK else outcome


cdef inline int32_t _scan_one(Searcher* searcher, Url url, bint is_prefiltered) noexcept nogil:
    if not is_prefiltered and is_ruled_out(&searcher.prefilter, url):
        searcher.fuel -= PREFILTER_COST_PER_URL
        return searcher.prefilter.outcome
    return scan_rules(searcher.rules, url, &searcher.scratch, &searcher.fuel)


cdef inline bint is_worth_prefiltering(const Searcher* searcher) noexcept nogil:
    """A DFA reads a path about as quickly as the search for needles does."""
    return searcher.prefilter.is_useful and (
        not has_needles(&searcher.prefilter.needles) or searcher.fuel >= 0
    )


cdef inline int32_t search_one(Searcher* searcher, Url url, bint verdict_only) noexcept nogil:
    """A URL's outcome, or NO_MEMORY. A missing URL gets 0.

    With `verdict_only`, which is faster, only the outcome's lowest bit means anything.
    """
    cdef int32_t outcome
    if rf_unlikely(url.text == NULL):
        return 0
    if searcher.fuel >= 0:
        outcome = _scan_one(searcher, url, False)
        if outcome != OUT_OF_FUEL:
            return outcome
    elif is_worth_prefiltering(searcher) and is_ruled_out(&searcher.prefilter, url):
        return searcher.prefilter.outcome
    outcome = search_trie(searcher, url, verdict_only)
    if rf_unlikely(searcher.prefixes != NULL and outcome != NO_MEMORY):
        return apply_prefixes_to_one(searcher, url, verdict_only, outcome)
    return outcome


cdef inline void searcher_expect(Searcher* searcher, size_t url_count) noexcept nogil:
    """Skip the scan if it would run out of fuel on this many URLs anyway."""
    cdef size_t cost = SCAN_COST_PER_URL + pattern_count(searcher.rules) // BUCKETS
    if <int64_t>(url_count * cost) > searcher.fuel:
        searcher.fuel = -1


cdef int _search_block(
    Searcher* searcher, const AnyUrl* urls, size_t count, bint verdict_only, int32_t* outcomes,
    Upcoming* upcoming,
) noexcept nogil:
    cdef LazyDfa* dfa = _dfa_of(searcher, verdict_only)
    cdef int status = 1
    cdef UrlStart start
    cdef size_t i
    if dfa == NULL:
        return NO_MEMORY
    if dfa.start == NO_ROOM:
        for i in range(count):
            outcomes[i] = 0 if urls[i].text == NULL else USE_FALLBACK
    else:
        status = run_block(dfa, urls, count, outcomes, &searcher.scratch, upcoming)
    if status <= 0:
        return status
    start.read_bytes = 0
    for i in range(count):
        if outcomes[i] == USE_FALLBACK:
            outcomes[i] = _fall_back(searcher, located(urls[i], &start), verdict_only)
            if outcomes[i] == NO_MEMORY:
                return NO_MEMORY
    return 0


cdef int search_many(
    Searcher* searcher, const AnyUrl* urls, size_t count, bint verdict_only, int32_t* outcomes,
    Upcoming upcoming, bint is_prefiltered,
) noexcept nogil:
    """As `search_one` for any number of URLs, and several times faster once hot."""
    cdef size_t done = 0, size
    cdef UrlStart start
    cdef Url url
    start.read_bytes = 0
    searcher_expect(searcher, count)
    while done < count and searcher.fuel >= 0:
        url = located(urls[done], &start)
        outcomes[done] = 0 if url.text == NULL else _scan_one(searcher, url, is_prefiltered)
        if outcomes[done] == NO_MEMORY:
            return NO_MEMORY
        done += outcomes[done] != OUT_OF_FUEL
    while done < count:
        size = min(count - done, <size_t>(LONG_BLOCK if searcher.prefixes == NULL else BLOCK))
        if _search_block(searcher, urls + done, size, verdict_only, outcomes + done, &upcoming) < 0:
            return NO_MEMORY
        if searcher.prefixes != NULL and apply_prefixes(
            searcher, urls + done, size, verdict_only, outcomes + done
        ) < 0:
            return NO_MEMORY
        done += size
    return 0


cdef inline void searcher_trim(Searcher* searcher) noexcept nogil:
    """Free the scratch buffer if long URLs have made it large."""
    if rf_unlikely(searcher.scratch.capacity > KEPT_SCRATCH_BYTES):
        buffer_release(&searcher.scratch)
