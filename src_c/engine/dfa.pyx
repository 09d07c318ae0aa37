# The hot engine's table: a DFA over the trie, built one transition at a time as paths need it.
#
# A state is a rank, the active stars, and the places inside labels that the latest bytes have
# reached. Stars stay active, so states with the same stars share a "base": the state with those
# and no places. A step is the base's step, already in the table, plus the few places that survive
# the byte.
#
# A table keeps the best rank so far in the base, and drops whatever cannot beat it. For verdicts,
# that rank is rounded up to the next change of verdict, so there are few of them. For deciding
# lines it may take a copy of each state for each rule. A table of ranks takes no copies, but is
# slower: a state's rank is only what its last byte matched, and the caller keeps the best.
#
# The table is stored by column (byte class), so a step is one load whose only dependence on the
# last step is its index. There can be exponentially many states; when the budget, the 16-bit
# numbering or the work limit runs out, the table freezes and answers NO_ROOM.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

# Markers that the table holds in place of states. No byte leads out of either.
cdef enum:
    NOT_BUILT = 0
    NOT_NORMAL = 1  # The text must be normalised from here on.
    FIRST_STATE = 2
    NO_ROOM = NOT_BUILT  # As the result of building.

cdef enum:
    UNSETTLED = -1  # In place of an outcome.
    MAX_STATES = 65536
    MAX_PLACES = 64
    MAX_STARS = 256
    MAX_TABLE_WORK = 1 << 24  # Places and stars stepped, about 0.1 s.

cdef enum:
    OTHER_COLUMN = 0  # Bytes that no pattern holds.
    NOT_NORMAL_COLUMN = 1
    END_COLUMN = 2

cdef enum TableKind:
    OF_LINES
    OF_VERDICTS
    OF_RANKS

# Shared between threads; `used` changes atomically.
cdef struct Budget:
    int64_t limit
    int64_t used

# What a table of ranks tells about a state.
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
cdef struct Table:
    (uint16_t*)[256] raw_columns  # By byte of a URL as given; "#" ends the path.
    (uint16_t*)[256] normal_columns  # By byte of a normalised path; "#" ends it.
    _State* states  # The one allocation, which also holds the next three.
    void* answers  # By state: Ranks, or else an int32_t outcome.
    uint16_t* slots  # An open-addressed index of `states`, twice their capacity.
    uint16_t* cells
    Buffer items  # uint64_t
    const Trie* trie
    Budget* budget
    size_t state_count
    size_t capacity
    size_t max_states
    size_t column_count
    int64_t size_bytes
    int64_t work
    uint32_t start  # The state after the leading "/".
    uint64_t start_rank  # The best rank matched by then.
    TableKind kind
    bint google
    bint frozen
    bint over_budget
    uint8_t[256] column_of


cdef bint _charge(Table* table, int64_t size_bytes) noexcept nogil:
    if rf_atomic_add(&table.budget.used, size_bytes) > table.budget.limit and size_bytes > 0:
        rf_atomic_add(&table.budget.used, -size_bytes)
        table.over_budget = True
        return False
    table.size_bytes += size_bytes
    return True


cdef inline size_t _stride(size_t capacity) noexcept nogil:
    """Padding stops the busy first rows of long columns from competing for the same cache sets."""
    return capacity + 160 * (capacity >= 512)


cdef inline uint16_t* _column(const Table* table, size_t column) noexcept nogil:
    return table.cells + column * _stride(table.capacity)


cdef inline size_t _answer_bytes(const Table* table) noexcept nogil:
    return sizeof(Ranks) if table.kind == OF_RANKS else sizeof(int32_t)


cdef inline int64_t _block_bytes(const Table* table, size_t capacity) noexcept nogil:
    if capacity == 0:
        return 0
    return (
        capacity * (sizeof(_State) + _answer_bytes(table) + 2 * sizeof(uint16_t))
        + table.column_count * _stride(capacity) * sizeof(uint16_t)
    )


cdef void _point_bytes_at_columns(Table* table) noexcept nogil:
    cdef size_t byte
    for byte in range(256):
        table.normal_columns[byte] = _column(table, table.column_of[byte])
        table.raw_columns[byte] = (
            table.normal_columns[byte] if is_always_kept(byte, table.google)
            else _column(table, NOT_NORMAL_COLUMN)
        )
    table.raw_columns[c"#"] = table.normal_columns[c"#"]


cdef bint _grow_table(Table* table) noexcept nogil:
    cdef size_t old_capacity = table.capacity, capacity = max(64, 2 * old_capacity), i, slot
    cdef int64_t extra_bytes = _block_bytes(table, capacity) - _block_bytes(table, old_capacity)
    cdef void* old_answers = table.answers
    cdef _State* old_states = table.states
    cdef uint16_t* old_cells = table.cells
    if capacity > table.max_states or not _charge(table, extra_bytes):
        return False
    cdef _State* block = <_State*>allocate_zeros(_block_bytes(table, capacity), 1)
    if block == NULL:
        _charge(table, -extra_bytes)
        return False
    table.capacity = capacity
    table.states = block
    table.answers = block + capacity
    table.slots = <uint16_t*>(<uint8_t*>table.answers + capacity * _answer_bytes(table))
    table.cells = table.slots + 2 * capacity
    if old_states != NULL:
        memcpy(table.answers, old_answers, old_capacity * _answer_bytes(table))
        memcpy(table.states, old_states, old_capacity * sizeof(_State))
        for i in range(table.column_count):
            memcpy(
                _column(table, i), old_cells + i * _stride(old_capacity),
                old_capacity * sizeof(uint16_t),
            )
        for i in range(FIRST_STATE, table.state_count):
            slot = table.states[i].hash & (2 * capacity - 1)
            while table.slots[slot]:
                slot = (slot + 1) & (2 * capacity - 1)
            table.slots[slot] = i
        release(old_states)
    _point_bytes_at_columns(table)
    return True


cdef bint _make_room(Table* table, size_t item_count) noexcept nogil:
    cdef size_t needed = table.items.size + item_count * sizeof(uint64_t)
    cdef int64_t extra_bytes = 2 * needed + 256 - table.items.capacity
    if needed >= table.items.capacity:
        if not _charge(table, extra_bytes):
            return False
        if buffer_resize(&table.items, table.items.capacity + extra_bytes) < 0:
            _charge(table, -extra_bytes)
            return False
    return table.state_count < table.capacity or _grow_table(table)


cdef inline const uint64_t* _items_of(const Table* table, size_t state) noexcept nogil:
    return <const uint64_t*>table.items.data + table.states[state].first_item


cdef inline void _absorb(Table* table, size_t state) noexcept nogil:
    cdef size_t column
    for column in range(table.column_count):
        _column(table, column)[state] = state


cdef void _fill_answer(Table* table, size_t state) noexcept nogil:
    cdef _State facts = table.states[state]
    cdef const uint64_t* items = _items_of(table, state)
    cdef int32_t* outcomes = <int32_t*>table.answers
    cdef Ranks* ranks = <Ranks*>table.answers
    cdef uint64_t[2] reach = [0, 0]
    cdef size_t i, allow
    for i in range(facts.item_count):
        for allow in range(2):
            reach[allow] = max(reach[allow], node_at(table.trie, items[i] >> 32).reach[allow])
    # A base is its own base. Its answer is still zeros here, so reading it changes nothing.
    if table.kind == OF_VERDICTS:
        reach[allows(facts.best)] = 0
    if table.kind == OF_RANKS:
        ranks[state] = Ranks(facts.best, max(reach[0], reach[1], ranks[facts.base].reach))
    elif max(reach[0], reach[1]) > facts.best or outcomes[facts.base] == UNSETTLED:
        outcomes[state] = UNSETTLED
    else:
        outcomes[state] = outcome_of(facts.best)


cdef void _fill_new_row(Table* table, size_t state) noexcept nogil:
    """A base leads to itself, and other states copy their base, unless a byte advances an item."""
    cdef _State facts = table.states[state]
    cdef const uint64_t* items = _items_of(table, state)
    cdef const Node* node
    cdef size_t i, child
    if facts.base == state:
        _absorb(table, state)
    else:
        for i in range(table.column_count):
            _column(table, i)[state] = _column(table, i)[facts.base]
    if not facts.item_count:
        return
    for i in range(facts.item_count):
        node = node_at(table.trie, items[i] >> 32)
        if <uint32_t>items[i] < node.length:
            table.normal_columns[node.label[<uint32_t>items[i]]][state] = NOT_BUILT
            continue
        for child in range(node.first_child, node.first_child + node.child_count):
            table.normal_columns[table.trie.initials.data[child]][state] = NOT_BUILT
    if facts.base == state:
        _column(table, END_COLUMN)[state] = NOT_BUILT
    _column(table, NOT_NORMAL_COLUMN)[state] = NOT_NORMAL


cdef uint32_t _intern(
    Table* table, uint32_t base, uint64_t best, const uint64_t* items, size_t count
) noexcept nogil:
    """The state with these sorted items, made if need be. A base is asked for with `base` 0."""
    cdef uint64_t mixed = best + base
    cdef size_t i, slot, state
    cdef const _State* known
    for i in range(count):
        mixed = (rf_rotate_right(mixed, 27) ^ items[i]) * 0x9E3779B97F4A7C15ULL
    cdef uint32_t hash = (rf_rotate_right(mixed, 27) * 0x9E3779B97F4A7C15ULL) >> 32
    if not _make_room(table, count):
        table.frozen = True
        return NO_ROOM
    slot = hash & (2 * table.capacity - 1)
    while table.slots[slot]:
        state = table.slots[slot]
        known = &table.states[state]
        if (
            known.hash == hash and known.best == best and known.item_count == count
            and known.base == (base if base else state)
            and memcmp(_items_of(table, state), items, count * sizeof(uint64_t)) == 0
        ):
            return state
        slot = (slot + 1) & (2 * table.capacity - 1)
    state = table.slots[slot] = table.state_count
    table.state_count += 1
    table.states[state] = _State(
        best, table.items.size // sizeof(uint64_t), count, base if base else state, hash
    )
    memcpy(table.items.data + table.items.size, items, count * sizeof(uint64_t))
    table.items.size += count * sizeof(uint64_t)
    _fill_answer(table, state)
    _fill_new_row(table, state)
    return state


cdef inline void _draft_add(
    _Draft* draft, uint64_t* items, size_t* count, size_t most, uint64_t item
) noexcept nogil:
    if count[0] == most:
        draft.overflowed = True
    else:
        items[count[0]] = item
        count[0] += 1


cdef inline void _enter(
    const Table* table, _Draft* draft, uint64_t index, uint32_t matched
) noexcept nogil:
    cdef const Node* node = node_at(table.trie, index)
    if matched == node.length:
        draft.best = max(draft.best, node.rank)
        if node.star:
            _draft_add(draft, draft.stars, &draft.star_count, MAX_STARS, <uint64_t>node.star << 32)
        if not node.child_count:
            return
    _draft_add(draft, draft.places, &draft.place_count, MAX_PLACES, index << 32 | matched)


cdef void _inherit(const Table* table, _Draft* draft, size_t state) noexcept nogil:
    """Add a state's own items to the draft."""
    cdef const uint64_t* items = _items_of(table, state)
    cdef size_t i
    for i in range(table.states[state].item_count):
        if table.states[state].base == state:
            _draft_add(draft, draft.stars, &draft.star_count, MAX_STARS, items[i])
        else:
            _draft_add(draft, draft.places, &draft.place_count, MAX_PLACES, items[i])


cdef size_t _tidy(Table* table, uint64_t* items, size_t count, uint64_t best) noexcept nogil:
    """Sort items in place, less repeats and those that cannot beat `best`. Returns the count."""
    cdef size_t kept = 0, i, slot, moved
    cdef uint64_t item
    for i in range(count):
        item = items[i]
        slot = kept
        while slot and items[slot - 1] < item:
            slot -= 1
        table.work += 1 + kept - slot
        if (slot and items[slot - 1] == item) or not can_beat(
            node_at(table.trie, item >> 32), best
        ):
            continue
        for moved in range(kept, slot, -1):
            items[moved] = items[moved - 1]
        items[slot] = item
        kept += 1
    return kept


cdef uint32_t _finish(Table* table, _Draft* draft, uint32_t base) noexcept nogil:
    """The state for a draft that adds to `base`, or to nothing if that is 0."""
    cdef uint64_t kept = table.states[base].best if base else NO_MATCH  # The base's rank.
    cdef bint improved = table.kind != OF_RANKS and (not base or draft.best != kept)
    if improved:
        if table.kind == OF_VERDICTS:
            draft.best = top_of_verdict(table.trie, draft.best)
        kept = draft.best
    if not base or improved or draft.star_count:
        if base:
            _inherit(table, draft, base)
        draft.star_count = _tidy(table, draft.stars, draft.star_count, kept)
        base = NO_ROOM if draft.overflowed else _intern(
            table, 0, kept, draft.stars, draft.star_count
        )
    if base == NO_ROOM or draft.overflowed:
        return NO_ROOM
    draft.place_count = _tidy(table, draft.places, draft.place_count, kept)
    if not draft.place_count and draft.best == kept:
        return base
    return _intern(table, base, draft.best, draft.places, draft.place_count)


cdef inline void _start_draft(_Draft* draft, uint64_t best) noexcept nogil:
    draft.best = best
    draft.place_count = draft.star_count = 0
    draft.overflowed = False


cdef uint32_t _build_step(Table* table, uint32_t state, uint8_t byte) noexcept nogil:
    cdef uint32_t base = table.states[state].base, rest = base, child
    cdef const Node* node
    cdef uint64_t item
    cdef _Draft draft
    cdef size_t i
    if base != state:
        rest = table_step(table, base, byte)
        if rest == NO_ROOM:
            return NO_ROOM
    _start_draft(&draft, table.states[rest].best)
    for i in range(table.states[state].item_count):
        item = _items_of(table, state)[i]
        node = node_at(table.trie, item >> 32)
        if <uint32_t>item == node.length:
            child = find_child(table.trie, node, byte)
            if child:
                _enter(table, &draft, child, 1)
        elif node.label[<uint32_t>item] == byte:
            _enter(table, &draft, item >> 32, <uint32_t>item + 1)
    table.work += 4 + table.states[state].item_count
    if byte == c"$":
        draft.place_count = draft.star_count = 0
        return _finish(table, &draft, 0)
    if not draft.place_count and not draft.star_count and draft.best == table.states[rest].best:
        return rest
    if rest != table.states[rest].base:
        _inherit(table, &draft, rest)
    return _finish(table, &draft, table.states[rest].base)


cdef uint32_t table_step(Table* table, uint32_t state, uint8_t byte) noexcept nogil:
    """Step over a byte of a normalised path, or "$" for its end. It may move the columns."""
    cdef uint32_t target = table.normal_columns[byte][state]
    if target == NOT_BUILT and not table.frozen:
        target = _build_step(table, state, byte)
        table.normal_columns[byte][state] = target
        if table.work > MAX_TABLE_WORK:
            table.frozen = True
    return target


cdef Table* table_new(const Trie* trie, bint google, TableKind kind, Budget* budget) noexcept nogil:
    """NULL if memory runs out. If the budget does, `start` is NO_ROOM."""
    cdef Table* table = <Table*>allocate_zeros(1, sizeof(Table))
    cdef _Draft draft
    cdef size_t byte
    if table == NULL:
        return NULL
    table.trie = trie
    table.budget = budget
    table.google = google
    table.kind = kind
    table.state_count = FIRST_STATE
    table.max_states = MAX_STATES
    table.column_count = END_COLUMN + 1
    table.column_of[c"$"] = table.column_of[c"#"] = END_COLUMN
    for byte in range(256):
        if trie.has_byte[byte] and byte != c"$":
            table.column_of[byte] = table.column_count
            table.column_count += 1
    if _charge(table, sizeof(Table)) and _grow_table(table):
        _absorb(table, NOT_NORMAL)
        _start_draft(&draft, NO_MATCH)
        _enter(table, &draft, ROOT, 0)
        table.start = _finish(table, &draft, 0)
        if table.start != NO_ROOM:
            table.start = table_step(table, table.start, c"/")
            table.start_rank = max(draft.best, table.states[table.start].best)
    table.frozen = table.start == NO_ROOM
    return table


cdef void table_free(Table* table) noexcept nogil:
    if table != NULL:
        _charge(table, -table.size_bytes)
        release(table.states)
        buffer_release(&table.items)
        release(table)
