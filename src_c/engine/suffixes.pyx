# Sharing a trie's suffixes, as a minimal automaton does.
#
# A large file often lists the same rules under each of many languages or countries. Two nodes are
# equivalent if they have the same label, and all that follows gives the same verdicts. A DFA of
# verdicts enters one node in place of all its equivalents, and so may need a tenth of the states.

from libc.stdint cimport uint32_t, uint64_t

cdef enum:
    LEAST_NODES_TO_SHARE = 256  # The DFA of a smaller trie is quick to build, and stays in cache.

cdef struct _SharedSlot:
    uint64_t hash
    uint64_t node


cdef inline uint64_t _verdict_rank(const Trie* trie, const Node* node) noexcept nogil:
    return top_of_verdict(trie, node.rank) if node.rank else 0


cdef inline uint32_t _shared_child(const Trie* trie, const Node* node, size_t nth) noexcept nogil:
    return node_at(trie, node.first_child + nth).equivalent


cdef uint64_t _hash_node(const Trie* trie, const Node* node) noexcept nogil:
    cdef uint64_t hash = hash_bytes(Span(node.label, node.length)) ^ _verdict_rank(trie, node)
    cdef size_t nth
    for nth in range(children_with_star(node)):
        hash = hash_pair(hash, _shared_child(trie, node, nth))
    return hash | <uint64_t>1 << 63


cdef bint _are_equivalent(const Trie* trie, const Node* one, const Node* other) noexcept nogil:
    cdef size_t nth
    if children_with_star(one) != children_with_star(other):
        return False
    for nth in range(children_with_star(one)):
        if _shared_child(trie, one, nth) != _shared_child(trie, other, nth):
            return False
    return _verdict_rank(trie, one) == _verdict_rank(trie, other) and same_bytes(
        Span(one.label, one.length), Span(other.label, other.length)
    )


cdef void share_suffixes(Trie* trie) noexcept nogil:
    """Set each node's `equivalent`, from the leaves up. If memory runs out, fewer are shared."""
    cdef HashTable seen = HashTable(NULL, 0, 0, 0)
    cdef _SharedSlot* slot
    cdef Node* node
    cdef size_t index
    if node_count(trie) < LEAST_NODES_TO_SHARE:
        return
    for index in reversed(range(ROOT + 1, node_count(trie))):
        node = node_at(trie, index)
        slot = <_SharedSlot*>table_claim(&seen, _hash_node(trie, node), sizeof(_SharedSlot))
        if slot == NULL:
            break
        if slot.node == ROOT:
            slot.node = index
        elif _are_equivalent(trie, node, node_at(trie, slot.node)):
            node.equivalent = slot.node
    release(seen.slots)
