"""C4.5's pruning: keep a subtree only if a pessimist would expect it to make fewer errors.

A leaf's training errors flatter it, above all if it has few rows. So each leaf is charged the most
errors that are plausible, and no rows need be held out. `X` and `rows` are as in `c45`.
"""

from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from kigi.textbook.c45 import EPS, Node, grow


def leaves(node: Node) -> list[Node]:
    return [leaf for child in node.children.values() for leaf in leaves(child)] or [node]


def errors(counts: NDArray) -> float:
    """A leaf answers with its commonest class, and is wrong about the rest."""
    return counts.sum() - counts.max()


def collapse(node: Node) -> Node:
    """Drop subtrees that do not even save training errors. This comes before `prune`."""
    if sum(errors(leaf.counts) for leaf in leaves(node)) >= errors(node.counts) - 1e-3:
        return Node(node.counts)
    return Node(node.counts, node.split, {b: collapse(c) for b, c in node.children.items()})


def upper_bound(wrong: float, total: float, confidence: float) -> float:
    """The errors at a rate so high that `wrong` or fewer would be seen only `confidence` of times.

    Six rows without an error are charged 1.24: at a rate of 1.24 in 6, such luck comes 1 time in 4.
    """
    if wrong < 1:  # Exact for no errors, and a straight line from there to one error.
        none = total * (1 - confidence ** (1 / total))
        return none + wrong * (upper_bound(1, total, confidence) - none)
    if wrong + 0.5 >= total:
        return max(total, wrong)
    # The top of Wilson's interval for a proportion, with half an error added for continuity.
    z, rate = NormalDist().inv_cdf(1 - confidence), (wrong + 0.5) / total
    margin = z * sqrt(rate * (1 - rate) / total + z**2 / (4 * total**2))
    return total * (rate + z**2 / (2 * total) + margin) / (1 + z**2 / total)


def estimate(node: Node | None, X: NDArray, rows: NDArray, confidence: float) -> float:
    """The errors charged to a subtree if these rows went down it. None stands for a new leaf."""
    if node is None or node.split is None:
        return upper_bound(errors(rows.sum(axis=0)), rows.sum(), confidence)
    parts = node.split.divide(X, rows)
    return sum(estimate(node.children.get(b), X, part, confidence) for b, part in parts.items())


def prune(node: Node | None, X: NDArray, rows: NDArray, confidence: float = 0.25) -> Node:
    """From the leaves up, choose among a leaf, the subtree, and its largest branch alone."""
    leaf = Node(rows.sum(axis=0))
    if node is None or node.split is None:
        return leaf
    parts = node.split.divide(X, rows)
    children = {b: prune(node.children.get(b), X, part, confidence) for b, part in parts.items()}
    subtree = Node(leaf.counts, node.split, children)
    heaviest = max(part.sum() for part in parts.values())
    largest = children[max(b for b, part in parts.items() if part.sum() > heaviest - EPS)]

    as_leaf, as_subtree, as_largest = (
        estimate(choice, X, rows, confidence) for choice in (leaf, subtree, largest)
    )
    # The simpler choice wins unless it costs over a tenth of an error more.
    if as_leaf <= min(as_subtree, as_largest) + 0.1 + EPS:
        return leaf
    if as_largest <= as_subtree + 0.1 + EPS:
        # Subtree raising: the branch takes its siblings' rows too, so it is pruned afresh.
        return prune(largest, X, rows, confidence)
    return subtree


if __name__ == "__main__":
    X = np.array([[0.0]] * 5 + [[1.0]] * 7 + [[2.0]])
    rows = np.eye(2)[[0] * 12 + [1]]  # The last row is the odd one, and has a category to itself.
    tree = collapse(grow(X, rows, categorical=[0]))
    for choice in (tree, Node(tree.counts)):
        counts = [leaf.counts.tolist() for leaf in leaves(choice)]
        print(f"Leaves of {counts} are charged {estimate(choice, X, rows, 0.25):.2f} errors.")
    print("Leaves after pruning:", len(leaves(prune(tree, X, rows))))
