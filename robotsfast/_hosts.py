"""The ASCII spelling of a host that holds Unicode or percent-escapes, or is an IPv6 address."""

from functools import lru_cache
from ipaddress import IPv6Address
from urllib.parse import unquote_to_bytes

import idna


@lru_cache(maxsize=1 << 13)  # It takes as long as judging a hundred URLs.
def ascii_host(host: bytes) -> bytes:
    """`host` as a browser would look it up; empty if it cannot be one."""
    try:
        if host.startswith(b"["):
            address = IPv6Address(host[1:-1].decode())
            # Python's releases spell mapped addresses differently, and keys are stored.
            if address.ipv4_mapped:
                return b"[::ffff:%x:%x]" % divmod(int(address.ipv4_mapped), 1 << 16)
            return b"" if address.scope_id else b"[%s]" % address.compressed.encode()
        # Not idna.encode, which refuses hosts in real use: underscores, emoji.
        name = idna.uts46_remap(unquote_to_bytes(host).decode(), std3_rules=False)
    except ValueError:
        return b""
    return b".".join(
        label.encode() if label.isascii() else b"xn--" + label.encode("punycode")
        for label in name.removesuffix(".").split(".")
    )
