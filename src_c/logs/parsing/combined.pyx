# Apache's and nginx's common and combined formats, with a virtual host first and any fields last.
#
# Most logs are in these, so they have a splitter of their own, which also copes with quotes that a
# server left unescaped and with lines that were cut off.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcmp

cdef enum:
    LOG_QUOTES_AHEAD = 12


# The positions of a line's first quotes. One pass finds them all, since separate searches would
# each depend on the one before.
cdef struct LogQuotes:
    # The entry after the last is where the search stopped.
    (const uint8_t*)[LOG_QUOTES_AHEAD + 64] positions
    size_t count, next


cdef inline void log_find_quotes(
    const uint8_t* at, const uint8_t* end, LogQuotes* quotes
) noexcept nogil:
    cdef uint64_t mask
    cdef size_t count = 0
    while at < end and count < LOG_QUOTES_AHEAD:
        mask = rf_bitmap_of(at, c'"', c'"', c'"')
        while True:
            for _ in range(4):  # Always four steps, so that the outer loop seldom repeats.
                quotes.positions[count] = at + rf_lowest_bit(mask | <uint64_t>1 << 63)
                count += mask != 0
                mask &= mask - 1
            if not mask:
                break
        at += 64
    quotes.positions[count], quotes.count, quotes.next = at, count, 0


cdef inline const uint8_t* log_next_quote(
    LogQuotes* quotes, const uint8_t* start, const uint8_t* at, const uint8_t* end
) noexcept nogil:
    """As `log_quote`. `at` must not decrease from one call to the next."""
    while quotes.next < quotes.count and quotes.positions[quotes.next] < at:
        quotes.next += 1
    at = max(at, quotes.positions[quotes.next])
    if at >= end:
        return end
    if rf_unlikely(quotes.next == quotes.count or (at > start and (at - 1)[0] == c"\\")):
        return log_quote(start, at, end)
    return at


cdef inline bint log_opens_request(const uint8_t* quote) noexcept nogil:
    return memcmp(quote - 2, b"] ", 2) == 0


cdef inline const uint8_t* log_last_field_end(
    LogQuotes* quotes, const uint8_t* start, const uint8_t* end
) noexcept nogil:
    """The closing quote of the last known field, which any text may follow; or `end`.

    Some servers leave quotes unescaped, so choose the first with an even number of quotes after it.
    """
    cdef const uint8_t* first = log_next_quote(quotes, start, start, end)
    if end - first <= 1:
        return first
    if log_opens_request(first) and first[1] != c" ":
        return end
    cdef const uint8_t* at = log_quote(start, first + 1, end)
    cdef bint paired = True
    while at < end:
        paired = not paired
        at = log_quote(start, at + 1, end)
    at = first
    while at < end:
        if paired and (at + 1 == end or at[1] in b" \t,"):
            return at
        paired = not paired
        at = log_quote(start, at + 1, end)
    return first


cdef inline Span log_take_word(Span* rest) noexcept nogil:
    """Take a word and the space after it. "a, b" is one list of addresses."""
    cdef const uint8_t* start = rest.text
    cdef const uint8_t* end = log_end(rest[0])
    cdef const uint8_t* stop = log_seek(start, end, c" ")
    while start < stop < end and (stop - 1)[0] == c",":
        stop = log_seek(stop + 1, end, c" ")
    rest[0] = log_span(min(stop + 1, end), end)
    return log_span(start, stop)


cdef inline bint log_split_user(Span rest, Span* fields) noexcept nogil:
    """Whether what follows the client starts with "- ". The user's name is then the next word."""
    if not log_starts(rest, b"- ", 2):
        return False
    fields[LOG_USER] = log_span(rest.text + 2, log_seek(rest.text + 2, log_end(rest), c" "))
    return True


cdef inline bint log_split_plain_client(Span line, Span* fields) noexcept nogil:
    """The usual start of a line: "192.0.2.7 - "."""
    cdef const uint8_t* end = log_end(line)
    cdef const uint8_t* stop = log_seek_any(line.text, end, c" ", c":", c"\t")
    fields[LOG_CLIENT] = log_span(line.text, stop)
    return is_digit(line.text[0]) and stop < end and stop[0] == c" " and (
        log_split_user(log_span(stop + 1, end), fields)
    )


cdef bint log_split_client(Span rest, Span* fields) noexcept nogil:
    """Whether a line starts with "[host] [forwarded] client - " or "client host ", and no more."""
    if rest.text[0] == c'"':
        return False
    cdef Span word = log_take_word(&rest)
    cdef bint is_address = log_is_address(word)
    # The virtual host may be an IP address. It then has a port, unlike a list of clients.
    if log_is_site_name(word) or (
        is_address and log_has(word, c".") and log_has(word, c":") and word.text[0] != c":"
        and not log_starts(rest, b"- ", 2)
    ):
        if log_starts(rest, b"- - [", 5):  # The client is logged by its host name.
            fields[LOG_CLIENT] = word
            return True
        fields[LOG_HOST], word = word, log_take_word(&rest)
        is_address = log_is_address(word)
    if not is_address:
        return False
    fields[LOG_CLIENT] = word
    if log_split_user(rest, fields):
        return True
    word = log_take_word(&rest)
    if log_starts(word, b"(", 1) and log_ends(word, b")", 1):  # Elastic Beanstalk
        fields[LOG_FORWARDED] = Span(word.text + 1, word.length - 2)
        return log_split_user(rest, fields)
    if log_is_address(word):
        fields[LOG_FORWARDED], fields[LOG_CLIENT] = fields[LOG_CLIENT], word
        return log_split_user(rest, fields)
    if fields[LOG_HOST].text == NULL:  # WP Engine
        if not log_is_site_name(word):
            return False
        fields[LOG_HOST] = word
    fields[LOG_USER] = log_take_word(&rest)
    return log_starts(rest, b"[", 1)


cdef void log_search_client(Span rest, Span* fields) noexcept nogil:
    """Find the client in "anything client ident user ". Unknown words are never a host."""
    cdef Span word, first = Span(NULL, 0), second = Span(NULL, 0), last = Span(NULL, 0)
    cdef const uint8_t* tail
    cdef int count = 0
    cdef bint has_name_first = False
    while rest.length:
        word = last = log_take_word(&rest)
        count += 1
        if count == 1:
            first, has_name_first = word, log_starts(rest, b"- - ", 4)
        elif count == 2:
            second = word
        if not log_is_address(word):  # It may have a file's name joined on, as from grep -C.
            tail = log_end(word)
            while tail > word.text and (tail - 1)[0] not in b":-|]":
                tail -= 1
            word = log_span(tail, log_end(word))
        if log_is_address(word):
            fields[LOG_CLIENT] = word
            if log_split_user(rest, fields):
                return
    if fields[LOG_CLIENT].text:
        return
    if count == 3 or has_name_first:  # The client is logged by its host name.
        fields[LOG_CLIENT] = first
        if count == 3:
            fields[LOG_USER] = last
    elif count == 4 and log_is_site_name(first):
        fields[LOG_HOST], fields[LOG_CLIENT], fields[LOG_USER] = first, second, last


cdef void log_search_forwarded(Span line, Span* fields, Span proxies) noexcept nogil:
    """If the client is a proxy, look for the addresses that it passed on among the last fields."""
    cdef uint8_t[16] address
    cdef Span word, first, peer = fields[LOG_CLIENT]
    cdef const uint8_t* mark = max(log_end(fields[LOG_AGENT]), log_end(fields[LOG_FORWARDED]))
    if mark == NULL or log_end(line) - mark <= 8:  # There is no room for an address.
        return
    cdef Span rest = log_span(mark + 1, log_end(line))
    if log_is_address(fields[LOG_FORWARDED]):
        return
    if not (log_address(peer, address) and log_in_ranges(proxies, address)):
        return
    while rest.length:
        word = log_take_word(&rest)
        mark = log_seek(word.text, log_end(word), c"=")
        first = log_span(word.text, mark)
        if mark < log_end(word) and (log_ends(first, b"xff", 3) or log_ends(first, b"for", 3)):
            word = log_span(mark + 1, log_end(word))
        peer = word
        first = log_next_address(&peer)
        # An upstream's address has a port.
        if log_address(first, address) and log_end(first) == peer.text:
            if peer.length > 1 or not log_in_ranges(proxies, address):
                fields[LOG_FORWARDED] = word
                return


cdef Span log_unwrap(Span line) noexcept nogil:
    """Remove the quotes that a CSV export put around a whole line, and undouble those inside."""
    cdef const uint8_t* end = line.text + line.length - 1
    cdef const uint8_t* at = log_seek(line.text + 1, end, c'"')
    cdef uint8_t* out = <uint8_t*>at
    if end[0] != c'"' or end - at < 3 or at - line.text < 3 or (at - 2)[0] != c"]":
        return line
    if at[1] != c'"' or at[2] == c" ":
        return log_span(line.text + 1, end)
    while at < end:
        out[0] = at[0]
        at += 1 + (at[0] == c'"' and at[1] == c'"')
        out += 1
    return log_span(line.text + 1, out)


cdef inline bint log_split_common(Span line, Span* fields) noexcept nogil:
    """Find the fields from the time on, and the client too unless it is known."""
    cdef const uint8_t* start = line.text
    cdef const uint8_t* end = start + line.length
    cdef LogQuotes[1] quotes
    log_find_quotes(start, end, quotes)
    # A user name can hold anything but a bare quote, so look for the request's quote first.
    cdef const uint8_t* at = log_next_quote(quotes, start, start, end)
    while at < end and not (at - start > 12 and log_opens_request(at)):
        at = log_quote(start, at + 1, end)
    cdef const uint8_t* bracket = at - 2
    if at == end:  # Pantheon, and many a copied format, have two spaces here.
        at = quotes.positions[0]
        bracket = at - 3
        if not (start + 12 < at < end and quotes.count and memcmp(bracket, b"]  ", 3) == 0):
            return False
    cdef const uint8_t* stop = at - 29 if at - start >= 29 else at
    if stop[0] != c"[":
        stop = at
        while stop > start and stop[0] != c"[":
            stop -= 1
        if stop == start:
            return False
    fields[LOG_TIME] = log_span(stop + 1, bracket)
    if fields[LOG_CLIENT].text == NULL:
        log_search_client(log_span(start, stop), fields)

    start = at + 1
    at = log_next_quote(quotes, start, start, end)
    while end - at > 5 and not (
        at[1] == c" "
        and (is_digit(at[2]) and at[5] == c" " or at[2] in b"-0" and at[3] == c" ")
    ):
        if log_opens_request(at):  # The line was cut off, and the next runs on from it.
            return False
        at = log_quote(start, at + 1, end)
    if end - at <= 5:
        return False
    fields[LOG_REQUEST] = log_span(start, at)
    stop = at + (3 if at[3] == c" " else 5)
    fields[LOG_STATUS] = log_span(at + 2, stop)
    at = start = stop + 1
    while at < end and at[0] != c" ":
        at += 1
    fields[LOG_BYTES] = log_span(start, at)
    if end - at > 2 and at[1] != c'"':  # IONOS has the host here.
        stop = log_seek(at + 1, end, c" ")
        if log_is_site_name(log_span(at + 1, stop)) or log_is_missing(log_span(at + 1, stop)):
            if log_starts(log_span(stop, end), b' "', 2):
                fields[LOG_HOST], at = log_span(at + 1, stop), stop
    if end - at < 2 or at[1] != c'"':
        return True

    start = at + 2
    at = log_next_quote(quotes, start, start, end)
    while end - at > 2 and not (at[1] == c" " and at[2] == c'"'):
        if log_opens_request(at):
            return False
        at = log_quote(start, at + 1, end)
    if end - at <= 2:
        return True
    fields[LOG_REFERER] = log_span(start, at)
    start = at + 3
    at = log_last_field_end(quotes, start, end)
    if at == end:
        return False
    fields[LOG_AGENT] = log_span(start, at)
    if end - at > 3 and at[2] == c'"':  # nginx's stock "main" format has X-Forwarded-For here.
        fields[LOG_FORWARDED] = log_span(at + 3, log_seek(at + 3, end, c'"'))
    return True
