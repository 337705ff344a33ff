"""Allocates everything that the kernels work in; `kigi.kernels.boost_state` describes it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.kernels import boost_state as state
from kigi.kernels.boost_grow import BOARD_SIZE
from kigi.kernels.boost_ranks import RANKS_SIZE
from kigi.kernels.boost_state import BATCH, BINS, LINE, PANEL_TILES, TILE_CELLS, Workspace
from kigi.kernels.jit import Array, aligned_zeros
from kigi.kernels.lanes import WIDTH
from kigi.learn.boosting.binning import Bins
from kigi.learn.boosting.losses import LogLoss, Loss
from kigi.learn.boosting.precision import precision_for
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.team import ALONE, Team

_BLOCK_ROWS = 32_768
_HISTOGRAM_BYTES = 1 << 29  # Past this, leaves give up their histograms and are counted again.
_EFFORT = 30_000_000  # Rows × tiles between chances for Ctrl-C: about a tenth of a second.
_SHELF_EFFORT, _MOST_SHELVED = 2_000_000, 200  # A call grows trees for some milliseconds.
_OVERRUN = 64  # The histogram kernel looks this far past the last row, to fetch ahead.


@dataclass(frozen=True, eq=False)
class Rows:
    """Binned rows with their targets. A booster trains on some and predicts them all."""

    bins: Bins
    target: Array
    weights: Array | None = None
    team: Team = ALONE

    def targets_of(self, rows: Array | slice) -> tuple[Array, Array | None]:
        return self.target[rows], None if self.weights is None else self.weights[rows]


def rules_for(
    loss: Loss, settings: BoostSettings, base: Array, target: Array, weights: Array | None,
    team: Team = ALONE,
) -> tuple[Any, Array]:  # fmt: skip
    """The rules and the planes. They depend on all the training rows, wherever those are kept."""
    precision, n_rows = precision_for(loss, target, weights, team), team.count(len(target))
    heaviest, mean_weight = (
        (1.0, 1.0) if weights is None else (team.max(weights), team.mean(weights))
    )
    fields = {
        "loss": loss.code,
        "loss_parameter": loss.parameter,
        "largest_step": loss.largest_step,
        # Log loss has bounds of its own, which are close enough for the coarse packing.
        "surveys": len(precision.planes) > 1 or not isinstance(loss, LogLoss),
        "renews": loss.leaf_quantile is not None,
        "min_hessian": loss.least_hessian(base) * min(1.0, mean_weight),
        "max_leaves": max(1, min(settings.max_leaf_nodes, n_rows // settings.min_samples_leaf)),
        "max_depth": min(settings.max_depth or n_rows, n_rows),
        "min_rows": min(settings.min_samples_leaf, n_rows),
        "random_cuts": settings.random_cuts,
        "constrained": settings.monotone is not None and settings.monotone.any(),
        "l2": settings.l2_regularization,
        "rate": settings.learning_rate,
        "subsample": settings.subsample,
        "seed": settings.seed,
        "count_shift": precision.count_shift,
        "gradient_bits": precision.gradient_bits,
        "hessian_bits": precision.hessian_bits,
        "chunk_rows": precision.chunk_rows,
        "dithers": precision.dithers,
        "is_weighted": weights is not None,
        "largest_weight": heaviest,
        "weight_scale": 2.0 ** min(1000, 62 - n_rows.bit_length() - math.frexp(heaviest)[1]),
        "effort_limit": _EFFORT,
    }
    rules = np.zeros(1, state.RULES)[0]
    for name, value in fields.items():
        rules[name] = value
    return rules, precision.planes


def new_workspace(
    rows: Rows, trains: Array, held_out: Array | slice, raw: Array, rules: Any, planes: Array,
    settings: BoostSettings, threads: int,
) -> Workspace:  # fmt: skip
    """`trains` marks the training rows, and `raw` holds every row's starting scores."""
    bins, n_rows, n_nodes = rows.bins, rows.bins.n_rows, 2 * int(rules["max_leaves"]) - 1
    block_starts, row_shifts = _blocks(n_rows, threads, rows.team)
    n_blocks, longest = len(row_shifts), max(BINS, np.diff(block_starts).max())
    lane_arrays = _lane_arrays(bins, settings)
    rules["threads"], rules["is_sparse"] = threads, bins.is_sparse
    rules["part_rows"] = _part_rows(bins)
    rules["ranked_rows"] = _ranked_rows(bins, lane_arrays["tile_labels"])
    rules["columns_a_node"] = max(1, round(settings.column_share * len(lane_arrays["drawable"])))
    rules["has_passengers"] = settings.subsample < 1 or not trains.all()
    spare_starts = n_rows + _OVERRUN + np.arange(threads + 1) * (longest + _OVERRUN)
    has_classes = rows.target.dtype.kind == "i"
    return Workspace(
        rules=rules,
        step=aligned_zeros((1,), state.STEP)[0],
        board=aligned_zeros((BOARD_SIZE,)),
        tally=aligned_zeros((4,)),
        largest=np.zeros((n_blocks, 2)),
        quantities=np.empty(0) if has_classes else rows.target,
        classes=rows.target if has_classes else np.empty(0, np.int32),
        weights=np.empty(0) if rows.weights is None else rows.weights,
        trains=trains,
        raw=raw,
        normaliser=np.empty(n_rows if rules["loss"] == state.SOFTMAX else 0),
        words=np.empty((len(planes), n_rows), np.int64),
        planes=planes,
        block_starts=block_starts,
        row_shifts=row_shifts,
        rows=np.zeros(spare_starts[-1], np.uint32),
        spare_starts=spare_starts,
        spans=np.zeros((n_nodes, 2, n_blocks, 2), np.int64),
        listed=np.full((1, 2), spare_starts[0]),
        listed_words=np.zeros((len(planes), BINS), np.int64),
        places=np.arange(BINS + _OVERRUN, dtype=np.uint32),
        tags=np.zeros(n_rows * bins.is_sparse, np.uint32),
        amounts=np.zeros(n_nodes),
        nodes=np.zeros(n_nodes, state.NODE),
        splits=np.zeros(n_nodes, state.SPLIT),
        goes_left=np.zeros((n_nodes, BINS), np.uint8),
        waiting=np.zeros(n_nodes, np.int64),
        logged_splits=np.empty((0, 0), state.SPLIT),
        logged_left=np.empty((0, 0, 0), np.uint8),
        floats=aligned_zeros((threads, 2, BATCH), np.float64),
        order=aligned_zeros((threads, 2 * BINS)),
        ranks=aligned_zeros((threads, RANKS_SIZE), np.uint8),
        **lane_arrays,
        **_shelf_arrays(bins, held_out, n_nodes),
        **{name: array for name, array in vars(bins).items() if name in Workspace._fields},
        **_histogram_arrays(bins, int(rules["max_leaves"]), threads),
    )


def _blocks(n_rows: int, threads: int, team: Team) -> tuple[Array, Array]:
    """Blocks' bounds, and their rows' shifts. A block's rows are neighbours in the whole table."""
    count, (runs, shifts) = threads * -(-n_rows // (threads * _BLOCK_ROWS)) or 1, team.runs()
    starts = np.sort(np.append(np.arange(count) * n_rows // count, runs[1:]))
    return np.append(starts, n_rows), shifts[np.searchsorted(runs, starts, "right") - 1]


def _part_rows(bins: Bins) -> int:
    """The fewest rows that are worth a thread of their own, whose histogram must be merged."""
    if not bins.is_sparse:
        return 8000
    return 500 + 40 * int(bins.lanes.tile_lines[-1]) * bins.n_rows // max(1, len(bins.row_cells))


def _ranked_rows(bins: Bins, tile_labels: Array) -> int:
    """Up to this many rows, ranking both of a node's children is quicker than subtracting."""
    spared = np.diff(bins.lanes.tile_lines) - tile_labels[:, 1]
    return 0 if bins.is_sparse else min(BINS - 2, int(spared.sum()) // max(1, len(spared)))


def _lane_arrays(bins: Bins, settings: BoostSettings) -> dict[str, Array]:
    lanes = bins.lanes
    padded, category_lanes = len(lanes) + -len(lanes) % WIDTH, np.array([*lanes.labels], np.int64)
    allowed, signs = np.zeros((2, padded), np.int64), np.zeros(padded)
    allowed[:, : len(lanes)] = 1
    allowed[:, category_lanes] = -1
    if settings.monotone is not None:
        signs[: len(lanes)] = settings.monotone[lanes.column_of]
    is_label = allowed[0] < 0
    label_bins = (np.pad(lanes.n_bins, (0, padded - len(lanes))) * is_label).reshape(-1, WIDTH)
    masks = (is_label * np.uint8(0xFF)).view(np.int64)
    return {
        "tile_lines": lanes.tile_lines,
        "tile_labels": np.column_stack([masks, label_bins.max(axis=1)]),
        "n_bins": lanes.n_bins,
        "column_of": lanes.column_of,
        "category_lanes": category_lanes,
        "signs": signs,
        "allowed": allowed,
        "scores": aligned_zeros((2, padded), np.float64),
        "cuts": aligned_zeros((2, padded)),
        "drawable": np.unique(lanes.column_of),
        "drawn": np.zeros(lanes.column_of.max(initial=0) + 1, bool),
    }


def _shelf_arrays(bins: Bins, held_out: Array | slice, n_nodes: int) -> dict[str, Array]:
    if isinstance(held_out, slice):
        held_out = np.arange(*held_out.indices(bins.n_rows))
    effort = bins.n_rows * (len(bins.lanes.tile_lines) - 1) + n_nodes * bins.lanes.tile_lines[-1]
    n_trees = min(_MOST_SHELVED, 1 + _SHELF_EFFORT // (effort + bins.n_rows + BINS * n_nodes))
    return {
        "shelf": np.empty(n_trees * n_nodes, state.SHELVED),
        "shelf_sides": np.empty((n_trees * n_nodes // 2, BINS), np.uint8),
        "shelf_scores": np.empty((n_trees, len(held_out))),
        "watched_rows": held_out.astype(np.uint32),
    }


def _histogram_arrays(bins: Bins, max_leaves: int, threads: int) -> dict[str, Array]:
    lines = max(1, int(bins.lanes.tile_lines[-1]))
    n_slots = max(2, min(max_leaves, _HISTOGRAM_BYTES // (lines * LINE * 8)))
    # A wide table has tiles enough for every thread. Otherwise threads take parts of the rows.
    n_parts = threads if bins.is_sparse or len(bins.panels) < 2 * threads else 1
    return {
        "sums": aligned_zeros((n_slots + n_parts - 1, lines * LINE)),
        "free_slots": np.zeros(n_slots, np.int64),
        "cells": aligned_zeros(
            (threads, lines * WIDTH if bins.is_sparse else 2 * PANEL_TILES * TILE_CELLS)
        ),
    }
