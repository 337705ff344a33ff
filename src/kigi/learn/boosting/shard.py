"""Some rows, and the growing of trees on them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from kigi.kernels import boost_state as state
from kigi.kernels.boost_grow import CLOSED, grow
from kigi.kernels.boost_quantiles import INNER_SAMPLE, LEAF_SAMPLE, renew_values, sample_nodes
from kigi.kernels.boost_replay import replay_tree
from kigi.kernels.boost_state import NONE, Workspace
from kigi.kernels.jit import Array
from kigi.kernels.threads import blocks, helped_by
from kigi.learn.boosting.losses import Loss
from kigi.learn.team import ALONE, Link, Team


class Grown(NamedTuple):
    """Trees as the kernels leave them, one after another."""

    nodes: Array
    sides: Array  # For each split of categories, the bins that go left.


class Shard:
    """Owns a workspace. It holds a whole table, or one member's rows of a team's."""

    def __init__(self, workspace: Workspace, loss: Loss, team: Team = ALONE) -> None:
        self.workspace, self.loss, self.team = workspace, loss, team
        self.grown: list[Grown] = []

    @property
    def trees_at_once(self) -> int:
        return len(self.workspace.shelf_scores) if self.team.is_alone else 1

    def helped(self) -> AbstractContextManager[None]:
        """Keep the other threads at work on this shard's trees while the block runs."""
        workspace = self.workspace
        workspace.board[CLOSED] = 0
        return helped_by(
            lambda thread: grow(workspace, thread),
            int(workspace.rules["threads"]),
            lambda: workspace.board.put(CLOSED, 1),
        )

    def grow(self, trees: range) -> Array:
        """Grow the model's trees of these numbers, and add them to every row's score.

        Returns trees × watched rows: their scores for each tree's output, once it was added.
        """
        workspace, rules = self.workspace, self.workspace.rules
        scores = np.empty((len(trees), len(workspace.watched_rows)))
        for start, stop in blocks(len(trees), self.trees_at_once):
            rules["tree"], rules["last_tree"] = trees[start], trees[stop - 1]
            rules["output"] = trees[start] % len(workspace.raw)
            if self.team.link is None:
                for _ in self._advance():
                    pass
                self._clear_shelf()
            else:
                self._grow_together(self.team.link, trees[start])
            scores[start:stop] = workspace.shelf_scores[: stop - start]
        return scores

    def sums_to_pool(self) -> Iterator[tuple[np.ufunc, Array]]:
        """Grow a tree in step with other shards, each of which yields the same operations.

        Before any goes on, its array must be overwritten with the operation's result over all the
        shards. They then all make the same choices, and grow the tree of the whole table.
        """
        workspace, rules, step = self.workspace, self.workspace.rules, self.workspace.step
        rules["pooled"], rules["effort_limit"], rules["ranked_rows"] = True, 0, 0
        for phase in self._advance():
            if phase == state.SURVEY and rules["surveys"]:
                workspace.largest[0] = workspace.largest.max(axis=0)
                yield np.maximum, workspace.largest[0]
            elif phase == state.PACK or (phase == state.PARTITION and rules["is_weighted"]):
                yield np.add, workspace.tally
            elif phase == state.FILL:
                sums = workspace.sums[workspace.nodes[step["small"]]["slot"]]
                for part in range(1, step["parts"]):  # What the other threads counted.
                    sums += workspace.sums[-part]
                step["parts"] = 1
                yield np.add, sums

    def _grow_together(self, link: Link, tree: int) -> None:
        """Only whole rounds are kept, since a round's first tree prepares for the others."""
        n_outputs = len(self.workspace.raw)
        if (grown := link.recall()) is not None:
            self._replay(grown)
            return
        for operation, array in self.sums_to_pool():
            array[:] = self.team.pool(operation, array)
        self._clear_shelf()
        if (tree + 1) % n_outputs == 0:
            link.keep(self.grown[-n_outputs:])

    def _replay(self, tree: Grown) -> None:
        workspace, nodes, size = self.workspace, tree.nodes, len(tree.nodes)
        for name in ("left", "tag", "value"):
            workspace.nodes[name][:size] = nodes[name]
        workspace.splits["lane"][:size], workspace.step["n_nodes"] = nodes["lane"], size
        inner = np.flatnonzero(nodes["left"] != NONE)
        workspace.goes_left[:size] = np.arange(state.BINS) <= nodes["cut"][:, np.newaxis]
        workspace.goes_left[:size, state.BLANK_BIN] = nodes["blanks_left"]
        workspace.goes_left[inner[nodes["cut"][inner] == 0]] = tree.sides
        replay_tree(workspace, inner[np.argsort(nodes["left"][inner])])
        workspace.shelf_scores[0] = workspace.raw[workspace.rules["output"], workspace.watched_rows]
        self.grown.append(tree)

    def _clear_shelf(self) -> None:
        workspace, step = self.workspace, self.workspace.step
        nodes = workspace.shelf[: step["shelved_nodes"]].copy()
        self.grown.append(Grown(nodes, workspace.shelf_sides[: step["shelved_sides"]].copy()))
        step["shelved_trees"] = step["shelved_nodes"] = step["shelved_sides"] = 0

    def _advance(self) -> Iterator[int]:
        """Run the kernel to the end of the last tree, yielding the phase that it last finished."""
        workspace, rules, step = self.workspace, self.workspace.rules, self.workspace.step
        rules["loss_parameter"], step["phase"] = self.loss.parameter, state.START
        while True:
            grow(workspace, 0)
            phase = step["phase"]
            if phase == state.DONE:
                return
            if phase == state.GROWN and rules["renews"]:
                self._renew_values()
            yield phase

    def _renew_values(self) -> None:
        """Make each node's value a quantile of a sample of its rows, wherever those are."""
        workspace, share = self.workspace, self.loss.leaf_quantile
        nodes = workspace.nodes[: workspace.step["n_nodes"]]
        room = 2 * np.where(nodes["left"] == NONE, LEAF_SAMPLE, INNER_SAMPLE)
        residuals, weights, draws = np.empty((3, np.minimum(nodes["rows"], room).sum()))
        starts = np.zeros(len(nodes) + 1, np.int64)
        sample_nodes(workspace, residuals, weights, draws, starts)

        def values(samples: list[tuple[Array, ...]]) -> Array:
            renew_values(workspace, share, *_by_node(samples))
            return nodes["value"].copy()

        own = residuals[: starts[-1]], weights[: starts[-1]], starts
        nodes["value"] = self.team.decide(values, own)


def _by_node(samples: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Several shards' residuals, weights and nodes' starts as one shard would have listed them."""
    if len(samples) == 1:
        return samples[0]
    residuals, weights, starts = zip(*samples, strict=True)
    nodes = [np.repeat(np.arange(len(own) - 1), np.diff(own)) for own in starts]
    order = np.argsort(np.concatenate(nodes), kind="stable")
    return np.concatenate(residuals)[order], np.concatenate(weights)[order], np.sum(starts, axis=0)
