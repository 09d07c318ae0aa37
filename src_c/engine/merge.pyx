# Combining the trie's result with the prefix tree's, once a searcher has split its patterns.
#
# A DFA gives an outcome, not a rank, so the two cannot simply be compared. But prefixes are long,
# so one that matches nearly always outranks every pattern in the trie. Where it might not, and the
# result depends on it, the fallback computes the trie's rank.

from libc.stdint cimport int32_t, uint16_t, uint64_t


cdef int32_t _compare_ranks(
    Searcher* searcher, Url url, bint verdict_only, int32_t outcome, uint64_t rank
) noexcept nogil:
    """As `_better_of`, when a pattern in the trie may outrank the prefix."""
    cdef Span path
    if verdict_only:
        if outcome & 1 == allows(rank):
            return outcome
        outcome = search_trie(searcher, url, False)
    if outcome == outcome_of(NO_MATCH):
        return outcome_of(rank)
    if outcome == NO_MEMORY or ready_fallback(searcher, url, &path) < 0:
        return NO_MEMORY
    return outcome_of(max(rank, walk_trie(searcher.trie, searcher.wildcards, path)))


cdef inline int32_t _better_of(
    Searcher* searcher, Url url, bint verdict_only, int32_t outcome, uint64_t rank
) noexcept nogil:
    """A URL's outcome, from the trie's `outcome` and the `rank` of its prefix; or NO_MEMORY."""
    cdef const uint64_t* heaviest = searcher.trie.heaviest
    cdef uint64_t rival = heaviest[not allows(rank)]
    cdef bint has_prefix = rank != NO_MATCH
    if not verdict_only:
        rival = max(rival, heaviest[allows(rank)])
    if rf_unlikely(has_prefix & (rank >> 32 <= rival)):
        return _compare_ranks(searcher, url, verdict_only, outcome, rank)
    return <int32_t>rf_if_below(0, has_prefix, outcome_of(rank), outcome)


cdef int _apply_to_block(
    Searcher* searcher, const Url* urls, size_t count, bint verdict_only, int32_t* outcomes
) noexcept nogil:
    """Update the trie's outcomes for at most BLOCK URLs with the patterns in `prefixes`."""
    cdef Span[BLOCK] paths
    cdef uint64_t[BLOCK] ranks
    cdef uint16_t[BLOCK] indexes
    cdef size_t likely = 0, in_place = 0, nth, i
    cdef uint64_t rank
    for i in range(count):
        indexes[likely] = i
        likely += may_have_prefix(searcher.prefixes, urls[i])
    for nth in range(likely):
        i = indexes[nth]
        if normal_path(urls[i], searcher.rules.google, &searcher.scratch, &paths[in_place]) < 0:
            return NO_MEMORY
        # It is in `scratch`, which the next path may overwrite.
        if rf_unlikely(paths[in_place].text != urls[i].path):
            match_prefixes(searcher.prefixes, &paths[in_place], 1, &rank)
            outcomes[i] = _better_of(searcher, urls[i], verdict_only, outcomes[i], rank)
            if outcomes[i] == NO_MEMORY:
                return NO_MEMORY
        else:
            indexes[in_place] = i
            in_place += 1
    if in_place:
        match_prefixes(searcher.prefixes, paths, in_place, ranks)
    for nth in range(in_place):
        i = indexes[nth]
        outcomes[i] = _better_of(searcher, urls[i], verdict_only, outcomes[i], ranks[nth])
        if outcomes[i] == NO_MEMORY:
            return NO_MEMORY
    return 0


cdef int apply_prefixes(
    Searcher* searcher, const AnyUrl* urls, size_t count, bint verdict_only, int32_t* outcomes
) noexcept nogil:
    cdef Url[BLOCK] block
    cdef UrlStart start
    cdef size_t done = 0, size, i
    start.read_bytes = 0
    while done < count:
        size = min(count - done, <size_t>BLOCK)
        for i in range(size):
            block[i] = located(urls[done + i], &start)
        if _apply_to_block(searcher, block, size, verdict_only, outcomes + done) < 0:
            return NO_MEMORY
        done += size
    return 0


cdef int32_t apply_prefixes_to_one(
    Searcher* searcher, Url url, bint verdict_only, int32_t outcome
) noexcept nogil:
    return NO_MEMORY if _apply_to_block(searcher, &url, 1, verdict_only, &outcome) < 0 else outcome
