# A parsed robots.txt, as Python sees it.

cimport cython
from cpython.object cimport PyObject

cdef enum:
    MAX_REMEMBERED_AGENTS = 256


# Each agent's lookup order, cached because a crawler asks every file about the same agents. The
# tuple is indexed by `takes_any_agent`.
cdef tuple _default_orders = ({}, {})
cdef bytes _ANY_AGENT = b"*", _NO_NAME = b""


cdef inline tuple _default_order(agent, bint takes_any_agent):
    cdef dict known = _default_orders[takes_any_agent]
    names = known.get(agent) if isinstance(agent, str) else None
    if names is None:
        names = unchecked_order(agent) if takes_any_agent else lookup_order(agent)
        if len(known) >= MAX_REMEMBERED_AGENTS:
            known.clear()
        known[agent] = names
    return names


cdef PyObject* chosen_name(const RobotsDocument* document, PyObject* names) noexcept nogil:
    """The first of a tuple of names that the file has a group for, or b"". It is borrowed."""
    cdef Py_ssize_t i
    for i in range(held_tuple_size(names)):
        if has_group(document, span_of_held(held_tuple_item(names, i))):
            return held_tuple_item(names, i)
    if same_bytes(document.text, UNREACHABLE_TEXT):
        return <PyObject*>_ANY_AGENT
    return <PyObject*>_NO_NAME


cdef inline bytes choose_group(const RobotsDocument* document, tuple names):
    return <bytes>chosen_name(document, <PyObject*>names)


cdef list _preferences_called(File file, str wanted):
    cdef list records = []
    for key, record in list_preferences(file):
        if key == wanted:
            records.append(record)
    return records


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Robots:
    """A parsed robots.txt. Made by `parse`."""

    cdef File file
    # Most files are asked about one agent, so the dicts are made only for a second one.
    cdef object first_agent
    cdef Matcher first_matcher
    cdef dict by_agent
    cdef dict by_group
    cdef bint takes_any_agent

    def __cinit__(self, File file not None):
        self.file = file

    def __reduce__(self):
        reopen = parse_for_drop_in if self.takes_any_agent else parse
        return reopen, (self.file.body, self.file.dialect())

    def __repr__(self):
        return f"<robotsfast.Robots, {len(self.file.body)} bytes, dialect {self.dialect!r}>"

    cdef Matcher matcher_for(self, tuple names):
        cdef bytes name = choose_group(&self.file.document, names)
        if self.first_matcher is None:
            self.first_matcher = Matcher(self.file, name)
        if name == self.first_matcher.name:
            return self.first_matcher
        if self.by_group is None:
            self.by_group = {}
        matcher = self.by_group.get(name)
        if matcher is None:
            matcher = self.by_group[name] = Matcher(self.file, name)
        return matcher

    cdef inline Matcher default_matcher(self, agent):
        if agent is self.first_agent and agent is not None:
            return self.first_matcher
        if self.by_agent is not None and isinstance(agent, str):
            matcher = self.by_agent.get(agent)
            if matcher is not None:
                return <Matcher>matcher
        return self._add_agent(agent)

    cdef Matcher _add_agent(self, agent):
        cdef Matcher matcher = self.matcher_for(_default_order(agent, self.takes_any_agent))
        if self.first_agent is None and matcher is self.first_matcher:
            self.first_agent = agent
            return matcher
        if self.by_agent is None:
            self.by_agent = {}
        elif len(self.by_agent) >= MAX_REMEMBERED_AGENTS:
            self.by_agent.clear()
        self.by_agent[agent] = matcher
        return matcher

    @cython.binding(False)
    def allowed(self, url, agent):
        """Whether `agent`, a product token or a whole User-Agent header, may fetch `url`."""
        return <bint>(self.default_matcher(agent).outcome(url, True) & 1)

    def matcher(self, agent, fallback=None):
        """The rules for `agent`. `fallback` lists the groups to try if none names it."""
        if fallback is None:
            return self.default_matcher(agent)
        return self.matcher_for(lookup_order(agent, fallback))

    @property
    def dialect(self):
        return self.file.dialect()

    @property
    def sitemaps(self):
        """The Sitemap values, as written and without repeats."""
        return file_values(self.file, SITEMAP)

    @property
    def host(self):
        """The first Host value, or None."""
        hosts = file_values(self.file, HOST)
        return hosts[0] if hosts else None

    @property
    def groups(self):
        """Each `Group`, in the file's order."""
        return list_groups(self.file, OTHER_LINE)[0]

    @property
    def clean_params(self):
        """A `Record` for each Clean-param line."""
        return list_groups(self.file, CLEAN_PARAM)[1]

    @property
    def content_signals(self):
        """A `Record` for each Content-Signal line."""
        return _preferences_called(self.file, "content-signal")

    @property
    def content_usage(self):
        """A `Record` for each Content-Usage line."""
        return _preferences_called(self.file, "content-usage")


def parse(body, dialect="standard"):
    """Parse a robots.txt, given as bytes or str, in the "standard" or "google" dialect.

    Only a body past the size limit raises (`TooLargeError`). Malformed lines are skipped.
    """
    return Robots(load_file(body, dialect))


def parse_for_drop_in(body, dialect="standard"):
    """As `parse`, but any agent string is accepted, as in the libraries that we replace.

    Stored pickles call this by name.
    """
    cdef Robots robots = Robots(load_file(body, dialect))
    robots.takes_any_agent = True
    return robots
