# Packing one robots.txt into an index, for every agent and use at once.
#
# Each rule is compiled once, into its section's program, so time and size are linear in the file.
# Programs and directories that are already in the index are shared. Packing runs without the GIL,
# so it can overlap with reading a store. It takes the GIL only to have Python parse a preference or
# a new delay.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

cdef enum:
    MAX_SHARED_RECORDS = 1 << 20  # At this size the table is cleared, so some records repeat.
    MAX_DELAY_SECONDS = 1_000_000_000

cdef tuple _FAMILIES = (CONTENT_SIGNAL, CONTENT_USAGE, DISALLOW_AI_TRAINING)
cdef uint64_t[3] _CONTENT_SEEDS = [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9]

# A record already in the index, identified by 95 bits of hash.
cdef struct _Shared:
    uint64_t hash
    uint32_t check
    uint32_t units

cdef struct _Delay:
    uint64_t hash
    int64_t milliseconds  # -1 for a bad value

# A run of agent lines, with a hash of their values.
cdef struct _Group:
    uint64_t agents_hash
    uint32_t first_agent
    uint32_t end_agent

cdef struct _NamedLink:
    Span name
    uint64_t value


cdef uint32_t hash_content(const RobotsDocument* document) noexcept nogil:
    return <uint32_t>hash_seeded(document.text, _CONTENT_SEEDS) | 1 if agent_count(document) else 0


def content_hash(Robots robots not None):
    """The hash by which the log engine identifies a file. It is 0 if the file has no groups."""
    return hash_content(&robots.file.document)


cdef int _compare_groups(const void* left, const void* right) noexcept nogil:
    cdef const _Group* a = <const _Group*>left
    cdef const _Group* b = <const _Group*>right
    if a.agents_hash != b.agents_hash:
        return 1 if a.agents_hash > b.agents_hash else -1
    return 1 if a.first_agent > b.first_agent else -1


cdef int _compare_links(const void* left, const void* right) noexcept nogil:
    """By name, role and section. A name's delays stay in the file's order."""
    cdef const _NamedLink* a = <const _NamedLink*>left
    cdef const _NamedLink* b = <const _NamedLink*>right
    cdef int order = compare_names(a.name, b.name)
    if order:
        return order
    if a.value != b.value and not role_of(a.value) == role_of(b.value) == DELAY:
        return 1 if a.value > b.value else -1
    return (a.name.text > b.name.text) - (a.name.text < b.name.text)


cdef inline bint _share_group(
    const RobotsDocument* document, size_t agent, size_t later
) noexcept nogil:
    return later < agent_count(document) and (
        agent_line(document, later).group_end == agent_line(document, agent).group_end
    )


@cython.internal
@cython.final
cdef class Packer:
    """Appends records to `data`. The index's first `taken_bytes` have already left that buffer.

    `read_preference` holds each use's `UseDefinition.read_line`.
    """

    cdef Buffer data
    cdef size_t taken_bytes
    cdef tuple read_preference
    cdef object read_delay
    cdef HashTable shared  # _Shared
    cdef HashTable delays  # _Delay
    # Working space for the file being packed.
    cdef RobotsDocument document
    cdef Prefilter prefilter
    cdef Buffer groups  # _Group
    cdef Buffer sections  # Section
    cdef Buffer links  # _NamedLink
    cdef Buffer preferences  # PreferenceLine
    cdef Buffer written  # RuleText
    cdef Buffer names

    def __cinit__(self, tuple read_preference not None, read_delay):
        self.read_preference, self.read_delay = read_preference, read_delay

    def __dealloc__(self):
        buffer_release(&self.data)
        release(self.shared.slots)
        release(self.delays.slots)
        self.release_working_space()

    cdef void release_working_space(self) noexcept nogil:
        buffer_release(&self.groups)
        buffer_release(&self.sections)
        buffer_release(&self.links)
        buffer_release(&self.preferences)
        buffer_release(&self.written)
        buffer_release(&self.names)

    cdef uint64_t next_offset(self) except 0 nogil:
        """Where the next record starts, in units."""
        push_zeros(&self.data, -self.data.size % UNIT_BYTES)
        cdef uint64_t units = (self.taken_bytes + self.data.size) // UNIT_BYTES
        if units >> 32:
            with gil:
                raise TooLargeError("an index holds up to 64 GiB")
        return units

    cdef uint64_t _share(self, uint64_t units) except 0 nogil:
        """Deduplicate the record just written at `units`, and return the offset to use for it."""
        cdef size_t start = offset_of(units) - self.taken_bytes
        cdef Span record = Span(self.data.data + start, self.data.size - start)
        cdef uint32_t check = <uint32_t>hash_seeded(record, _CONTENT_SEEDS)
        if self.shared.count == MAX_SHARED_RECORDS:
            table_clear(&self.shared)
        cdef uint64_t hash = hash_bytes(record)
        cdef _Shared* slot = <_Shared*>table_claim(&self.shared, hash, sizeof(_Shared))
        check_memory(NO_MEMORY if slot == NULL else 0)
        if slot.units and slot.check == check:
            self.data.size = start
        else:
            slot.check, slot.units = check, units
        return slot.units

    cdef int pack(self, Span text, bint google, ResponseEntry* entry) except -1 nogil:
        """Pack a `readable_text`, and fill the fields of a zeroed entry that depend on the file."""
        self.sections.size = self.links.size = 0
        prefilter_start(&self.prefilter)
        try:
            check_memory(document_index(&self.document, text, google))
            if find_preferences(&self.document, &self.preferences):
                self._pack_preferences()
            if agent_count(&self.document) or self.links.size:
                entry.file = self._pack_file()
                self._link_delays()
                entry.directory = self._pack_directory()
                entry.prefilter = folded_prefilter(&self.prefilter)
                entry.needles = self.prefilter.needles
        finally:
            document_release(&self.document)
        return 0

    cdef uint64_t _pack_file(self) except 0 nogil:
        """Write the PackedFile, then its new programs, so that one cache miss often loads both."""
        cdef size_t count = self._sort_groups(), sections = self.sections.size // sizeof(Section)
        cdef const _Group* groups = <_Group*>self.groups.data
        cdef size_t start = 0, i
        for i in range(count):
            sections += i == 0 or groups[i].agents_hash != groups[i - 1].agents_hash
        cdef uint64_t units = self.next_offset()
        push_zeros(&self.data, sizeof(PackedFile) + sections * sizeof(Section))
        for i in range(1, count + 1):
            if i == count or groups[i].agents_hash != groups[start].agents_hash:
                self._pack_groups(groups + start, i - start)
                start = i
        cdef PackedFile* file = <PackedFile*>(self.data.data + offset_of(units) - self.taken_bytes)
        file.content_hash = hash_content(&self.document)
        memcpy(file + 1, self.sections.data, self.sections.size)
        return units

    cdef Py_ssize_t _sort_groups(self) except -1 nogil:
        """List the groups so that those of one section are together, and return how many."""
        cdef const RobotsDocument* document = &self.document
        cdef _Group group = _Group(0, 0, 0)
        cdef size_t agent
        cdef Span value
        self.groups.size = 0
        for agent in range(agent_count(document)):
            value = agent_value(document, agent)
            group.agents_hash = hash_pair(group.agents_hash, hash_bytes(value))
            group.end_agent = agent + 1
            if not _share_group(document, agent, agent + 1):
                push_bytes(&self.groups, &group, sizeof(_Group))
                group = _Group(0, agent + 1, 0)
        cdef size_t count = self.groups.size // sizeof(_Group)
        if count > 1:
            qsort(self.groups.data, count, sizeof(_Group), _compare_groups)
        return count

    cdef LineReader _read_group(self, const _Group* group, uint32_t lines_before) noexcept nogil:
        cdef const AgentLine* last = agent_line(&self.document, group.end_agent - 1)
        cdef const uint8_t* text = self.document.text.text
        return LineReader(
            text, text + last.next_line, text + last.group_end, last.line - lines_before,
            self.document.google,
        )

    cdef int _pack_groups(self, const _Group* groups, size_t count) except -1 nogil:
        cdef uint32_t lines_before = agent_line(&self.document, groups.end_agent - 1).line
        cdef Compiling compiling
        cdef LineReader reader
        cdef Rules rules
        cdef size_t i
        start_compiling(&compiling, &rules, &self.document)
        try:
            for i in range(count):
                reader = self._read_group(groups + i, lines_before)
                check_memory(add_group(&compiling, &reader, False))
            check_memory(finish_compiling(&compiling, not rules.google))
            self.written.size = 0
            for i in range(count if _has_rewritten_line(&rules) else 0):
                self._push_rewritten_rules(&rules, self._read_group(groups + i, lines_before))
            return self._add_section(&rules, ACCESS_RULES, lines_before, groups[0])
        finally:
            buffer_release(&compiling.rest)
            rules_release(&rules)

    cdef int _push_rewritten_rules(self, const Rules* rules, LineReader reader) except -1 nogil:
        """Save the original text of each rule that cannot be recovered from its pattern."""
        cdef RawRecord record
        while next_record(&reader, &record):
            if record.kind in (ALLOW, DISALLOW) and is_pattern(record.value):
                if index_folder_bytes(rules, &record) or (
                    needs_rewriting(rules, &record) and self._is_changed(record.value, rules.google)
                ):
                    push_rule_text(&self.written, record.line, record.value)
        return 0

    cdef bint _is_changed(self, Span rule, bint google) except -1 nogil:
        """Whether rewriting changes a rule. It often only finds that its escapes are in order."""
        cdef uint8_t* room = buffer_room(&self.names, 3 * rule.length + NORMALIZE_SLACK)
        cdef size_t i
        check_memory(NO_MEMORY if room == NULL else 0)
        for i in range(1, rule.length):
            if rule.text[i - 1] == rule.text[i] == c"*":
                return True
        return not same_bytes(rule, Span(room, normalize_rule(rule, google, room) - room))

    cdef int _add_section(
        self, const Rules* rules, uint8_t role, uint32_t lines_before, _Group agents
    ) except -1 nogil:
        cdef Section section = Section(0, lines_before)
        cdef uint64_t weight = 0, units
        if pattern_count(rules):
            units = self.next_offset()
            push_program(&self.data, rules, &self.written)
            section.program = self._share(units)
            prefilter_add(&self.prefilter, rules)
            weight = catch_all_rank(rules) >> 32
        self._link(agents, link_value(role, self.sections.size // sizeof(Section), weight))
        return push_bytes(&self.sections, &section, sizeof(Section))

    cdef int _link(self, _Group agents, uint64_t value) except -1 nogil:
        """Link each name of some agent lines, or the empty name if there are none."""
        cdef _NamedLink link = _NamedLink(Span(self.document.text.text, 0), value)
        cdef size_t[2] lengths
        cdef size_t agent, i
        if not agents.end_agent:
            push_bytes(&self.links, &link, sizeof(_NamedLink))
        for agent in range(agents.first_agent, agents.end_agent):
            link.name = agent_value(&self.document, agent)
            name_lengths(link.name, self.document.google, lengths)
            for i in range(1 + (lengths[0] != lengths[1])):
                link.name.length = lengths[i]
                if lengths[i]:
                    push_bytes(&self.links, &link, sizeof(_NamedLink))
        return 0

    cdef int _link_delays(self) except -1 nogil:
        """Give each agent line the first valid Crawl-delay below it in its group."""
        cdef LineReader reader = read_document(&self.document)
        cdef _Group waiting = _Group(0, 0, 0)
        cdef RawRecord record
        cdef int64_t delay
        if not mentions(self.document.text, "delay", 5):
            return 0
        while next_record(&reader, &record):
            if record.kind == USER_AGENT:
                if not _share_group(&self.document, waiting.first_agent, waiting.end_agent):
                    waiting.first_agent = waiting.end_agent
                waiting.end_agent += 1
            elif record.kind == CRAWL_DELAY and waiting.first_agent < waiting.end_agent:
                delay = self._milliseconds(record.value)
                if delay >= 0:
                    self._link(waiting, link_value(DELAY, 0, delay))
                    waiting.first_agent = waiting.end_agent
        return 0

    cdef int64_t _milliseconds(self, Span value) except -2 nogil:
        cdef const _Delay* known = <_Delay*>table_get(&self.delays, hash_bytes(value))
        return known.milliseconds if known else self._read_new_delay(value)

    cdef int64_t _read_new_delay(self, Span value) except -2 with gil:
        seconds = self.read_delay(str_of(value))
        if self.delays.count == MAX_SHARED_RECORDS:
            table_clear(&self.delays)
        cdef _Delay* slot = <_Delay*>table_claim(&self.delays, hash_bytes(value), sizeof(_Delay))
        check_memory(NO_MEMORY if slot == NULL else 0)
        slot.milliseconds = -1 if seconds is None else round(1000 * min(seconds, MAX_DELAY_SECONDS))
        return slot.milliseconds

    cdef uint64_t _pack_directory(self) except 0 nogil:
        cdef _NamedLink* named = <_NamedLink*>self.links.data
        cdef size_t count = self.links.size // sizeof(_NamedLink), start = 0, i
        cdef uint64_t units = self.next_offset()
        cdef size_t head_at = self.data.size
        if count > 1:
            qsort(named, count, sizeof(_NamedLink), _compare_links)
        push_zeros(&self.data, sizeof(Directory))
        self.names.size = 0
        for i in range(1, count + 1):
            if i == count or compare_names(named[i].name, named[start].name):
                self._pack_links(named + start, i - start)
                start = i
        (<Directory*>(self.data.data + head_at))[0] = Directory(
            (self.data.size - head_at - sizeof(Directory)) // sizeof(Link), self.names.size,
            same_bytes(self.document.text, UNREACHABLE_TEXT), 0,
        )
        if self.names.size:
            push_bytes(&self.data, self.names.data, self.names.size)
        return self._share(units)

    cdef int _pack_links(self, const _NamedLink* named, size_t count) except -1 nogil:
        """Write one name's sorted links, dropping repeats and all delays but the first."""
        cdef Span name = named.name
        cdef Link link = Link(self.names.size, name.length, 0)
        cdef size_t i
        for i in range(count):
            name.text = min(name.text, named[i].name.text)
            if i == 0 or not (
                named[i].value == link.value
                or role_of(named[i].value) == role_of(link.value) == DELAY
            ):
                link.value = named[i].value
                push_bytes(&self.data, &link, sizeof(Link))
        return push_bytes(&self.names, name.text, name.length)

    cdef int _pack_preferences(self) except -1 with gil:
        """Pack the preference lines of each role that has at least one refusal."""
        cdef dict sections = {}, refusing = {}
        cdef const PreferenceLine* line
        cdef uint32_t last_run_end = 0
        cdef size_t agent, i
        agents = ()
        for i in range(preference_count(&self.preferences)):
            line = preference_at(&self.preferences, i)
            if line.end_agent != last_run_end:
                values, last_run_end = [], line.end_agent
                for agent in range(line.first_agent, line.end_agent):
                    values.append(bytes_of(agent_value(&self.document, agent)))
                agents = b"\n".join(values)
            key = KIND_NAMES[line.record.kind]
            value = bytes_of(line.record.value).decode("utf-8", "surrogateescape")
            role = FIRST_PREFERENCE + _FAMILIES.index(family_of(line.record.kind))
            for read in self.read_preference:
                path, refuses = read(key, value)
                if refuses is not None:
                    entries, texts = sections.setdefault(
                        (role, agents), ([], [], line.first_agent, line.end_agent)
                    )[:2]
                    entries.append((line.record.line, path, refuses))
                    texts.append(utf8_of(f"{_types.PREFERENCE_KEYS[key]}: {value}"))
                    refusing[role] = refusing.get(role) or refuses
                role += FAMILY_COUNT
        for (role, _), (entries, texts, first_agent, end_agent) in sections.items():
            if refusing[role]:
                self._pack_family(role, entries, texts, _Group(0, first_agent, end_agent))
        return 0

    cdef int _pack_family(
        self, uint8_t role, list entries, list texts, _Group agents
    ) except -1:
        cdef Rules rules
        memset(&rules, 0, sizeof(Rules))
        self.written.size = 0
        for entry, text in zip(entries, texts):
            push_rule_text(&self.written, entry[0], span_of(text))
        try:
            preferences_compile(&rules, &self.document, entries)
            return self._add_section(&rules, role, 0, agents)
        finally:
            rules_release(&rules)


cdef inline bint _has_rewritten_line(const Rules* rules) noexcept nogil:
    cdef const Pattern* pattern
    cdef size_t i
    for i in range(pattern_count(rules) if rules.rewritten.size else 0):
        pattern = pattern_at(rules, i)
        if pattern.offset >= rules.source.length and line_of(pattern):
            return True
    return False
