"""Apply merge rules to a word: the lowest rank first, and among equals the leftmost.

With the rules (b, c) -> X and then (a, b) -> Y, "a b c a b" becomes "a X a b" and then "a X Y".
"""

from collections.abc import Sequence

import numpy as np

from bpe_core._kernel import Array, allocating_kernel, inlined
from bpe_core._pair_table import EMPTY, KEY, LOW_HALF, find_pair, pair_key, pair_table

Rule = tuple[int, int, int]  # left id, right id, merged id

# Up to this length, searching the whole word for its best pair beats keeping a queue.
SHORT_WORD = 96
_ACTION = 1  # the column with rank << 32 | merged id
_NO_ACTION = 1 << 62
_GONE = -1


def rule_table(rules: Sequence[Rule] | Array) -> Array:
    left, right, merged = np.array(rules, np.int64).reshape(-1, 3).T
    return pair_table(np.stack([left << 32 | right, np.arange(len(left)) << 32 | merged], axis=1))


def merge_scratch() -> Array:
    return np.empty(SHORT_WORD, np.int64)


@inlined
def _action(rules: Array, left: int, right: int) -> int:
    row = np.uint64(find_pair(rules, pair_key(left, right)))
    return _NO_ACTION if rules[row, KEY] == EMPTY else rules[row, _ACTION]


@inlined
def _merge_short(rules: Array, word: Array, actions: Array) -> int:
    size = len(word)
    for index in range(size - 1):
        actions[index] = _action(rules, word[index], word[index + 1])
    while size > 1:
        best, at = _NO_ACTION, 0
        for index in range(size - 1):
            if actions[index] < best:
                best, at = actions[index], index
        if best == _NO_ACTION:
            break
        size -= 1
        word[at] = best & LOW_HALF
        for index in range(at + 1, size):
            word[index], actions[index] = word[index + 1], actions[index + 1]
        if at > 0:
            actions[at - 1] = _action(rules, word[at - 1], word[at])
        if at + 1 < size:
            actions[at] = _action(rules, word[at], word[at + 1])
    return size


@inlined
def _replay(tree: Array, position: int, action: int) -> None:
    """Set a leaf of the tournament tree, whose nodes hold the least rank << 32 | position below."""
    node = len(tree) // 2 + position
    best = action & ~LOW_HALF | position
    while node and tree[np.uint64(node)] != best:
        tree[np.uint64(node)] = best
        best = min(best, tree[np.uint64(node ^ 1)])
        node >>= 1


@allocating_kernel
def _merge_long(rules: Array, word: Array) -> int:
    size = len(word)
    previous = np.empty(size + 1, np.int32)
    following = np.empty(size, np.int32)
    tree = np.empty(2 * size, np.int64)
    for at in range(size):
        previous[at], following[at] = at - 1, at + 1
        action = _action(rules, word[at], word[at + 1]) if at + 1 < size else _NO_ACTION
        tree[size + at] = action & ~LOW_HALF | at
    tree[0] = _NO_ACTION
    for node in range(size - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])
    while tree[1] < _NO_ACTION:
        at = tree[1] & LOW_HALF
        before, partner = int(np.int64(previous[at])), int(np.int64(following[at]))
        after = following[partner]
        word[at] = _action(rules, word[at], word[partner]) & LOW_HALF
        word[partner], following[at], previous[after] = _GONE, after, at
        _replay(tree, partner, _NO_ACTION)
        if before >= 0:
            _replay(tree, before, _action(rules, word[before], word[at]))
        _replay(tree, at, _action(rules, word[at], word[after]) if after < size else _NO_ACTION)
    kept = 0
    for at in range(size):
        word[kept] = word[at]
        kept += word[at] != _GONE
    return kept


@inlined
def merge_word(rules: Array, word: Array, scratch: Array) -> int:
    """Merge `word` in place and return its new length."""
    if len(word) > SHORT_WORD:
        return _merge_long(rules, word)
    return _merge_short(rules, word, scratch)
