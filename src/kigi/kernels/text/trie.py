"""A trie of bytes, whose edges are kept in a hash table. A node is its edge's slot plus 1."""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, int64, kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)
_EMPTY = -1


class Trie(NamedTuple):
    edges: Array  # For each slot: 256 × the parent + the byte.
    token_at: Array  # For each slot: the token that ends there, or -1.


def new_trie(content: Array, ends: Array) -> Trie:
    """Token `i` is the bytes of `content` up to `ends[i]`."""
    size = 2 << len(content).bit_length()
    trie = Trie(np.full(size, _EMPTY, np.int64), np.full(size, -1, np.int32))
    _insert(*trie, content, ends)
    return trie


@inlined
def _slot(edges: Array, edge: int) -> Any:
    """Where an edge is, or would go."""
    mask = len(edges) - 1
    slot = int64(np.uint64(edge) * _ODD >> np.uint64(32)) & mask
    while edges[slot] != edge and edges[slot] != _EMPTY:
        slot = (slot + 1) & mask
    return slot


@kernel
def _insert(edges: Array, token_at: Array, content: Array, ends: Array) -> None:
    for token in range(len(ends)):
        node = 0
        for at in range(ends[token - 1] if token else 0, ends[token]):
            edge = 256 * node + content[at]
            node = _slot(edges, edge) + 1
            edges[node - 1] = edge
        if node:
            token_at[node - 1] = token


@kernel
def find_tokens(
    edges: Array, token_at: Array, content: Array, ends: Array, first: int, last_seen: Array,
    counts: Array, found: Array,
) -> tuple[int, int]:  # fmt: skip
    """List the tokens of the texts from `first` on, while `found` has room for one of each.

    Gives the next text, and how much of `found` is filled.
    """
    text, filled = first, 0
    while text < len(ends) and filled + len(last_seen) <= len(found):
        before = filled
        for start in range(ends[text - 1] if text else 0, ends[text]):
            node = 0
            for at in range(start, ends[text]):
                slot = _slot(edges, 256 * node + content[at])
                if edges[slot] == _EMPTY:
                    break
                node, token = slot + 1, token_at[slot]
                if token >= 0 and last_seen[token] != text:
                    last_seen[token], found[filled] = text, token
                    filled += 1
        counts[text] = filled - before
        text += 1
    return text, filled
