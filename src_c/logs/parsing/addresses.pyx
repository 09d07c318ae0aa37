# Network addresses and host names in a log line.

from libc.stdint cimport UINT64_MAX, uint8_t, uint32_t, uint64_t
from libc.string cimport memmove, memset


cdef inline bint log_ipv4(const uint8_t* at, const uint8_t* end, uint8_t* out) noexcept nogil:
    """Reads past `end`, and takes two parts at a time, since a loop's branches would be missed."""
    cdef uint64_t dots = rf_mask_of(at, c".", c".", c".") & UINT64_MAX // ((1 << RF_MASK_BITS) - 1)
    cdef uint64_t[2] pairs = [0, 0]
    cdef uint64_t wrong = 0, digits
    cdef size_t part, stop, start = 0
    for part in range(4):
        stop = first_marked(dots | <uint64_t>1 << 15 * RF_MASK_BITS) if part < 3 else end - at
        if stop - start - 1 > 2:
            return False
        digits = <uint32_t>((rf_load8(at + start) ^ 0x303030) << 8 * (4 - (stop - start)))
        pairs[part // 2] |= digits << 32 * (part % 2)
        start, dots = stop + 1, dots & dots - 1
    for part in range(2):
        digits = pairs[part]
        wrong |= (digits + 0x7676767676767676ULL | digits) & 0x8080808080808080ULL
        digits = (digits * (10 << 8 | 1) >> 8 & 0x00FF00FF00FF00FFULL) * (100 << 16 | 1) >> 16
        wrong |= digits & 0xFF000000FF00ULL  # over 255
        out[2 * part], out[2 * part + 1] = <uint8_t>digits, <uint8_t>(digits >> 32)
    return not wrong


cdef bint log_address(Span field, uint8_t* out) noexcept nogil:
    """Read an IP address into 16 bytes, IPv4 as ::ffff:a.b.c.d."""
    if field.length < 2:
        return False
    cdef const uint8_t* at = field.text
    cdef const uint8_t* end = at + field.length
    cdef int filled = 0, gap = -1, digits, value
    if log_ipv4(at, end, out + 12):
        memset(out, 0, 10)
        memset(out + 10, 0xFF, 2)
        return True
    if at[0] == c":" and at[1] == c":":
        gap = 0
        at += 2
    while at < end:
        digits = value = 0
        while digits < 4 and log_hex(at + digits, end, 1) >= 0:
            value = 16 * value + log_hex(at + digits, end, 1)
            digits += 1
        if digits == 0 or filled == 16:
            return False
        if at[digits] == c"." and filled <= 12 and log_ipv4(at, end, out + filled):
            filled += 4
            break
        out[filled], out[filled + 1] = value >> 8, value & 0xFF
        filled += 2
        at += digits
        if at < end:
            if at[0] != c":" or at + 1 == end:
                return False
            at += 1
            if at[0] == c":" and gap < 0:
                gap = filled
                at += 1
    if gap < 0:
        return filled == 16
    memmove(out + 16 - (filled - gap), out + gap, filled - gap)
    memset(out + gap, 0, 16 - filled)
    return filled < 16


cdef inline bint log_may_be_masked(const uint8_t* address) noexcept nogil:
    """Hosts that anonymise their logs zero IPv4's last byte, and at least half of IPv6."""
    cdef bint is_ipv4 = rf_load8(address) == 0
    return address[15] == 0 if is_ipv4 else rf_load8(address + 8) == 0


cdef inline bint log_is_list_filler(uint8_t byte) noexcept nogil:
    return byte == c"," or byte == c" " or byte == c"+" or byte == c'"'


cdef Span log_next_address(Span* addresses) noexcept nogil:
    """Remove and return a list's first address, without brackets or port. Empty at the end."""
    if addresses.length == 0:
        return addresses[0]
    cdef const uint8_t* at = addresses.text
    cdef const uint8_t* end = at + addresses.length
    while at < end and log_is_list_filler(at[0]):
        at += 1
    cdef const uint8_t* stop = at
    cdef uint64_t fillers = 0
    while stop < end and not fillers:
        fillers = rf_mask_of(stop, c",", c" ", c"+") | rf_mask_of(stop, c'"', c'"', c'"')
        stop = min(stop + (first_marked(fillers) if fillers else 16), end)
    addresses[0] = log_span(stop, end)
    if at < stop and at[0] == c"[":
        return log_span(at + 1, log_seek(at, stop, c"]"))
    cdef const uint8_t* colon = log_seek(at, stop, c":")  # IPv6 has several.
    return log_span(at, stop if log_seek(colon + 1, stop, c":") < stop else colon)


cdef inline bint log_is_assigned(const uint8_t* address) noexcept nogil:
    """grep -n writes 12:2001:db8::1, which parses as IPv6. Only real prefixes and NAT64's count."""
    cdef int network = address[0] << 8 | address[1]
    return network in (0, 0x64) or 0x2000 <= network < 0x4000 or network >= 0xFC00


cdef inline bint log_is_address(Span addresses) noexcept nogil:
    """Whether it is an address, with or without a port, or a list that starts with one."""
    cdef uint8_t[16] address
    return log_address(log_next_address(&addresses), address) and log_is_assigned(address)


cdef inline Span log_without_port(Span address) noexcept nogil:
    """Remove the port from an address known to have one, even IPv6 with no brackets."""
    while address.length and address.text[address.length - 1] != c":":
        address.length -= 1
    return Span(address.text, address.length - (address.length > 0))


cdef inline Span log_host_name(Span host) noexcept nogil:
    cdef size_t size = host.length
    while size and is_digit(host.text[size - 1]):
        size -= 1
    return Span(host.text, size - 1) if size and host.text[size - 1] == c":" else host


cdef bint log_is_site_name(Span word) noexcept nogil:
    """Whether a word has a domain or a port, and so names a site and is not just a label."""
    cdef const uint8_t* at = word.text
    cdef const uint8_t* end = log_end(word)
    cdef const uint8_t* label = at  # of the last label so far
    while at < end and at[0] not in b":/@|=, ":
        if at[0] == c"." and at + 1 < end and at[1] != c":":
            label = at + 1
        at += 1
    if at == word.text or not is_letter(label[0]) or (at - 1)[0] in b"])>\"'":
        return False
    if at < end:
        return at[0] == c":" and end - at <= 6 and log_number(at + 1, end - at - 1) >= 0
    return label > word.text or (word.length == 9 and log_starts(word, b"localhost", 9))


cdef inline bint log_precedes(const uint8_t* address, const uint8_t* other) noexcept nogil:
    cdef uint64_t word = rf_load8(address), other_word = rf_load8(other)
    if word == other_word:
        word, other_word = rf_load8(address + 8), rf_load8(other + 8)
    return rf_swap_bytes(word) < rf_swap_bytes(other_word)


cdef bint log_in_ranges(Span ranges, const uint8_t* address) noexcept nogil:
    """`ranges` holds sorted, disjoint pairs of a first and a last address, of 16 bytes each."""
    cdef size_t middle, low = 0, high = ranges.length // 32
    while low < high:
        middle = (low + high) // 2
        if log_precedes(ranges.text + 32 * middle + 16, address):
            low = middle + 1
        else:
            high = middle
    return low < ranges.length // 32 and not log_precedes(address, ranges.text + 32 * low)


cdef Span log_client_behind(Span forwarded, Span client, Span proxies) noexcept nogil:
    """The last address in the chain that is not a proxy's. A client can forge earlier ones.

    If all are proxies', as on an intranet, return the first.
    """
    cdef uint8_t[16] address
    cdef Span entry, found = Span(NULL, 0), first = Span(NULL, 0)
    cdef Span rest = client
    cdef Span peer = log_next_address(&rest)
    if rest.length == 0 and log_address(peer, address) and not log_in_ranges(proxies, address):
        return peer
    # The field after the User-Agent may hold an upstream's address instead, which has a port.
    cdef bint is_upstream = log_has(forwarded, c":") and log_has(forwarded, c".")
    cdef Span[2] lists = [forwarded, client]
    cdef int i
    for i in range(2 if rest.length else 1):  # A lone peer was just ruled out.
        while lists[i].length:
            entry = log_next_address(&lists[i])
            if not log_address(entry, address):
                continue
            if not log_in_ranges(proxies, address):
                found = entry
            elif first.length == 0 and (i or not is_upstream):
                first = entry
    return found if found.length else first if first.length else peer


cdef inline Span log_client(Span forwarded, Span client, Span proxies) noexcept nogil:
    """The client's address without its port, or its name. Empty if the log has neither."""
    cdef const uint8_t* end = log_end(client)
    if (
        forwarded.length > 1
        or log_seek_any(client.text, end, c",", c":", c'"') < end
    ):
        client = log_client_behind(forwarded, client, proxies)
    return Span(client.text, 0) if log_is_missing(client) else client
