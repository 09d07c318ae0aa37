# The lazy DFA: an automaton over the trie, built one transition at a time as paths need it.
#
# A state is a rank, a set of active stars, and a set of "places": the positions inside trie labels
# that the latest bytes have reached. A star stays active once it is reached, so states with the
# same stars share a "base": the state with those stars and no places. A state's transition is its
# base's, which is already cached, plus the few places that survive the byte.
#
# There are three kinds. OF_VERDICTS and OF_LINES keep the best rank so far in the base, and drop
# whatever cannot beat it. OF_VERDICTS rounds that rank up to the next change of verdict, so it has
# few distinct ranks. OF_LINES may need a copy of each state for each rule. OF_RANKS needs no
# copies, but is slower: a state holds only the rank that its last byte matched, and the caller
# tracks the best.
#
# Transitions are stored by column (byte class), so a step is one load, and only its index depends
# on the previous step. There can be exponentially many states. When the budget, the 16-bit state
# numbers or the work limit runs out, the DFA freezes, and a missing transition gives NO_ROOM.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

# Special values of a transition. Every byte leads from each of them back to itself.
cdef enum:
    NOT_BUILT = 0
    NOT_NORMAL = 1  # The text must be normalised from here on.
    FIRST_STATE = 2
    IDLE = FIRST_STATE  # Settled, and never reached. It pads a row of lanes.
    NO_ROOM = NOT_BUILT  # As the result of building.

cdef enum:
    UNSETTLED = -1  # In place of an outcome.
    MAX_STATES = 65536
    MAX_PLACES = 64
    MAX_STARS = 256
    MAX_DFA_WORK = 1 << 24  # Places and stars stepped, about 0.1 s.

cdef enum:
    OTHER_COLUMN = 0  # Bytes that no pattern holds.
    NOT_NORMAL_COLUMN = 1
    END_COLUMN = 2

cdef enum DfaKind:
    OF_LINES
    OF_VERDICTS
    OF_RANKS

# Shared between threads; `used` changes atomically.
cdef struct DfaBudget:
    int64_t limit
    int64_t used

# A state's output in an OF_RANKS DFA.
cdef struct Ranks:
    uint64_t matched
    uint64_t reach  # No later byte can match anything better.

# An item is a trie node in its high half, and in its low half how much of the label has matched.
cdef struct _State:
    uint64_t best
    uint32_t first_item  # A base's items are its stars; another state's are its places.
    uint16_t item_count
    uint16_t base
    uint32_t hash

cdef struct _Draft:
    uint64_t best
    size_t place_count
    size_t star_count
    bint overflowed
    uint64_t[MAX_PLACES] places
    uint64_t[MAX_STARS] stars

# One owner at a time. It borrows `trie` and `budget`.
cdef struct LazyDfa:
    (uint16_t*)[256] raw_columns  # By byte of a URL as given; "#" ends the path.
    (uint16_t*)[256] normal_columns  # By byte of a normalised path; "#" ends it.
    _State* states  # The one allocation, which also holds the next three.
    void* outputs  # By state: Ranks, or else an int32_t outcome.
    uint16_t* slots  # An open-addressed index of `states`, twice their capacity.
    uint16_t* cells
    Buffer items  # uint64_t
    const Trie* trie
    DfaBudget* budget
    size_t state_count
    size_t capacity
    size_t max_states
    size_t column_count
    int64_t size_bytes
    int64_t work
    uint32_t start  # The state after the leading "/".
    uint64_t start_rank  # The best rank matched by then.
    DfaKind kind
    bint google
    bint frozen
    bint over_budget
    uint8_t[256] column_of


cdef bint _charge(LazyDfa* dfa, int64_t size_bytes) noexcept nogil:
    if rf_atomic_add(&dfa.budget.used, size_bytes) > dfa.budget.limit and size_bytes > 0:
        rf_atomic_add(&dfa.budget.used, -size_bytes)
        dfa.over_budget = True
        return False
    dfa.size_bytes += size_bytes
    return True


cdef inline size_t _stride(size_t capacity) noexcept nogil:
    """Padding stops the busy first rows of long columns from competing for the same cache sets."""
    return capacity + 160 * (capacity >= 512)


cdef inline uint16_t* _column(const LazyDfa* dfa, size_t column) noexcept nogil:
    return dfa.cells + column * _stride(dfa.capacity)


cdef inline size_t _output_bytes(const LazyDfa* dfa) noexcept nogil:
    return sizeof(Ranks) if dfa.kind == OF_RANKS else sizeof(int32_t)


cdef inline int64_t _block_bytes(const LazyDfa* dfa, size_t capacity) noexcept nogil:
    if capacity == 0:
        return 0
    return (
        capacity * (sizeof(_State) + _output_bytes(dfa) + 2 * sizeof(uint16_t))
        + dfa.column_count * _stride(capacity) * sizeof(uint16_t)
    )


cdef void _point_bytes_at_columns(LazyDfa* dfa) noexcept nogil:
    cdef size_t byte
    for byte in range(256):
        dfa.normal_columns[byte] = _column(dfa, dfa.column_of[byte])
        dfa.raw_columns[byte] = (
            dfa.normal_columns[byte] if is_always_kept(byte, dfa.google)
            else _column(dfa, NOT_NORMAL_COLUMN)
        )
    dfa.raw_columns[c"#"] = dfa.normal_columns[c"#"]


cdef bint _grow_dfa(LazyDfa* dfa) noexcept nogil:
    cdef size_t old_capacity = dfa.capacity, capacity = max(64, 2 * old_capacity), i, slot
    cdef int64_t extra_bytes = _block_bytes(dfa, capacity) - _block_bytes(dfa, old_capacity)
    cdef void* old_outputs = dfa.outputs
    cdef _State* old_states = dfa.states
    cdef uint16_t* old_cells = dfa.cells
    if capacity > dfa.max_states or not _charge(dfa, extra_bytes):
        return False
    cdef _State* block = <_State*>allocate_zeros(_block_bytes(dfa, capacity), 1)
    if block == NULL:
        _charge(dfa, -extra_bytes)
        return False
    dfa.capacity = capacity
    dfa.states = block
    dfa.outputs = block + capacity
    dfa.slots = <uint16_t*>(<uint8_t*>dfa.outputs + capacity * _output_bytes(dfa))
    dfa.cells = dfa.slots + 2 * capacity
    if old_states != NULL:
        memcpy(dfa.outputs, old_outputs, old_capacity * _output_bytes(dfa))
        memcpy(dfa.states, old_states, old_capacity * sizeof(_State))
        for i in range(dfa.column_count):
            memcpy(
                _column(dfa, i), old_cells + i * _stride(old_capacity),
                old_capacity * sizeof(uint16_t),
            )
        for i in range(IDLE + 1, dfa.state_count):
            slot = dfa.states[i].hash & (2 * capacity - 1)
            while dfa.slots[slot]:
                slot = (slot + 1) & (2 * capacity - 1)
            dfa.slots[slot] = i
        release(old_states)
    _point_bytes_at_columns(dfa)
    return True


cdef bint _make_room(LazyDfa* dfa, size_t item_count) noexcept nogil:
    cdef size_t needed = dfa.items.size + item_count * sizeof(uint64_t)
    cdef int64_t extra_bytes = 2 * needed + 256 - dfa.items.capacity
    if needed >= dfa.items.capacity:
        if not _charge(dfa, extra_bytes):
            return False
        if buffer_resize(&dfa.items, dfa.items.capacity + extra_bytes) < 0:
            _charge(dfa, -extra_bytes)
            return False
    return dfa.state_count < dfa.capacity or _grow_dfa(dfa)


cdef inline const uint64_t* _items_of(const LazyDfa* dfa, size_t state) noexcept nogil:
    return <const uint64_t*>dfa.items.data + dfa.states[state].first_item


cdef inline void _absorb(LazyDfa* dfa, size_t state) noexcept nogil:
    cdef size_t column
    for column in range(dfa.column_count):
        _column(dfa, column)[state] = state


cdef void _fill_output(LazyDfa* dfa, size_t state) noexcept nogil:
    cdef _State facts = dfa.states[state]
    cdef const uint64_t* items = _items_of(dfa, state)
    cdef int32_t* outcomes = <int32_t*>dfa.outputs
    cdef Ranks* ranks = <Ranks*>dfa.outputs
    cdef uint64_t[2] reach = [0, 0]
    cdef size_t i, allow
    for i in range(facts.item_count):
        for allow in range(2):
            reach[allow] = max(reach[allow], node_at(dfa.trie, items[i] >> 32).reach[allow])
    # For a base, `facts.base` is the state itself. Its output is still zeros here, so reading it
    # changes nothing.
    if dfa.kind == OF_VERDICTS:
        reach[allows(facts.best)] = 0
    if dfa.kind == OF_RANKS:
        ranks[state] = Ranks(facts.best, max(reach[0], reach[1], ranks[facts.base].reach))
    elif max(reach[0], reach[1]) > facts.best or outcomes[facts.base] == UNSETTLED:
        outcomes[state] = UNSETTLED
    else:
        outcomes[state] = outcome_of(facts.best)


cdef void _fill_new_row(LazyDfa* dfa, size_t state) noexcept nogil:
    """Default the state's transitions to its base's, and mark as NOT_BUILT those that differ.

    They differ where a byte advances one of the state's items. By default a base leads to itself.
    """
    cdef _State facts = dfa.states[state]
    cdef const uint64_t* items = _items_of(dfa, state)
    cdef const Node* node
    cdef size_t i, child
    if facts.base == state:
        _absorb(dfa, state)
    else:
        for i in range(dfa.column_count):
            _column(dfa, i)[state] = _column(dfa, i)[facts.base]
    if not facts.item_count:
        return
    for i in range(facts.item_count):
        node = node_at(dfa.trie, items[i] >> 32)
        if <uint32_t>items[i] < node.length:
            dfa.normal_columns[node.label[<uint32_t>items[i]]][state] = NOT_BUILT
            continue
        for child in range(node.first_child, node.first_child + node.child_count):
            dfa.normal_columns[dfa.trie.initials.data[child]][state] = NOT_BUILT
    if facts.base == state:
        _column(dfa, END_COLUMN)[state] = NOT_BUILT
    _column(dfa, NOT_NORMAL_COLUMN)[state] = NOT_NORMAL


cdef uint32_t _intern(
    LazyDfa* dfa, uint32_t base, uint64_t best, const uint64_t* items, size_t count
) noexcept nogil:
    """Find or add the state with these sorted items. Pass `base` 0 to get a base."""
    cdef uint64_t mixed = best + base
    cdef size_t i, slot, state
    cdef const _State* known
    for i in range(count):
        mixed = (rf_rotate_right(mixed, 27) ^ items[i]) * 0x9E3779B97F4A7C15ULL
    cdef uint32_t hash = (rf_rotate_right(mixed, 27) * 0x9E3779B97F4A7C15ULL) >> 32
    if not _make_room(dfa, count):
        dfa.frozen = True
        return NO_ROOM
    slot = hash & (2 * dfa.capacity - 1)
    while dfa.slots[slot]:
        state = dfa.slots[slot]
        known = &dfa.states[state]
        if (
            known.hash == hash and known.best == best and known.item_count == count
            and known.base == (base if base else state)
            and memcmp(_items_of(dfa, state), items, count * sizeof(uint64_t)) == 0
        ):
            return state
        slot = (slot + 1) & (2 * dfa.capacity - 1)
    state = dfa.slots[slot] = dfa.state_count
    dfa.state_count += 1
    dfa.states[state] = _State(
        best, dfa.items.size // sizeof(uint64_t), count, base if base else state, hash
    )
    memcpy(dfa.items.data + dfa.items.size, items, count * sizeof(uint64_t))
    dfa.items.size += count * sizeof(uint64_t)
    _fill_output(dfa, state)
    _fill_new_row(dfa, state)
    return state


cdef inline void _draft_add(
    _Draft* draft, uint64_t* items, size_t* count, size_t most, uint64_t item
) noexcept nogil:
    if count[0] == most:
        draft.overflowed = True
    else:
        items[count[0]] = item
        count[0] += 1


cdef inline uint64_t _node_to_enter(const LazyDfa* dfa, uint32_t index) noexcept nogil:
    return node_at(dfa.trie, index).equivalent if dfa.kind == OF_VERDICTS else index


cdef inline void _enter(
    const LazyDfa* dfa, _Draft* draft, uint64_t index, uint32_t matched
) noexcept nogil:
    cdef const Node* node = node_at(dfa.trie, index)
    cdef uint64_t star
    if matched == node.length:
        draft.best = max(draft.best, node.rank)
        if node.star:
            star = _node_to_enter(dfa, node.star) << 32
            _draft_add(draft, draft.stars, &draft.star_count, MAX_STARS, star)
        if not node.child_count:
            return
    _draft_add(draft, draft.places, &draft.place_count, MAX_PLACES, index << 32 | matched)


cdef void _inherit(const LazyDfa* dfa, _Draft* draft, size_t state) noexcept nogil:
    """Add a state's own items to the draft."""
    cdef const uint64_t* items = _items_of(dfa, state)
    cdef size_t i
    for i in range(dfa.states[state].item_count):
        if dfa.states[state].base == state:
            _draft_add(draft, draft.stars, &draft.star_count, MAX_STARS, items[i])
        else:
            _draft_add(draft, draft.places, &draft.place_count, MAX_PLACES, items[i])


cdef size_t _tidy(LazyDfa* dfa, uint64_t* items, size_t count, uint64_t best) noexcept nogil:
    """Sort items in place, dropping repeats and any that cannot beat `best`. Returns the count."""
    cdef size_t kept = 0, i, slot, moved
    cdef uint64_t item
    for i in range(count):
        item = items[i]
        slot = kept
        while slot and items[slot - 1] < item:
            slot -= 1
        dfa.work += 1 + kept - slot
        if (slot and items[slot - 1] == item) or not can_beat(
            node_at(dfa.trie, item >> 32), best
        ):
            continue
        for moved in range(kept, slot, -1):
            items[moved] = items[moved - 1]
        items[slot] = item
        kept += 1
    return kept


cdef uint32_t _finish(LazyDfa* dfa, _Draft* draft, uint32_t base) noexcept nogil:
    """Intern the state made of `draft` plus the stars of `base`, which is 0 for none."""
    cdef uint64_t kept = dfa.states[base].best if base else NO_MATCH  # The base's rank.
    cdef bint improved = dfa.kind != OF_RANKS and (not base or draft.best != kept)
    if improved:
        if dfa.kind == OF_VERDICTS:
            draft.best = top_of_verdict(dfa.trie, draft.best)
        kept = draft.best
    if not base or improved or draft.star_count:
        if base:
            _inherit(dfa, draft, base)
        draft.star_count = _tidy(dfa, draft.stars, draft.star_count, kept)
        base = NO_ROOM if draft.overflowed else _intern(
            dfa, 0, kept, draft.stars, draft.star_count
        )
    if base == NO_ROOM or draft.overflowed:
        return NO_ROOM
    draft.place_count = _tidy(dfa, draft.places, draft.place_count, kept)
    if not draft.place_count and draft.best == kept:
        return base
    return _intern(dfa, base, draft.best, draft.places, draft.place_count)


cdef inline void _start_draft(_Draft* draft, uint64_t best) noexcept nogil:
    draft.best = best
    draft.place_count = draft.star_count = 0
    draft.overflowed = False


cdef uint32_t _build_step(LazyDfa* dfa, uint32_t state, uint8_t byte) noexcept nogil:
    cdef uint32_t base = dfa.states[state].base, rest = base, child
    cdef const Node* node
    cdef uint64_t item
    cdef _Draft draft
    cdef size_t i
    if base != state:
        rest = dfa_step(dfa, base, byte)
        if rest == NO_ROOM:
            return NO_ROOM
    _start_draft(&draft, dfa.states[rest].best)
    for i in range(dfa.states[state].item_count):
        item = _items_of(dfa, state)[i]
        node = node_at(dfa.trie, item >> 32)
        if <uint32_t>item == node.length:
            child = find_child(dfa.trie, node, byte)
            if child:
                _enter(dfa, &draft, _node_to_enter(dfa, child), 1)
        elif node.label[<uint32_t>item] == byte:
            _enter(dfa, &draft, item >> 32, <uint32_t>item + 1)
    dfa.work += 4 + dfa.states[state].item_count
    if byte == c"$":
        draft.place_count = draft.star_count = 0
        return _finish(dfa, &draft, 0)
    if not draft.place_count and not draft.star_count and draft.best == dfa.states[rest].best:
        return rest
    if rest != dfa.states[rest].base:
        _inherit(dfa, &draft, rest)
    return _finish(dfa, &draft, dfa.states[rest].base)


cdef uint32_t dfa_step(LazyDfa* dfa, uint32_t state, uint8_t byte) noexcept nogil:
    """Step over a byte of a normalised path, or "$" for its end. It may move the columns."""
    cdef uint32_t target = dfa.normal_columns[byte][state]
    if target == NOT_BUILT and not dfa.frozen:
        target = _build_step(dfa, state, byte)
        dfa.normal_columns[byte][state] = target
        if dfa.work > MAX_DFA_WORK:
            dfa.frozen = True
    return target


cdef LazyDfa* dfa_new(
    const Trie* trie, bint google, DfaKind kind, DfaBudget* budget
) noexcept nogil:
    """NULL if memory runs out. If the budget does, `start` is NO_ROOM."""
    cdef LazyDfa* dfa = <LazyDfa*>allocate_zeros(1, sizeof(LazyDfa))
    cdef _Draft draft
    cdef size_t byte
    if dfa == NULL:
        return NULL
    dfa.trie = trie
    dfa.budget = budget
    dfa.google = google
    dfa.kind = kind
    dfa.state_count = IDLE + 1
    dfa.max_states = MAX_STATES
    dfa.column_count = END_COLUMN + 1
    dfa.column_of[c"$"] = dfa.column_of[c"#"] = END_COLUMN
    for byte in range(256):
        if trie.has_byte[byte] and byte != c"$":
            dfa.column_of[byte] = dfa.column_count
            dfa.column_count += 1
    if _charge(dfa, sizeof(LazyDfa)) and _grow_dfa(dfa):
        _absorb(dfa, NOT_NORMAL)
        _absorb(dfa, IDLE)
        _start_draft(&draft, NO_MATCH)
        _enter(dfa, &draft, ROOT, 0)
        dfa.start = _finish(dfa, &draft, 0)
        if dfa.start != NO_ROOM:
            dfa.start = dfa_step(dfa, dfa.start, c"/")
            dfa.start_rank = max(draft.best, dfa.states[dfa.start].best)
    dfa.frozen = dfa.start == NO_ROOM
    return dfa


cdef void dfa_free(LazyDfa* dfa) noexcept nogil:
    if dfa != NULL:
        _charge(dfa, -dfa.size_bytes)
        release(dfa.states)
        buffer_release(&dfa.items)
        release(dfa)
