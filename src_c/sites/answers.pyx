# Choosing the answer that governs each URL of a stage, and under a use, the twins that count too.

cimport cython
from libc.math cimport NAN
from libc.stdint cimport uint8_t, uint32_t

# A URL whose twins need a look. Its host is canonical.
cdef struct _TwinLookup:
    Span host
    const SiteRecord* site
    uint8_t place  # In the stage.
    uint8_t scheme
    bint has_www_twin  # Whether that is to be looked up.


@cython.internal
@cython.final
cdef class AnswerChooser:
    cdef IndexSearcher searcher
    cdef EvalBatch batch
    cdef Buffer checks  # TwinCheck. Of one URL's checks, the first that refuses is its evidence.
    cdef Buffer hosts  # Working space for one stage.

    def __dealloc__(self):
        buffer_release(&self.checks)
        buffer_release(&self.hosts)

    cdef inline int choose(
        self, const uint32_t* indexes, const Url* urls, const Span* hosts, const uint8_t* schemes,
        size_t count, const ResponseEntry** entries,
    ) except -1 nogil:
        """Give each URL the answer that governs it, or NO_ENTRY if it is settled or missing."""
        cdef (const SiteRecord*)[STAGE_URLS] sites
        cdef const SiteRecord* site
        cdef size_t i
        if self.searcher.index.is_one_site:
            sites[0] = self.searcher.find(Span(<const uint8_t*>"", 0))
            for i in range(count):
                entries[i] = self._choose_entry(indexes[i], sites[0], NO_SCHEME)
                if rf_unlikely(urls[i].text == NULL):
                    entries[i] = self._settle(indexes[i], URL_INVALID, NO_URL)
            return 0
        if not self.batch.query.only_advises:
            return self._choose_with_twins(indexes, urls, hosts, schemes, count, entries)
        self.searcher.find_all(hosts, count, sites)
        cdef uint8_t if_plain = 0xFF * (self.batch.deciders == NULL and self.batch.as_of is None)
        cdef uint8_t* codes = self.batch.code_at
        for i in range(count):
            site = sites[i]
            if site != NULL and site.plain_schemes & schemes[i] & if_plain:
                entries[i], codes[indexes[i]] = entries_of(site), URL_ALLOWED
            # Keys are canonical, so a host that equals one needs no canonicalising.
            elif site == NULL or site.has_port:
                entries[i] = self._find_by_canonical_host(indexes[i], urls[i])
            else:
                entries[i] = self._choose_entry(indexes[i], site, schemes[i])
        return 0

    cdef const ResponseEntry* _find_by_canonical_host(
        self, uint32_t index, Url url
    ) except NULL nogil:
        """The answer for a URL whose host may not be in canonical form."""
        cdef uint8_t[MAX_KEY_BYTES] room
        cdef Span key
        if not canonical_origin(url, room, &key):
            return self._settle(index, URL_INVALID, NO_URL)
        cdef uint8_t scheme = cut_scheme(&key)
        cdef const SiteRecord* site = self.searcher.find(key)
        if site != NULL:
            return self._choose_entry(index, site, scheme)
        if self.searcher.note_if_missing(key):
            push_bytes(&self.batch.missing, &index, sizeof(uint32_t))
        return self._settle_unknown(index, False)

    cdef inline const ResponseEntry* _choose_entry(
        self, uint32_t index, const SiteRecord* site, uint8_t scheme
    ) noexcept nogil:
        """Choose the answer that governs a URL, and initialise the URL's result from it."""
        cdef const double* as_of = self.batch.time_of(index)
        cdef const ResponseEntry* entry = entry_in_force(site, scheme, as_of)
        if rf_unlikely(entry == NULL):
            if self.batch.other_scheme:
                scheme ^= HTTP | HTTPS
                entry = entry_in_force(site, scheme, as_of)
            if entry == NULL or entry.reason == BY_OUTAGE:
                return self._settle_unknown(index, site.entry_count > 0)
        self.batch.start(index, URL_ALLOWED, entry.reason, entry.time, scheme)
        return entry

    cdef inline const ResponseEntry* _settle(
        self, uint32_t index, uint8_t verdict, uint8_t reason
    ) noexcept nogil:
        self.batch.start(index, verdict, reason, NAN, NO_ORIGIN)
        return &NO_ENTRY

    cdef const ResponseEntry* _settle_unknown(self, uint32_t index, bint is_held) noexcept nogil:
        """Mark a URL's site as unknown, or the URL as invalid.

        With no scheme, a word such as the "N" of "N/A" counts as a host only if that site is held.
        """
        cdef Span span = self.batch.span(index)
        if is_held or cut_scheme(&span) != NO_SCHEME or is_like_url(locate(span)):
            return self._settle(index, SITE_UNKNOWN, NO_ANSWER)
        return self._settle(index, URL_INVALID, NO_URL)

    cdef int _choose_with_twins(
        self, const uint32_t* indexes, const Url* urls, const Span* hosts, const uint8_t* schemes,
        size_t count, const ResponseEntry** entries,
    ) except -1 nogil:
        """`choose` under a use. A site with one answer and no twin costs no more than without."""
        cdef (const SiteRecord*)[STAGE_URLS] sites
        cdef uint8_t[STAGE_URLS] twin_flags
        cdef _TwinLookup[STAGE_URLS] lookups
        cdef const SiteRecord* site
        cdef size_t lookup_count = 0, i
        self.searcher.find_all(hosts, count, sites, twin_flags)
        for i in range(count):
            site = sites[i]
            if site != NULL and site.plain_schemes & schemes[i] and not (
                twin_flags[i] | (site.entry_count != 1)
            ):
                entries[i] = self._choose_entry(indexes[i], site, schemes[i])
            else:
                lookups[lookup_count] = _TwinLookup(hosts[i], site, i, schemes[i], twin_flags[i])
                lookup_count += 1
        return self._look_up_twins(indexes, urls, lookups, lookup_count, entries)

    cdef int _look_up_twins(
        self, const uint32_t* indexes, const Url* urls, _TwinLookup* lookups, size_t count,
        const ResponseEntry** entries,
    ) except -1 nogil:
        cdef Span[STAGE_URLS] twin_hosts
        cdef (const SiteRecord*)[STAGE_URLS] twins
        cdef const SiteRecord* twin
        cdef _TwinLookup* lookup
        cdef size_t twin_count = 0, i
        cdef bint is_missing
        cdef uint8_t* room = buffer_room(&self.hosts, (count + 1) * (2 * MAX_KEY_BYTES))
        check_memory(NO_MEMORY if room == NULL else 0)
        for i in range(count):
            lookup = &lookups[i]
            if lookup.site == NULL or lookup.site.has_port:
                room += self._find_canonical(lookup, urls[lookup.place], room)
            lookup.has_www_twin &= lookup.host.length <= MAX_HOST_BYTES
            if lookup.has_www_twin:
                twin_hosts[twin_count] = www_twin(lookup.host, room)
                room += twin_hosts[twin_count].length
                twin_count += 1
        self.searcher.find_all(twin_hosts, twin_count, twins)
        twin_count = 0
        for i in range(count):
            lookup, twin = &lookups[i], NULL
            if not lookup.host.length:
                entries[lookup.place] = self._settle(indexes[lookup.place], URL_INVALID, NO_URL)
                continue
            # A URL needs both hosts in one index, so they are listed side by side.
            is_missing = lookup.site == NULL and self.searcher.note_if_missing(lookup.host)
            if lookup.has_www_twin:
                twin = twins[twin_count]
                is_missing |= twin == NULL and self.searcher.note_if_missing(twin_hosts[twin_count])
                twin_count += 1
            if is_missing:
                push_bytes(&self.batch.missing, &indexes[lookup.place], sizeof(uint32_t))
                lookup.site = twin = NULL
            entries[lookup.place] = self._choose_among_twins(indexes[lookup.place], lookup, twin)
        return 0

    cdef Py_ssize_t _find_canonical(
        self, _TwinLookup* lookup, Url url, uint8_t* room
    ) except -1 nogil:
        """Redo a lookup by the URL's key, and return how much of `room` that takes."""
        if not canonical_origin(url, room, &lookup.host):
            lookup.host.length = lookup.has_www_twin = 0
            return 0
        cdef size_t length = lookup.host.length
        lookup.scheme = cut_scheme(&lookup.host)
        lookup.site, lookup.has_www_twin = self.searcher.find(lookup.host), has_twins(lookup.host)
        return length

    cdef const ResponseEntry* _choose_among_twins(
        self, uint32_t index, const _TwinLookup* lookup, const SiteRecord* twin
    ) except NULL nogil:
        """Choose the answer that decides unless a twin refuses, and list the twins that count."""
        cdef const double* as_of = self.batch.time_of(index)
        cdef const SiteRecord* site = lookup.site
        cdef const ResponseEntry* own = definitive_entry(site, lookup.scheme, as_of)
        cdef const ResponseEntry* other = NULL
        cdef const ResponseEntry* entry
        # With no scheme, a URL's own answer is already the best of both.
        cdef uint8_t scheme = HTTPS if lookup.scheme == NO_SCHEME else lookup.scheme
        cdef uint8_t other_scheme = scheme ^ (HTTP | HTTPS)
        if site and lookup.scheme != NO_SCHEME and (not site.has_port or has_twins(lookup.host)):
            other = definitive_entry(site, other_scheme, as_of)
        if other and not own:
            entry = self._choose_entry(index, site, other_scheme)
        elif site:
            entry = self._choose_entry(index, site, lookup.scheme)
        else:
            entry = self._settle_unknown(index, False)
        cdef TwinCheck[3] checks = [
            TwinCheck(other, index, other_scheme),
            TwinCheck(definitive_entry(twin, scheme, as_of), index, scheme | WWW_TWIN),
            TwinCheck(definitive_entry(twin, other_scheme, as_of), index, other_scheme | WWW_TWIN),
        ]
        cdef uint32_t checked = entry.file
        cdef size_t i
        for i in range(3):  # Twins mostly serve one file, which needs checking only once.
            if twin_counts(checks[i].entry, own) and checks[i].entry.file not in (0, checked):
                checked = checks[i].entry.file
                push_bytes(&self.checks, &checks[i], sizeof(TwinCheck))
        return entry
