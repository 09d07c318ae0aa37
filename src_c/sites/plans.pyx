# Query plans: the rule sets that a URL must pass, given a query and a file's directory.
#
# A rule set is the sections that one group name has in one role; the best rule among them decides.
# Agents that a file treats alike share a set, so many agents cost little more than one. A plan is
# made once for each query and directory.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memset

cdef struct RuleSet:
    uint32_t first_section  # In `QueryPlanner.sections`.
    uint32_t section_count
    uint32_t mask_at  # In `QueryPlanner.masks`: a bit for each agent that obeys it.
    uint8_t reason  # The Reason for a URL that it refuses.
    uint8_t refusal  # The code of such a URL.
    uint8_t is_first_agents

cdef enum:
    VERDICT = 1
    EVIDENCE = 2

# A range of rule sets. Where several refuse a URL, the first gives the deciding rule.
cdef struct QueryPlan:
    uint32_t first_set
    uint32_t end_set
    uint8_t code  # For a URL that the prefilter rules out.
    # The prefilter can name no rule, so it gives no evidence if a catch-all rule decides.
    uint8_t prefilter_gives  # VERDICT and EVIDENCE; neither if there are no sets.

cdef struct _PlanSlot:
    uint64_t key
    QueryPlan plan

cdef uint32_t _queries_made = 0


cdef inline uint64_t pair_key(uint32_t high, uint32_t low) noexcept nogil:
    """A key for `table_get` that no other pair has. `high` must be under 2 ** 31."""
    cdef uint64_t pair = <uint64_t>1 << 63 | <uint64_t>high << 32 | low
    return rf_rotate_right(pair * 0x9E3779B97F4A7C15ULL, 44)


def _are_names(order):
    return type(order) is tuple and set(map(type, order)) <= {bytes}


@cython.final
cdef class IndexQuery:
    """What is asked of every site: may these agents fetch a URL, and may it serve a use?

    `orders` holds each agent's `lookup_order`. `uses` is a range of use numbers, and `usage_groups`
    names the groups that stand for those uses. With `only_advises`, a preference that refuses gives
    URL_OPTED_OUT in place of URL_DISALLOWED. Without it there is a use, so twins count too.
    The other extended codes are given only with `has_extended_codes`.
    """

    cdef tuple orders
    cdef tuple usage_groups
    cdef uint8_t first_role, end_role
    cdef bint only_advises, has_extended_codes
    cdef size_t mask_bytes
    cdef uint32_t number  # Its part of a cached plan's key.

    def __cinit__(
        self, tuple orders not None, uses, tuple usage_groups not None, bint only_advises,
        bint has_extended_codes,
    ):
        global _queries_made
        if not all(map(_are_names, (*orders, usage_groups))):
            raise TypeError("names must be tuples of bytes")
        self.orders, self.usage_groups = orders, usage_groups
        self.first_role = FIRST_PREFERENCE + FAMILY_COUNT * uses.start
        self.end_role = FIRST_PREFERENCE + FAMILY_COUNT * uses.stop
        self.only_advises, self.has_extended_codes = only_advises, has_extended_codes
        self.mask_bytes = len(orders) // 8 + 1
        self.number = _queries_made = (_queries_made + 1) % (1 << 30)


@cython.internal
@cython.final
cdef class QueryPlanner:
    """The plans made so far for one index, whose view it borrows."""

    cdef IndexView* view
    cdef HashTable plans  # _PlanSlot
    cdef Buffer sets  # RuleSet
    cdef Buffer sections  # uint32_t
    cdef Buffer masks
    cdef Buffer groups  # size_t: the links of the groups that the query's agents obey.

    def __dealloc__(self):
        self.clear()

    cdef void clear(self) noexcept:
        release(self.plans.slots)
        memset(&self.plans, 0, sizeof(HashTable))
        buffer_release(&self.sets)
        buffer_release(&self.sections)
        buffer_release(&self.masks)
        buffer_release(&self.groups)

    cdef size_t size_bytes(self) noexcept:
        return (
            table_bytes(&self.plans) + self.sets.capacity + self.sections.capacity
            + self.masks.capacity
        )

    cdef inline RuleSet* rule_set(self, uint32_t number) noexcept nogil:
        return <RuleSet*>self.sets.data + number

    cdef inline const uint32_t* sections_of(self, const RuleSet* rule_set) noexcept nogil:
        return <uint32_t*>self.sections.data + rule_set.first_section

    cdef inline const QueryPlan* plan(self, IndexQuery query, uint32_t directory) except NULL nogil:
        """The cached or new plan for a directory. The pointer is valid until the next is made."""
        cdef uint64_t key = pair_key(query.number, directory)
        cdef _PlanSlot* slot = <_PlanSlot*>table_get(&self.plans, key)
        return self._make_plan(key, query, directory) if rf_unlikely(slot == NULL) else &slot.plan

    cdef inline int plan_each(
        self, IndexQuery query, const ResponseEntry** entries, size_t count, QueryPlan* plans
    ) except -1 nogil:
        cdef HashTable known = self.plans  # This copy can stay in registers.
        cdef uint32_t number = query.number
        cdef const _PlanSlot* slot
        cdef size_t i
        for i in range(count):
            slot = <_PlanSlot*>table_get(&known, pair_key(number, entries[i].directory))
            if rf_unlikely(slot == NULL):
                plans[i] = self.plan(query, entries[i].directory)[0]
                known = self.plans
            else:
                plans[i] = slot.plan
        return 0

    cdef const QueryPlan* plan_of_group(self, uint32_t units, size_t link) except NULL nogil:
        """The plan for an agent that obeys the group name at `link`. It has one set, or none."""
        cdef uint64_t key = pair_key(1 << 30 | link, units)
        cdef _PlanSlot* slot = <_PlanSlot*>table_get(&self.plans, key)
        if slot != NULL:
            return &slot.plan
        cdef DirectoryView directory = view_directory(self.view, units)
        cdef QueryPlan plan = self._empty_plan()
        self._push_sections(&directory, link, ACCESS_RULES)
        self._add_set(&plan, 0, RuleSet(0, 0, 0, BY_RULE, URL_DISALLOWED, True), 0)
        return self._keep(key, plan)

    cdef const QueryPlan* _keep(self, uint64_t key, QueryPlan plan) except NULL nogil:
        cdef _PlanSlot* slot = <_PlanSlot*>table_claim(&self.plans, key, sizeof(_PlanSlot))
        check_memory(NO_MEMORY if slot == NULL else 0)
        slot.plan = plan
        return &slot.plan

    cdef QueryPlan _empty_plan(self) noexcept nogil:
        cdef uint32_t count = self.sets.size // sizeof(RuleSet)
        self.sections.size = self._used_sections() * sizeof(uint32_t)
        return QueryPlan(count, count, URL_ALLOWED, 0)

    cdef const QueryPlan* _make_plan(
        self, uint64_t key, IndexQuery query, uint32_t units
    ) except NULL nogil:
        cdef DirectoryView directory = view_directory(self.view, units)
        cdef QueryPlan plan = self._empty_plan()
        cdef RuleSet kind = RuleSet(0, 0, 0, BY_RULE, URL_DISALLOWED, False)
        cdef PyObject* names = <PyObject*>query.usage_groups
        cdef size_t above_groups = find_name(&directory, Span(directory.names.text, 0)), link, i
        cdef uint32_t weight
        cdef uint8_t role
        if directory.is_outage:
            kind.reason = BY_OUTAGE
            kind.refusal = URL_UNREACHABLE if query.has_extended_codes else URL_DISALLOWED
        self._add_agents(&plan, query, &directory, kind)
        kind.reason = BY_PREFERENCE
        kind.refusal = URL_OPTED_OUT if query.only_advises else URL_DISALLOWED
        for i in range(held_tuple_size(names)):
            link = find_group(&directory, span_of_held(held_tuple_item(names, i)))
            self._add_set(&plan, self._push_sections(&directory, link, ACCESS_RULES), kind, 0)
        for i in range(self.groups.size // sizeof(size_t)):
            for role in range(query.first_role, query.end_role):
                weight = self._push_sections(&directory, above_groups, role)
                link = (<size_t*>self.groups.data)[i]
                weight = max(weight, self._push_sections(&directory, link, role))
                self._add_set(&plan, weight, kind, 0)
        return self._keep(key, plan)

    cdef int _add_agents(
        self, QueryPlan* plan, IndexQuery query, const DirectoryView* directory, RuleSet kind
    ) except -1 nogil:
        """Add the access rules of each agent, and list in `groups` the names that they obey."""
        cdef PyObject* orders = <PyObject*>query.orders
        cdef PyObject* order
        cdef RuleSet* obeyed = NULL
        cdef size_t agent, link, last_link = -1, i
        self.groups.size = 0
        for agent in range(held_tuple_size(orders)):
            order = held_tuple_item(orders, agent)
            link = 0 if directory.is_outage else directory.link_count
            for i in range(held_tuple_size(order)):
                if link == directory.link_count:
                    link = find_group(directory, span_of_held(held_tuple_item(order, i)))
            if link != last_link:
                last_link, kind.is_first_agents = link, agent == 0
                push_bytes(&self.groups, &link, sizeof(size_t))
                i = self._add_set(
                    plan, self._push_sections(directory, link, ACCESS_RULES), kind, query.mask_bytes
                )
                obeyed = self.rule_set(i) if i < plan.end_set else NULL
            if obeyed != NULL:
                self.masks.data[obeyed.mask_at + agent // 8] |= 1 << agent % 8
        return 0

    cdef int64_t _push_sections(
        self, const DirectoryView* directory, size_t first, uint8_t role
    ) except -1 nogil:
        """List a name's sections of one role for the next set, and return their greatest weight."""
        cdef uint32_t weight = 0, section
        cdef size_t link = first
        cdef uint64_t value
        while is_same_name(directory, first, link):
            value, link = directory.links[link].value, link + 1
            if role_of(value) == role and weight_of(value):
                section, weight = section_of(value), max(weight, weight_of(value))
                push_bytes(&self.sections, &section, sizeof(uint32_t))
        return weight

    cdef inline uint32_t _used_sections(self) noexcept nogil:
        if not self.sets.size:
            return 0
        cdef const RuleSet* last = self.rule_set(self.sets.size // sizeof(RuleSet) - 1)
        return last.first_section + last.section_count

    cdef int64_t _add_set(
        self, QueryPlan* plan, uint32_t weight, RuleSet added, size_t mask_bytes
    ) except -1 nogil:
        """Make a set of the sections just listed, unless the plan has it, and return its number.

        With no sections there is no set, and the number is `end_set`.
        """
        cdef const RuleSet* other
        cdef uint32_t number
        added.first_section = self._used_sections()
        added.section_count = self.sections.size // sizeof(uint32_t) - added.first_section
        if not added.section_count:
            return plan.end_set
        for number in range(plan.first_set, plan.end_set):
            other = self.rule_set(number)
            if other.section_count == added.section_count and not memcmp(
                self.sections_of(other), self.sections_of(&added), 4 * added.section_count
            ):
                self.sections.size = added.first_section * sizeof(uint32_t)
                return number
        added.mask_at = self.masks.size
        push_zeros(&self.masks, mask_bytes)
        push_bytes(&self.sets, &added, sizeof(RuleSet))
        if weight > 1:
            plan.prefilter_gives = VERDICT
        elif not plan.prefilter_gives:
            plan.prefilter_gives = VERDICT | EVIDENCE
        plan.code = plan.code if weight & 1 else stricter_code(plan.code, added.refusal)
        plan.end_set += 1
        return plan.end_set - 1


cdef inline uint8_t stricter_code(uint8_t code, uint8_t refusal) noexcept nogil:
    """A URL's code after one more set refuses it. URL_OPTED_OUT never hides a real refusal."""
    return refusal if refusal != URL_OPTED_OUT or code == URL_ALLOWED else code
