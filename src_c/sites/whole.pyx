# A robots.txt packed whole, with its index, for a caller that cannot name its agents beforehand.
#
# Packing every group's program would take time and room in proportion to names times rules, so
# here a group is compiled only when it is needed.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

# It is followed by its AgentLines, its text and a NUL.
cdef struct WholeFile:
    PackedFile head
    uint32_t mark  # Tells it from its site's other files, in any book.
    uint32_t agents_bytes
    uint32_t text_bytes
    bint may_have_delay

cdef uint64_t[3] _MARK_SEEDS = [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9]


cdef int pack_whole(const Document* document, Buffer* out) except -1 nogil:
    """Append a WholeFile, or only its head if it has no groups."""
    cdef Buffer agents = document.agents
    cdef Span text = document.text
    cdef size_t size = sizeof(WholeFile) + agents.size + text.length + 1
    cdef WholeFile* whole = <WholeFile*>push_zeros(out, size if agents.size else sizeof(PackedFile))
    if agents.size:
        whole[0] = WholeFile(
            PackedFile(size, 0), <uint32_t>hash_seeded(text, _MARK_SEEDS), agents.size,
            text.length, mentions(text, "delay", 5),
        )
        memcpy(whole + 1, agents.data, agents.size)
        memcpy(<uint8_t*>(whole + 1) + agents.size, text.text, text.length)
    return 0


cdef inline Document view_document(const WholeFile* whole, bint google) noexcept nogil:
    """It owns nothing, so is never released. NULL stands for a file with no groups."""
    if whole == NULL:
        return Document(Span(<const uint8_t*>"", 0), Buffer(NULL, 0, 0), google)
    cdef uint8_t* agents = <uint8_t*>(whole + 1)
    return Document(
        Span(agents + whole.agents_bytes, whole.text_bytes),
        Buffer(agents, whole.agents_bytes, 0),
        google,
    )


def whole_files(Book book not None, str host not None):
    """(mark, text, time, whether it governs http, and https) for each answer that has groups.

    None if the book lacks the host, or is damaged. The time is NaN for an answer that has none.
    """
    cdef bytes key = utf8_of(host)
    cdef Span name = span_of(key)
    cdef const Site* site = find_site(&book.pages, name, host_tag(&book.pages, name))
    cdef const WholeFile* whole
    cdef const Step* step
    cdef dict texts = {}
    cdef list found = []
    cdef size_t i
    if book.question.orders or site == NULL:
        return None
    for i in range(site.step_count):
        step = steps_of(site) + i
        if step.file and step.reason != BY_OUTAGE:
            whole = <const WholeFile*>find_file(&book.pages, step.file)
            if whole == NULL:
                return None
            if whole.mark not in texts:
                texts[whole.mark] = bytes_of(view_document(whole, False).text)
            schemes = step.schemes & HTTP != 0, step.schemes & HTTPS != 0
            found.append((whole.mark, texts[whole.mark], step.time, *schemes))
    return found
