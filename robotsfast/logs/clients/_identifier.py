"""Which bot a User-Agent header stands for."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from robotsfast._agents import APPLE_MESSAGES, BROWSER_WORDS, header_names, is_header
from robotsfast._bots import BOTS, Kind, Purpose, bot_named
from robotsfast._core import LogAgents
from robotsfast.logs.clients._crawlers import crawler_list
from robotsfast.logs.clients._kinds import SAYS_BOT, Claim, claim_parts, classify, is_service
from robotsfast.logs.clients._signs import HARMLESS, VOCABULARY

_WORD_BREAKS = re.compile(r"[\s+:/\"]+")
_GREETING = re.compile(r"(?i)^(?:via|hello from|built with|this is(?: an?| the)?) ")
# These open a header whose sender is named later, as in "http.rb/5.1 (Mastodon/4.2; ...)".
_LANGUAGES = frozenset({"http.rb", "java", "php", "python", "ruby"})
_SHARED_SOFTWARE = (["http-library"], ["browser-automation"])


class BotInfo(NamedTuple):
    name: str
    operator: str | None
    purpose: Purpose
    obeys: bool  # whether it can violate
    kind: Kind
    is_presumed: bool = False  # It is a crawler only because it says "bot".


_UNNAMED = "Unnamed bots"
_PAST_THE_LIMIT = "Other unlisted bots"
# People's own devices send these, so they have no operator whose addresses they must come from.
_LINK_PREVIEWS = {APPLE_MESSAGES: "Apple Messages", "whatsapp": "WhatsApp"}


def _as_words(name: bytes) -> str:
    text = _WORD_BREAKS.sub(" ", name.decode("utf-8", "ignore"))
    return _GREETING.sub("", text.rstrip(" .-_"))


class HeaderTraits(NamedTuple):
    """What a header's words show, whether or not any list names it. See signs.pyx."""

    header: bytes  # without a phone's model
    is_bot: bool
    is_app: bool
    own_name: bytes | None  # None once the limit on distinct names is reached
    is_name_clear: bool

    @property
    def text(self) -> str:
        return self.header.decode("utf-8", "replace")

    @property
    def name(self) -> str:
        return _as_words(self.own_name or b"")


class BotIdentifier:
    """The core's `agents` picks out the headers that may be bots', and `identify` names them."""

    def __init__(self) -> None:
        self._crawlers = crawlers = crawler_list()
        self.agents = LogAgents(
            crawlers.needles,
            crawlers.unanchored,
            crawlers.matches,
            VOCABULARY,
            HARMLESS,
            [word.encode() for word in BROWSER_WORDS],
            claim_parts(),
        )
        self.add_names([*BOTS, "facebot"])

    def add_names(self, names: Iterable[str]) -> None:
        """Treat a header that holds one of these lower-case names as a bot's."""
        self.agents.add_names([name.encode("utf-8", "replace") for name in names])

    def identify(self, header: str, pattern: int, groups: Mapping[str, str]) -> BotInfo | None:
        """`groups` has the agents that the site's robots.txt names: lower case -> as written."""
        traits = HeaderTraits(*self.agents.read(header.encode("utf-8", "replace"), True))
        name = self._name(traits, pattern, groups)
        if name is None:
            return None
        bot = self.named(name, traits.text, pattern)
        return bot._replace(is_presumed=False) if name.lower() in groups else bot

    def _name(self, traits: HeaderTraits, pattern: int, groups: Mapping[str, str]) -> str | None:
        for name in header_names(traits.text):
            # A group for "Pinterest" means its crawler, and not the people in its app.
            if name in BOTS or name == APPLE_MESSAGES or (name in groups and not traits.is_app):
                return groups.get(name, name)
        listed = self._crawlers.name(pattern) if pattern >= 0 else ""
        if not traits.is_bot:
            return listed or None
        own = traits.name
        is_same = f"{own} ".lower().startswith(f"{listed} ".lower())
        is_clear = own and traits.is_name_clear and own.lower() not in _LANGUAGES
        if listed and (is_same or not is_clear):
            # A name in the table would have been found above, unless it is only mentioned.
            own = (own or _UNNAMED) if listed.lower() in BOTS else listed
        return own or (_PAST_THE_LIMIT if traits.own_name is None else _UNNAMED)

    def named(self, name: str, header: str = "", pattern: int = -1) -> BotInfo:
        """Describe a client by its name and, where that says too little, by its header."""
        key = name.lower()
        if key in _LINK_PREVIEWS:
            return BotInfo(_LINK_PREVIEWS[key], None, "user-triggered", False, "service")
        if known := bot_named(key):
            token = known.token if key in BOTS else name
            return BotInfo(token, known.operator, known.purpose, known.obeys, known.kind)
        if (family := BOTS.get(key.partition("-")[0])) and family.purpose == "seo":
            return self.named(family.token)
        own = "" if name in (_UNNAMED, _PAST_THE_LIMIT) else name
        in_name, index = self._claims(own), self._by_pattern.get(key, -1)
        if index < 0:
            index = self._by_example.get(key, -1)
        if index < 0:
            product = f"{own}/1.0 ".encode("utf-8", "replace")
            index = self.agents.first_match(product, whole_words=not in_name & SAYS_BOT)
        # The header may only mention a listed client. That can spare it, but not accuse it.
        if index < 0 and pattern >= 0 and is_service(self._crawlers.entries[pattern]):
            index = pattern
        entry = self._crawlers.entries[index] if index >= 0 else {}
        in_name |= self._claims(self._crawlers.name(index) if entry else "")
        kind, purpose, is_presumed = classify(own, in_name, self._claims(header), entry)
        # A crawler that gives no name but its HTTP library's is not that library's other users.
        if entry.get("tags") in _SHARED_SOFTWARE and kind == "crawler":
            name = name if in_name & SAYS_BOT else _UNNAMED
        return BotInfo(name, None, purpose, kind == "crawler", kind, is_presumed)

    def _claims(self, text: str) -> Claim:
        return Claim(self.agents.claims(text.encode("utf-8", "replace")))

    @cached_property
    def _by_pattern(self) -> dict[str, int]:
        return {entry["pattern"].lower(): at for at, entry in enumerate(self._crawlers.entries)}

    @cached_property
    def _by_example(self) -> dict[str, int]:
        """The list's entries, by the lower-case names that their examples give."""
        found: dict[str, int] = {}
        for index, entry in enumerate(self._crawlers.entries):
            for example in entry.get("instances", ()):
                _, _, _, name, is_clear = self.agents.read(example.encode(), False)
                if name and is_clear:
                    found.setdefault(_as_words(name).lower(), index)
        return found


def describe(agent: str) -> BotInfo:
    """The bot that `logs` would report for a name or a whole header."""
    identifier = BotIdentifier()
    if not is_header(agent):
        return identifier.named(agent.strip())
    pattern = identifier.agents.signature(agent.encode("utf-8", "replace"))[1]
    return identifier.identify(agent, pattern, {}) or identifier.named(_UNNAMED)
