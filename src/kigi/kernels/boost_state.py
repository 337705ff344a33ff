"""The memory that the boosting kernels share. `kigi.learn.boosting.workspace` allocates it.

A *lane* is one binned column: a byte a row, with bin 0 for blanks. Eight lanes are a *tile*, whose
histograms are interleaved, one *line* a bin, so that all eight are summed and scored at once.

Sums are whole numbers, and so do not depend on the order of adding. A set of rows has a *gradient*
and a *mass*, which is `(rows << count_shift) + hessian`.
"""

from typing import Any, NamedTuple

import numpy as np

from kigi.kernels.jit import Array
from kigi.kernels.lanes import WIDTH

BINS = 256
BLANK_BIN, OTHER_BIN = 0, 1  # In a lane of categories, labels without a bin of their own are other.
LINE = 2 * WIDTH  # Eight gradients, then eight masses.
PANEL_TILES = 4  # This many tiles of a row lie side by side in memory.
PANEL_LANES = PANEL_TILES * WIDTH
TILE_CELLS = (BINS + 1) * WIDTH  # The spare line keeps tiles off each other's cache sets.
BATCH = 512  # Rows whose derivatives are worked out at a time.
NONE = -1

SQUARED, PINBALL, HUBER, POISSON, LOGISTIC, SOFTMAX = range(6)
START, SURVEY, PACK, FILL, SCAN, PARTITION, CARRY, GROWN, UPDATE, DONE = range(10)
# Positions in `Workspace.tally`.
GRADIENT, MASS, SQUARES, WEIGHT = range(4)


def _record(whole: str, real: str = "") -> np.dtype[Any]:
    fields = [(name, np.int64) for name in whole.split()]
    return np.dtype([*fields, *((name, np.float64) for name in real.split())], align=True)


# What is fixed for a whole fit, or is set before each tree.
RULES = _record(
    "loss max_leaves max_depth min_rows columns_a_node random_cuts constrained"
    " count_shift gradient_bits hessian_bits chunk_rows dithers surveys renews has_passengers"
    " is_weighted is_sparse part_rows ranked_rows threads pooled effort_limit"
    " seed tree last_tree output",
    "loss_parameter l2 min_hessian largest_step rate subsample weight_scale largest_weight",
)
# Where the growing of a tree stands. `l2`, `min_hessian` and `dispersion` are in whole units.
STEP = _record(
    "phase tasks shared effort key n_nodes n_waiting n_free node small large postponed"
    " weighed parts tiles_a_task fused ranked shelved_trees shelved_nodes shelved_sides",
    "gradient_scale hessian_scale l2 min_hessian dispersion",
)
# `value`, its bounds and `score` are in whole units until the tree is grown.
NODE = _record("gradient mass rows weight depth slot left tag", "value low high score")
# Numbers in bins up to `cut` go left. `gradient` and `mass` are the left child's.
SPLIT = _record("lane cut has_blanks blanks_left gradient mass", "gain")
# What a finished tree keeps of a node and its split. A root's `node` is 0.
SHELVED = np.dtype(
    [(name, np.int32) for name in ("node", "left", "tag", "lane", "cut", "blanks_left")]
    + [("rows", np.int64), ("weight", np.int64), ("value", np.float64), ("score", np.float64)]
)
# How one word of `Workspace.words` comes apart into a gradient and a mass.
PLANE = _record("gradient_shift gradient_mask hessian_mask count_mask count_lift")


class Workspace(NamedTuple):
    rules: Any
    step: Any
    board: Array  # The counters through which threads claim tasks.
    tally: Array  # Sums over rows, which tasks add to.
    largest: Array  # Blocks × 2: the largest gradient and hessian.

    # The binned table; `kigi.learn.boosting.binning.Bins` describes it.
    panels: Array
    by_lane: Array
    row_starts: Array
    row_cells: Array
    lane_starts: Array
    lane_rows: Array
    lane_bins: Array
    zero_bin: Array
    tile_lines: Array
    tile_labels: Array  # Tiles × (0xFF in the byte of each lane of categories, their most bins).
    n_bins: Array
    column_of: Array
    category_lanes: Array
    signs: Array  # For each lane: 1 or -1 if it is monotone, else 0.

    # One entry a row.
    quantities: Array
    classes: Array
    weights: Array
    trains: Array
    raw: Array  # Outputs × rows.
    normaliser: Array  # The logarithm of softmax's denominator.
    words: Array  # Planes × rows: each row's gradient, hessian and count, packed.
    planes: Array

    # Each block of rows is kept in order of leaf: first its training rows, then the *passengers*,
    # which only need the tree's prediction.
    block_starts: Array
    row_shifts: Array  # Added to a block's rows, this gives their numbers in the whole table.
    rows: Array
    spare_starts: Array  # Past the last block, each thread has room in `rows` for one more.
    spans: Array  # Nodes × (training, passengers) × blocks × (start, stop).
    listed: Array  # Like a node's spans, for the one that is ranked; see `boost_ranks`.
    listed_words: Array
    places: Array  # 0, 1, 2, …
    tags: Array  # For a sparse table; see `boost_sparse`.
    amounts: Array

    nodes: Array
    splits: Array
    goes_left: Array  # Nodes × bins.
    waiting: Array  # Leaves that can be split, the best last.
    sums: Array  # Slots × (lines × LINE): cumulative histograms.
    free_slots: Array

    # Finished trees; see `boost_shelf`.
    shelf: Array
    shelf_sides: Array  # `goes_left` for each split of categories.
    shelf_scores: Array  # Trees × watched rows.
    watched_rows: Array

    # The best cut of each lane, for the smaller child and for the larger.
    allowed: Array
    scores: Array
    cuts: Array
    drawable: Array  # The columns that have a lane.
    drawn: Array
    # Nodes × lanes, or empty unless the growth is being recorded.
    logged_splits: Array
    logged_left: Array

    # Scratch space, one row a thread.
    cells: Array
    floats: Array
    order: Array
    ranks: Array
