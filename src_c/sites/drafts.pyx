# Some sites on their way into a book: all that it needs of them, in a form that needs no GIL.
#
# They come as rows of (standing, time, is_fetched, serial, scheme, status, body, host), in which a
# body is bytes or a store's number for them. A host with no answer has one row, with no standing.

cimport cython
from libc.math cimport NAN
from libc.stdint cimport uint8_t
from libc.string cimport memset

# How much an answer says of the owner's wishes. An answer never displaces one that says more.
cdef enum:
    _FAILED
    _SILENT
    _TELLING

FAILED, SILENT, TELLING = _FAILED, _SILENT, _TELLING

cdef struct DraftSite:
    Span host
    size_t step_count
    size_t texts_needed  # By this site and those before it.
    size_t rows_read  # The same.


@cython.final
cdef class Draft:
    """The first hosts of `rows`, up to the one whose new bodies take it past `max_bytes`.

    Bodies are numbered from 1, across drafts: `known` has the numbers of earlier ones, and
    `numbers` gets the rest. `read_bodies(keys)` yields their bytes. `covered` gives, for a row's
    scheme, the bits of the URLs that it governs. For a host with several rows, `order(rows)` gives
    (bits, row), the best first. Without `has_history`, a row that can never be the best is dropped.
    """

    cdef readonly dict numbers
    cdef readonly size_t site_count, row_count, text_bytes
    cdef size_t known_count
    cdef Buffer sites  # DraftSite
    cdef Buffer steps  # Step, with a body's number in place of its file.
    cdef Buffer texts  # Span
    cdef list owners  # Of the spans.

    def __cinit__(
        self, Question question not None, list rows not None, dict known not None, read_bodies,
        dict covered not None, order, bint has_history, size_t max_bytes,
    ):
        self.numbers, self.known_count, self.owners = {}, len(known), []
        cdef Py_ssize_t start = 0, stop
        cdef DraftSite site
        cdef uint8_t bits, seen
        cdef tuple row
        while start < len(rows):
            row, stop = rows[start], start + 1
            if len(row) != 8:
                raise ValueError("a row has eight values")
            while stop < len(rows) and <str?>rows[stop][7] == <str?>row[7]:
                stop += 1
            self.owners.append(read_url(row[7], &site.host))
            site.step_count = seen = 0
            if stop - start > 1:
                for bits, row in order(rows[start:stop]):
                    if has_history or bits & ~seen:
                        site.step_count += self._add_step(row, bits, known)
                        seen |= bits
            elif row[0] is not None:
                site.step_count = self._add_step(row, covered[row[4]], known)
            site.texts_needed, site.rows_read, start = len(self.numbers), stop, stop
            push_bytes(&self.sites, &site, sizeof(DraftSite))
        self._read_texts(read_bodies, question.google, max_bytes)

    def __dealloc__(self):
        buffer_release(&self.sites)
        buffer_release(&self.steps)
        buffer_release(&self.texts)

    cdef int _add_step(self, tuple row, uint8_t schemes, dict known) except -1:
        cdef int standing = row[0]
        cdef Step step
        memset(&step, 0, sizeof(Step))
        step.time, step.schemes, step.reason, key = row[1], schemes, BY_DEFAULT, row[6]
        step.time = step.time if step.time >= 0 else NAN
        if standing == _FAILED:
            step.reason, key = BY_OUTAGE, None
        elif standing == _SILENT or row[5] >= 300:
            step.reason = BY_NO_FILE
        if key or key is None:
            step.file = known.get(key) or self.numbers.setdefault(
                key, self.known_count + len(self.numbers) + 1
            )
        push_bytes(&self.steps, &step, sizeof(Step))
        return 1

    cdef int _read_texts(self, read_bodies, bint google, size_t max_bytes) except -1:
        cdef const DraftSite* sites = <DraftSite*>self.sites.data
        cdef list keys = list(self.numbers), stored = keys.copy()
        cdef size_t count = 0
        cdef Span span
        if None in self.numbers:
            stored.remove(None)
        bodies = iter(read_bodies(stored))
        while self.site_count < self.sites.size // sizeof(DraftSite):
            if self.text_bytes > max_bytes:
                break
            while count < sites[self.site_count].texts_needed:
                body = UNREACHABLE if keys[count] is None else next(bodies)
                text = readable_text(body_bytes(body, google), google)
                self.owners.append(text)
                span = span_of(text)
                push_bytes(&self.texts, &span, sizeof(Span))
                self.text_bytes += span.length
                count += 1
            self.row_count = sites[self.site_count].rows_read
            self.site_count += 1
        while <size_t>len(self.numbers) > count:
            self.numbers.popitem()
        return 0
