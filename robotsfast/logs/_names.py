"""What the key of a JSON record, or the column of a table, means, going by the words in its name.

A name is cut into words. Its last words are its head, which tells the field: `ClientRequestURI` is
a URI. The words before, and the keys above it, can rule that out (`upstream_addr`) or cast doubt on
it (`image_url`). The core then checks that the value looks right.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from robotsfast._errors import InputError
from robotsfast._text import printable


class Meaning(NamedTuple):
    """Of two keys for one field, the one of lower rank wins. keys.pyx defines the traits."""

    field: str
    rank: int = 0
    traits: tuple[str, ...] = ()


def ranked(names_by_field: Mapping[str, str]) -> dict[str, Meaning]:
    """Where a log has two names for a field, the earlier one wins."""
    return {
        name: Meaning(field, rank)
        for field, names in names_by_field.items()
        for rank, name in enumerate(names.split(), 1)
    }


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FORWARDED = "xforwardedfor forwardedfor xff cfconnectingip trueclientip fastlyclientip xrealip"
_HEADS = ranked(
    {
        "client": "clientip clienthost clientaddress clientaddr cip cliip realip visitorip "
        "remoteip remoteaddr remoteaddress remotehost sourceip srcip sourceaddress ipaddress "
        "ipaddr ip ipv4 ipv6 client remote peer src address addr",
        "forwarded": _FORWARDED,
        "host": "xhostheader hostheader originalhost requesthost httphost reqhost authority "
        "host vhost virtualhost servername domain domainname hostname site",
        "port": "sport serverport",
        "scheme": "scheme csprotocol protocol proto",
        "time": "starttimestamp startutc startlocal starttime ts timeiso8601 timelocal msec "
        "timesec timestamp time datetime date timegenerated timegeneratedutc epoch utc iso8601 "
        "start at when unixtime requesttime endtimestamp endtime day clock t",
        "zone": "timezone tz utcoffset",
        "request": "request requestline firstline req",
        "method": "requestmethod httpmethod method methodname verb",
        "target": "requesturiwithargs uriwithargs pathandquery pathqs fullpath requesturi",
        "url": "xenvoyoriginpath originalurl requesturl url httptarget target href",
        "path": "requestpath uri uristem path pathname stem endpoint resource page",
        "query": "args querystring",
        "marked-query": "uriquery query querystr qs queryparams queryparameters "
        "querystringparameters searchparams search arguments params parameters param",
        "status": "edgeresponsestatus downstreamstatus responsestatus statuscode status "
        "responsecode httpcode code response",
        "bytes": "responsebytes downstreamcontentsize bodybytessent bytessent sentbytes scbytes "
        "responsesize responselength responsebodybytes responsebodysize bodybytes bytesout "
        "byteswritten bodysize size bytes bodylen length",
        "agent": "useragent ua agent browser",
        "referer": "referer referrer",
        "message": "log message textpayload line raw msg body eventoriginal fullmessage "
        "shortmessage logentry logmessage content text",
    }
)
# Clients choose their own headers' names, so among headers only these count.
_HEADERS = ranked(
    {
        "forwarded": _FORWARDED,
        "host": "host authority",
        "agent": "useragent",
        "referer": "referer",
    }
)
# Heads that have other uses. They count only among familiar words, and their values are checked.
_VAGUE = _set(
    """address addr agent arguments at authority body browser client code content domain domainname
    endpoint fullpath host hostname line log message method msg page parameters params path peer
    proto protocol raw remote req request resource response scheme search site size src start
    status t target text verb when bytes ip ipv4 ipv6 ua query param length bodylen bodysize"""
)
_OPEN_TO_ANY_WORD = _set("at ip query ua")  # Vague, but `shopper_ip` is plain enough.
# Words that change nothing, before a head or as the key of an object.
_FAMILIAR = _set(
    """access apache api attributes c cf cli client clf context cs data details downstream edge elb
    entry event extra fields final full haproxy header headers http httpd https info ingress json
    line log logs message meta metadata msg network nginx orig original page parsed payload
    properties proxy public raw real realtime record remote reply req request requested res
    resp response result return sc site source src uri url user viewer visitor web x"""
)
# Words that change nothing after a head, as in `user_agent.original`.
_SUFFIXES = _set(
    """d full header int keyword micros millis ms nano nanos ns original raw s sec str string
    text unix us usec value values"""
)
# A key with one of these words, or under one, is about something else.
_OTHER_THINGS = _set(
    """auth authorization backend cache container cookie cookies db docker dns error errors
    exception file fwd geo geoip id k8s kubernetes location observer origin parent process redirect
    rewrite rewritten session signature span sql ssl stack template tls token trace upstream"""
)
_ABOUT_THE_REPLY = _set("reply res resp response rsp sent")
_OTHER_THINGS_BY_FIELD = {
    "client": _set("agent dest destination dst gateway host lb local node pod s server target"),
    "host": _set("agent beat host peer remote syslog") | _ABOUT_THE_REPLY,
    "status": _set("target"),
    "bytes": _set("cs header headers req request"),
    "time": _set("cert duration elapsed expires last modified processing total") | _ABOUT_THE_REPLY,
    "query": _ABOUT_THE_REPLY,
    "message": _set("req request") | _ABOUT_THE_REPLY,
}
# What lies under one of these was chosen by the client, or worked out from what it chose.
_CLOSED_FIELDS = ("agent", "referer", "query", "marked-query", "forwarded")
_WHOLE_NAMES = {
    "csuristem": Meaning("path", 1, ("encoded",)),  # CloudFront
    "reqpath": Meaning("path", 1, ("lacks-slash",)),  # Akamai
    "requestpath": Meaning("url", 1),  # Traefik
    "proxyip": Meaning("skip"),
    "proxyhost": Meaning("skip"),  # nginx's upstream
    "edgeip": Meaning("skip"),
    "reqtime": Meaning("skip"),
}
_WHOLE_PATHS = {
    "host": Meaning("host", 4 * _HEADS["host"].rank, ("may-be-client",)),
    "serveraddress": Meaning("host", 100),  # OpenTelemetry
    "idorigh": Meaning("client", 1),  # Zeek
}
_HOLDING_ONE = _set("headers metadata request response")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z\d]+")
_GLUED_ON = sorted(
    (word for word in _FAMILIAR | _OTHER_THINGS | {"server", "local"} if len(word) > 2),
    key=len,
    reverse=True,
)
_UNFAMILIAR = 1 << 12  # as LOG_RANK_UNFAMILIAR

# For --field: the columns' names, and then the parts that some logs keep apart.
FIELDS = {
    "ip": "client",
    "time": "time",
    "date": "time",
    "zone": "zone",
    "host": "host",
    "method": "method",
    "target": "url",
    "status": "status",
    "bytes": "bytes",
    "user_agent": "agent",
    "request": "request",
    "path": "path",
    "query": "marked-query",
    "scheme": "scheme",
    "forwarded": "forwarded",
    "referer": "referer",
    "message": "message",
}
_REQUEST_FIELDS = ("request", "target", "url", "path")
# Naming a key for a field also stops these from being looked for.
_RIVALS = {
    "client": ("forwarded",),
    "marked-query": ("query", "unknown"),
    **dict.fromkeys(_REQUEST_FIELDS, _REQUEST_FIELDS),
}
_KEYS_SHOWN = 40
_MAX_PATH_LENGTH = 256


def _unglued(word: str) -> list[str]:
    """`clientrequesturi` as three words, if it ends in a head. Tables often lose capitals."""
    words, rest = [], word
    while rest not in _HEADS:
        if not (first := next((known for known in _GLUED_ON if rest.startswith(known)), "")):
            return [word]
        words.append(first)
        rest = rest[len(first) :]
    return [*words, rest]


@lru_cache(maxsize=1024)
def _words(name: str) -> list[str]:
    name = name.replace("IPv", "Ipv")
    return [word for part in _WORD.findall(name) for word in _unglued(part.lower())]


def _head(above: list[str], words: list[str]) -> tuple[Meaning, str, list[str]] | None:
    """The longest head that ends `words`, and the words before it."""
    for start in range(len(words)):
        if meaning := _HEADS.get(head := "".join(words[start:])):
            before = words[:start]
            if meaning.field == "bytes" and not _ABOUT_THE_REPLY.isdisjoint(above):
                meaning = meaning._replace(rank=1)
            return meaning, head, before
    return None


def _is_headers(words: list[str]) -> bool:
    return bool(words) and words[-1] in ("headers", "header", "hdr", "hdrs")


def _meaning(keys: list[list[str]]) -> Meaning:
    """Of a path of keys, each as its words."""
    *parents, words = keys
    above = [word for parent in parents for word in parent]
    if whole := _WHOLE_PATHS.get("".join([*above, *words]).removeprefix("attributes")):
        return whole
    if above == ["proxy"] and words in (["host"], ["path"]):
        # Vercel's own `host` and `path` are the deployment's and the route's.
        return Meaning(words[0], 1, ("sure",))
    if not words or not _OTHER_THINGS.isdisjoint(above):
        return Meaning("skip")
    if "body" in above and {"req", "request"} & set(above):  # what a client posted
        return Meaning("skip")
    is_suffix = bool(parents) and _SUFFIXES.issuperset(words)
    if is_suffix and (meaning := _meaning(parents)).field not in ("unknown", "skip"):
        return meaning
    if any(map(_is_headers, parents)):
        header = _HEADERS.get("".join(words))
        if header and _is_headers(parents[-1]) and _ABOUT_THE_REPLY.isdisjoint(above):
            return Meaning(header.field, header.rank + 8, ("sure", "holds-keys"))
        return Meaning("skip")
    if _is_headers(words) and words[-2:] != ["host", "header"]:
        if _ABOUT_THE_REPLY.isdisjoint([*above, *words]) and _OTHER_THINGS.isdisjoint(words):
            return Meaning("skip", 0, ("holds-keys", "holds-headers"))
        return Meaning("skip")
    if any((found := _head([], parent)) and found[0].field in _CLOSED_FIELDS for parent in parents):
        return Meaning("skip")
    if whole := _WHOLE_NAMES.get("".join(words)):
        return whole
    found = _head(above, words)
    if is_suffix and (joined := _HEADS.get("".join([*parents[-1], *words]))):
        found = joined, "", []
    while (not found or found[1] in _SUFFIXES) and len(words) > 1 and words[-1] in _SUFFIXES:
        found = _head(above, words := words[:-1])
    if not _OTHER_THINGS.isdisjoint(found[2] if found else words):
        return Meaning("skip")
    if not found:
        return Meaning("unknown", 0, ("holds-keys",))
    (field, rank, _), head, before = found
    context = {*above, *before}
    strange = len(set(before) - _FAMILIAR)
    is_other = context & _OTHER_THINGS_BY_FIELD.get(field.removeprefix("marked-"), set())
    if (
        (is_other and not head.startswith("response"))
        or (strange and head in _VAGUE - _OPEN_TO_ANY_WORD)
        or (head.startswith("domain") and context & {"client", "source"})
        or context & {"refer", "referer", "referrer"}
    ):
        return Meaning("skip", 0, ("holds-keys",))
    rank = 4 * rank + min(len(before), 3)
    rank += _UNFAMILIAR * min(8 * strange + len(set(above) - _FAMILIAR), 200)
    traits = {
        "holds-keys": True,
        "sure": not strange and head not in _VAGUE,
        "may-be-marked": head == "querystring",
    }
    return Meaning(field, rank, tuple(trait for trait, is_so in traits.items() if is_so))


class Names:
    """The meanings of keys, given those that the user named. It notes the keys that it meets."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        if unknown := sorted(set(fields) - set(FIELDS)):
            raise InputError(f"{unknown[0]!r} is not a field; name one of {', '.join(FIELDS)}")
        self._chosen = {key.strip().lower(): FIELDS[name] for name, key in fields.items() if key}
        self._unmet = dict.fromkeys(self._chosen)
        self._settled = {FIELDS[name] for name in fields}
        self._settled.update(*(_RIVALS.get(field, ()) for field in list(self._settled)))
        self._met: dict[str, None] = {}

    def __call__(self, path: tuple[str, ...]) -> Meaning:
        dotted = ".".join(path).strip()
        if dotted and len(self._met) <= _KEYS_SHOWN:
            self._met[dotted] = None
        meaning = self.guess(dotted)
        if path[-1] in _HOLDING_ONE:
            meaning = meaning._replace(traits=(*meaning.traits, "holds-one"))
        if any(key.startswith(f"{dotted.lower()}.") for key in self._chosen):
            return meaning._replace(traits=(*meaning.traits, "holds-keys"))
        return meaning

    def guess(self, dotted: str) -> Meaning:
        if len(dotted) > _MAX_PATH_LENGTH:
            return Meaning("skip")
        return self.settle(dotted, _meaning([_words(key) for key in dotted.split(".")]))

    def settle(self, name: str, guess: Meaning) -> Meaning:
        """The user's word on a name, or else the guess. The end of a path is enough to name it."""
        name = name.lower()
        for key, field in self._chosen.items():
            if name == key or name.endswith(f".{key}"):
                self._unmet.pop(key, None)
                traits = guess.traits if guess.field == field else ()
                return Meaning(field, len(name) - len(key), ("sure", *traits))
        return guess._replace(field="skip") if guess.field in self._settled else guess

    def listing(self) -> str:
        """The keys that were met, to end a message with."""
        keys = list(self._met)
        shown = ", ".join(map(printable, keys[:_KEYS_SHOWN])) + ", ..." * (len(keys) > _KEYS_SHOWN)
        return f" (the log has {shown})" if keys else ""

    def check_all_met(self) -> None:
        for key in self._unmet:
            raise InputError(f"no record has the key {key!r} of --field{self.listing()}")
