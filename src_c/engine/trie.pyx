# An agent's patterns in one radix trie, in which a star is a node that loops.
#
# Nodes are numbered breadth first: a node's children are adjacent and come after it. There are at
# most two nodes for each pattern and two for each star. Building costs one sort.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

cdef enum:
    ROOT = 0  # Never a child, so it also stands for "none".
    TRACKED_WEIGHTS = 1024

cdef struct Node:
    const uint8_t* label  # Borrowed from the rules. Never holds a star; empty in a star node.
    uint64_t rank  # Of the best pattern that ends here, or 0.
    uint64_t[2] reach  # The best Disallow and Allow ranks here or below.
    uint32_t length
    uint32_t star  # The star node that follows the label.
    uint32_t first_child
    uint32_t child_count  # Not counting `star`.
    uint32_t equivalent  # Itself, or a node that gives the same verdicts: see suffixes.pyx.

# It owns its buffers, and never changes once built.
cdef struct Trie:
    Buffer nodes  # Node
    Buffer initials  # The first byte of each node's label, then 16 bytes of padding.
    # The highest Disallow and Allow weights, ignoring the implicit Allow of /robots.txt.
    uint64_t[2] heaviest
    uint8_t[256] has_byte
    uint8_t[TRACKED_WEIGHTS] has_weight

cdef struct _TrieKey:
    Span text
    uint64_t rank

# The sorted entries that pass through a node, and how many of their bytes precede its label.
cdef struct _Range:
    uint32_t start
    uint32_t stop
    uint32_t depth


cdef inline size_t node_count(const Trie* trie) noexcept nogil:
    return trie.nodes.size // sizeof(Node)


cdef inline Node* node_at(const Trie* trie, size_t index) noexcept nogil:
    return <Node*>trie.nodes.data + index


cdef inline size_t children_with_star(const Node* node) noexcept nogil:
    """The star node, if any, follows the others."""
    return node.child_count + (node.star != ROOT)


cdef inline bint can_beat(const Node* node, uint64_t best) noexcept nogil:
    return node.reach[0] > best or node.reach[1] > best


cdef inline uint32_t find_child(const Trie* trie, const Node* node, uint8_t byte) noexcept nogil:
    """The child whose label starts with `byte`, or ROOT."""
    cdef uint32_t child = node.first_child, stop = child + node.child_count
    cdef uint64_t mask
    while child < stop:
        mask = rf_mask_of(trie.initials.data + child, byte, byte, byte)
        if mask:
            child += first_marked(mask)
            return child if child < stop else ROOT
        child += 16
    return ROOT


cdef int _compare_entries(const void* left, const void* right) noexcept nogil:
    return compare_spans((<const _TrieKey*>left).text, (<const _TrieKey*>right).text)


cdef int _add_node(Trie* trie, Buffer* ranges, _Range below, uint8_t initial) noexcept nogil:
    cdef Node* node = <Node*>buffer_push(&trie.nodes, sizeof(Node))
    cdef _Range* slot = <_Range*>buffer_push(ranges, sizeof(_Range))
    cdef uint8_t* initial_slot = <uint8_t*>buffer_push(&trie.initials, 1)
    if node == NULL or slot == NULL or initial_slot == NULL:
        return NO_MEMORY
    memset(node, 0, sizeof(Node))
    slot[0] = below
    initial_slot[0] = initial
    return 0


cdef inline uint32_t _end_of_branch(
    const _TrieKey* entries, uint32_t start, uint32_t stop, uint32_t depth
) noexcept nogil:
    """The first of the sorted entries whose byte at `depth` differs from that of `start`."""
    cdef uint8_t byte = entries[start].text.text[depth]
    cdef uint32_t middle
    start += 1
    while start < stop:
        middle = (start + stop) // 2
        if entries[middle].text.text[depth] == byte:
            start = middle + 1
        else:
            stop = middle
    return start


cdef int _expand(
    Trie* trie, Buffer* ranges, const _TrieKey* entries, size_t index
) noexcept nogil:
    """Give a node its label and rank, and queue its children."""
    cdef _Range below = (<_Range*>ranges.data)[index], starred = _Range(0, 0, 0)
    cdef Span first = entries[below.start].text, last = entries[below.stop - 1].text
    cdef Node node = node_at(trie, index)[0]
    cdef uint32_t depth = below.depth, start = below.start, stop
    cdef uint8_t byte
    if trie.initials.data[index] != c"*":
        while depth < first.length and first.text[depth] == last.text[depth] != c"*":
            trie.has_byte[first.text[depth]] = True
            depth += 1
    node.label, node.equivalent = first.text + below.depth, index
    node.length = depth - below.depth
    while start < below.stop and entries[start].text.length == depth:
        node.rank = max(node.rank, entries[start].rank)
        start += 1
    node.first_child = node_count(trie)
    while start < below.stop:
        byte = entries[start].text.text[depth]
        stop = _end_of_branch(entries, start, below.stop, depth)
        if byte == c"*":
            starred = _Range(start, stop, depth + 1)
        elif _add_node(trie, ranges, _Range(start, stop, depth), byte) < 0:
            return NO_MEMORY
        start = stop
    node.child_count = node_count(trie) - node.first_child
    if starred.stop:
        node.star = node_count(trie)
        if _add_node(trie, ranges, starred, c"*") < 0:
            return NO_MEMORY
    node_at(trie, index)[0] = node
    return 0


cdef void _fill_reach(Trie* trie) noexcept nogil:
    cdef size_t index, child, allow
    cdef Node* node
    for index in reversed(range(node_count(trie))):
        node = node_at(trie, index)
        node.reach[allows(node.rank)] = node.rank
        for child in range(node.first_child, node.first_child + children_with_star(node)):
            for allow in range(2):
                node.reach[allow] = max(node.reach[allow], node_at(trie, child).reach[allow])


cdef int _build_nodes(
    Trie* trie, Buffer* ranges, _TrieKey* entries, size_t count
) noexcept nogil:
    cdef size_t index = 0
    cdef uint8_t* padding
    qsort(entries, count, sizeof(_TrieKey), _compare_entries)
    if _add_node(trie, ranges, _Range(0, count, 0), 0) < 0:
        return NO_MEMORY
    while index < node_count(trie):
        if _expand(trie, ranges, entries, index) < 0:
            return NO_MEMORY
        index += 1
    padding = <uint8_t*>buffer_push(&trie.initials, 16)
    if padding == NULL:
        return NO_MEMORY
    memset(padding, 0, 16)
    _fill_reach(trie)
    return buffer_resize(&trie.nodes, trie.nodes.size)


cdef Trie* trie_build(const Rules* rules, bint without_prefixes=False) noexcept nogil:
    """A trie that borrows the rules' text; NULL if memory runs out."""
    cdef size_t count = 0, i
    cdef Trie* trie = <Trie*>allocate_zeros(1, sizeof(Trie))
    cdef _TrieKey* entries = <_TrieKey*>allocate_zeros(pattern_count(rules) + 1, sizeof(_TrieKey))
    cdef Buffer ranges = Buffer(NULL, 0, 0)
    cdef uint64_t rank, weight
    cdef Span text
    if trie != NULL and entries != NULL:
        entries[0].text.text = <const uint8_t*>""  # With no rules, one pattern that ranks 0.
        for i in range(pattern_count(rules)):
            text, rank = pattern_text(rules, pattern_at(rules, i)), pattern_at(rules, i).rank
            if without_prefixes and is_prefix(text):
                continue
            entries[count] = _TrieKey(text, rank)
            count += 1
            weight = rank >> 32
            if weight < TRACKED_WEIGHTS:
                trie.has_weight[weight] = True
            if weight < MAX_WEIGHT:
                trie.heaviest[allows(rank)] = max(trie.heaviest[allows(rank)], weight)
    if trie == NULL or entries == NULL or _build_nodes(trie, &ranges, entries, max(count, 1)) < 0:
        trie_free(trie)
        trie = NULL
    release(entries)
    buffer_release(&ranges)
    return trie


cdef uint64_t top_of_verdict(const Trie* trie, uint64_t rank) noexcept nogil:
    """The highest rank with no rule of the other verdict between it and `rank`.

    Both ranks give the same verdict on every path, so an OF_VERDICTS DFA needs only this one.
    """
    cdef uint64_t weight = rank >> 32
    if weight == MAX_WEIGHT or trie.heaviest[not allows(rank)] < weight:
        weight = MAX_WEIGHT - (not allows(rank))
    else:
        while weight + 1 < TRACKED_WEIGHTS and not trie.has_weight[weight + 1]:
            weight += 2
    return weight << 32 | 0xFFFFFFFFU


cdef inline size_t trie_bytes(const Trie* trie) noexcept nogil:
    return 0 if trie == NULL else sizeof(Trie) + trie.nodes.capacity + trie.initials.capacity


cdef void trie_free(Trie* trie) noexcept nogil:
    if trie != NULL:
        buffer_release(&trie.nodes)
        buffer_release(&trie.initials)
        release(trie)
