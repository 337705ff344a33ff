"""Histograms: for each feature and bin, the sums over a node's rows in that bin or below.

A thread adds rows' words to its *cells*, and empties those into the wide sums of a *slot* before
their fields overflow. With two planes, a dense table's cells hold a pair, and one tile fills the
cache. A sparse table's rows are passed over twice.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.bins import BinMapper, Bins
from kigi.kernels.histogram.bundles import take_margin
from kigi.kernels.histogram.layout import (
    BINS,
    LINE,
    NONE,
    PANEL_FEATURES,
    PANEL_TILES,
    TILE_CELLS,
    new_record,
    record_type,
)
from kigi.kernels.histogram.packing import Packing
from kigi.kernels.histogram.ranks import Ranks, new_ranks, rank_tile
from kigi.kernels.histogram.simd.tiles import add_row
from kigi.kernels.runtime.intrinsics import prefetch
from kigi.kernels.runtime.jit import aligned_zeros, inlined, int64, subkernel
from kigi.kernels.runtime.lanes import WIDTH, broadcast, load, store, unzipped, where

_MOST_BYTES = 1 << 29  # Past this, leaves give up their histograms and are summed again.
_MARGIN = PANEL_TILES * TILE_CELLS  # After the cells of a panel is room for one more tile.
_AHEAD = 24  # Rows between asking for memory and needing it.
# The histogram being made is of `node`, in `slot`; what it leaves of its parent's is `sibling`'s.
# `ranked` is the node's rows if they go by rank. The last two are the bounds for ranks and parts.
_JOB = record_type(
    "node sibling slot parts bundles_per_task scans_at_once ranked n_free"
    " most_ranked_rows rows_per_part"
)


class Histograms(NamedTuple):
    job: Any
    tile_lines: Array  # Where each tile's lines start.
    bundle_starts: Array  # A task takes whole bundles. A sparse table's are single tiles.
    tile_categories: Array  # Tiles × (0xFF in each byte that is of categories, their most bins).
    sums: Array  # Slots × (lines × LINE). The last slots are for the parts of a node's rows.
    free_slots: Array
    cells: Array  # For each thread.
    ranks: Ranks


def new_histograms(
    mapper: BinMapper, bins: Bins, n_planes: int, max_leaves: int, threads: int, may_rank: bool
) -> Histograms:
    lines, is_category = max(1, int(mapper.tile_lines[-1])), mapper.is_category
    n_slots = max(2, min(max_leaves, _MOST_BYTES // (lines * LINE * 8)))
    # A wide table has tiles enough for every thread. Otherwise threads take parts of the rows.
    n_parts = threads if bins.is_sparse or len(bins.bundles.panels) < 2 * threads else 1
    padded_bins = np.pad(mapper.n_bins, (0, len(is_category) - len(mapper)))
    category_bins = (padded_bins * is_category).reshape(-1, WIDTH).max(axis=1)
    masks = (is_category * np.uint8(0xFF)).view(np.int64)
    starts = bins.bundles.starts
    job = new_record(_JOB, rows_per_part=8000)  # With fewer, merging costs what a thread saves.
    if bins.is_sparse:
        job["rows_per_part"] = 500 + 40 * lines * bins.n_rows // max(1, len(bins.row_cells))
    elif may_rank and len(starts) == len(mapper.tile_lines):
        job["most_ranked_rows"] = _most_ranked_rows(np.diff(mapper.tile_lines) - category_bins)
    n_cells = lines * WIDTH if bins.is_sparse else 2 * (_MARGIN + TILE_CELLS)
    return Histograms(
        job,
        mapper.tile_lines,
        starts,
        tile_categories=np.column_stack([masks, category_bins]),
        sums=aligned_zeros((n_slots + n_parts - 1, lines * LINE)),
        free_slots=np.zeros(n_slots, np.int64),
        cells=aligned_zeros((threads, n_cells)),
        ranks=new_ranks(n_planes, threads),
    )


def _most_ranked_rows(spared_lines: Array) -> int:
    """Up to this many rows, ranking both of a node's children is quicker than subtracting."""
    return min(BINS - 2, int(spared_lines.sum()) // max(1, len(spared_lines)))


@inlined
def release_all_slots(histograms: Histograms) -> None:
    histograms.job.n_free = count = len(histograms.free_slots)
    for i in range(count):
        histograms.free_slots[i] = count - 1 - i


@inlined
def release_slot(histograms: Histograms, node: Any) -> None:
    if node.slot != NONE:
        histograms.free_slots[histograms.job.n_free], node.slot = node.slot, NONE
        histograms.job.n_free += 1


@inlined
def plan_tasks(histograms: Histograms, node: Any, is_sparse: bool) -> int:
    """Give a node a slot. Share out a large one of a narrow table by rows, any other by bundles."""
    job, threads, count = histograms.job, len(histograms.cells), len(histograms.bundle_starts) - 1
    job.n_free -= 1
    job.slot = node.slot = histograms.free_slots[job.n_free]
    job.ranked = node.rows * (job.sibling == NONE and node.rows <= job.most_ranked_rows)
    most_parts = len(histograms.sums) - len(histograms.free_slots) + 1
    job.parts = max(1, min(most_parts, node.rows // job.rows_per_part))
    job.bundles_per_task = count if is_sparse else PANEL_TILES
    while job.parts == 1 and not is_sparse and count < job.bundles_per_task * threads > threads:
        job.bundles_per_task //= 2
    return -(-count // job.bundles_per_task) * job.parts


@inlined
def _bundles_of(histograms: Histograms, task: int) -> tuple[int, int]:
    first = task * histograms.job.bundles_per_task
    return first, min(first + histograms.job.bundles_per_task, len(histograms.bundle_starts) - 1)


@inlined
def tiles_of(histograms: Histograms, task: int) -> tuple[int, int]:
    first, last = _bundles_of(histograms, task)
    return histograms.bundle_starts[first], histograms.bundle_starts[last]


@inlined
def is_ranked(histograms: Histograms, tile: int) -> bool:
    starts = histograms.tile_lines
    return 0 < histograms.job.ranked < starts[tile + 1] - starts[tile] - 1


@inlined
def lines_in_use(histograms: Histograms, tile: int) -> int:
    if is_ranked(histograms, tile):
        return max(histograms.job.ranked + 1, histograms.tile_categories[tile, 1])
    return histograms.tile_lines[tile + 1] - histograms.tile_lines[tile]


@subkernel
def _add_words(
    cells: Array, panel: Array, stride: int, width: int, rows: Array, count: int, words: Array
) -> None:
    """Add the first `count` of `rows` to the cells of the first `width` features of a panel."""
    for k in range(index(count)):
        ahead = rows[k + index(_AHEAD)]
        prefetch(panel, ahead * stride)
        prefetch(panel, ahead * stride + width - 1)
        prefetch(words, ahead)
        add_row(cells, panel, rows[k] * stride, width, (words[rows[k]],))


@subkernel
def _add_pairs(
    cells: Array, panel: Array, stride: int, width: int, rows: Array, count: int, words: Array
) -> None:
    """The same for one tile and both planes of `words`."""
    gradients, masses = words[0], words[1]
    for k in range(index(count)):
        ahead = rows[k + index(_AHEAD)]
        prefetch(panel, ahead * stride)
        prefetch(gradients, ahead)
        prefetch(masses, ahead)
        add_row(cells, panel, rows[k] * stride, width, (gradients[rows[k]], masses[rows[k]]))


@inlined
def _add_dense(
    histograms: Histograms, bins: Bins, thread: int, bundles: tuple[int, int], rows: Array,
    count: int, words: Array,
) -> None:  # fmt: skip
    """Add the first `count` of `rows` to the thread's cells. The bundles lie in one panel."""
    (first, last), cells, ranks = bundles, histograms.cells[thread], histograms.ranks
    panel = bins.bundles.panels[first // PANEL_TILES][first % PANEL_TILES * WIDTH :]
    width, stride = min(WIDTH * last, bins.bundles.width) - WIDTH * first, bins.bundles.stride
    if histograms.job.ranked:  # Then each bundle is one tile.
        for tile in range(first, last):
            kept = histograms.tile_categories[tile, 0] if is_ranked(histograms, tile) else -1
            rank_tile(ranks, bins, thread, tile, tile - first, kept)
        panel, stride = ranks.panels[thread], int64(PANEL_FEATURES)
    if len(words) == 1:
        _add_words(cells, panel, stride, width, rows, count, words[0])
        return
    for tile in range(last - first):
        own, left = cells[2 * tile * TILE_CELLS :], width - tile * WIDTH
        _add_pairs(own, panel[tile * WIDTH :], stride, left, rows, count, words)


@subkernel
def _add_sparse(cells: Array, bins: Bins, rows: Array, count: int, words: Array) -> int:
    """Add the cells that are not zero, and return the sum of the rows' words."""
    row_starts, row_cells, total = bins.row_starts, bins.row_cells, 0
    for k in range(index(count)):
        prefetch(row_starts, rows[k + index(_AHEAD)])
        prefetch(words, rows[k + index(_AHEAD)])
        soon = index(rows[k + index(_AHEAD // 2)])
        prefetch(row_cells, row_starts[soon])
        prefetch(row_cells, row_starts[soon + index(1)] - 1)
        row = index(rows[k])
        word = words[row]
        total += word
        entry, stop = index(row_starts[row]), index(row_starts[row + index(1)])
        while entry + index(4) <= stop:  # Loads come before stores: see `simd/tiles.py`.
            first, second = row_cells[entry], row_cells[entry + index(1)]
            third, fourth = row_cells[entry + index(2)], row_cells[entry + index(3)]
            cells[first] += word
            cells[second] += word
            cells[third] += word
            cells[fourth] += word
            entry += index(4)
        for last in range(entry, stop):
            cells[row_cells[last]] += word
    return total


@inlined
def _add_zeros(cells: Array, at: int, lines: int, zero_bin: Any, total: int) -> None:
    """The rows that a sparse tile does not mention are in each feature's bin for zero."""
    rest = broadcast(total)
    for line in range(lines):
        rest = rest - load(cells, at + line * WIDTH)
    for line in range(lines):
        cell = at + line * WIDTH
        store(cells, cell, load(cells, cell) + where(zero_bin == line, rest, 0))


@subkernel
def _empty_cells(
    histograms: Histograms, bins: Bins, cells: Array, sums: Array, bundles: tuple[int, int],
    planes: Array, plane: int, total: int, adds: int,
) -> None:  # fmt: skip
    """Move a thread's cells to a slot's sums, in place of what it holds unless `adds`."""
    form, size = planes[plane], 1 if bins.is_sparse else len(planes)  # Words in a cell.
    shift, gradient_mask = form.gradient_shift, form.gradient_mask
    hessian_mask, count_mask, lift = form.hessian_mask, form.count_mask, form.count_lift
    starts, place_values, bundle = histograms.bundle_starts, bins.bundles.place_values, bundles[1]
    for tile in range(starts[bundle] - 1, starts[bundles[0]] - 1, -1):
        if tile < starts[bundle]:
            bundle -= 1
        first_line, lines = histograms.tile_lines[tile], lines_in_use(histograms, tile)
        at = (bundle - bundles[0]) * TILE_CELLS
        if tile > starts[bundle]:
            top, skipped, step = starts[bundle], bins.bundles.first_bins[tile], size * WIDTH
            rest = lines_in_use(histograms, top) * place_values[top] // place_values[tile - 1]
            take_margin(
                cells, at * size, rest, lines - skipped, step, _MARGIN * size + skipped * step
            )
            at = _MARGIN
        if bins.is_sparse:
            at = first_line * WIDTH
            _add_zeros(cells, at, lines, load(bins.zero_bin, tile * WIDTH), total)
        running = second = broadcast(0)
        for line in range(first_line, first_line + lines):
            running = running + load(cells, at * size)
            store(cells, at * size, broadcast(0))
            if size > 1:
                second = second + load(cells, at * size + WIDTH)
                store(cells, at * size + WIDTH, broadcast(0))
                gradient, mass = unzipped(running, second)
            else:
                gradient = (running >> shift) & gradient_mask
                mass = (running & hessian_mask) + ((running & count_mask) << lift)
            if adds:
                gradient = gradient + load(sums, line * LINE)
                mass = mass + load(sums, line * LINE + WIDTH)
            store(sums, line * LINE, gradient)
            store(sums, line * LINE + WIDTH, mass)
            at += WIDTH


@inlined
def fill(
    histograms: Histograms, bins: Bins, packing: Packing, rows: Array, spans: Array, words: Array,
    thread: int, task: int,
) -> None:  # fmt: skip
    """Make some tiles' histograms from one part of the `rows` that lie in `spans`."""
    job, cells, is_sparse = histograms.job, histograms.cells[thread], bins.is_sparse
    each = -(-(len(histograms.bundle_starts) - 1) // job.bundles_per_task)
    part, bundles = task // each, _bundles_of(histograms, task % each)
    sums, count = histograms.sums[-part if part else job.slot], 0
    for block in range(len(spans)):
        count += spans[block, 1] - spans[block, 0]
    for plane in range(len(words) if is_sparse else 1):
        skip = count * part // job.parts
        wanted = count * (part + 1) // job.parts - skip
        block, start, adds = 0, spans[0, 0] + skip, plane
        while True:
            room, total = min(wanted, packing.units.chunk_rows), int64(0)
            wanted -= room
            while room:
                size = min(room, spans[block, 1] - start)
                if size <= 0:
                    block += 1
                    start = spans[block, 0] - size
                    continue
                if is_sparse:
                    total += _add_sparse(cells, bins, rows[start:], size, words[plane])
                else:
                    _add_dense(histograms, bins, thread, bundles, rows[start:], size, words)
                start, room = start + size, room - size
            _empty_cells(histograms, bins, cells, sums, bundles, packing.planes, plane, total, adds)
            adds = int64(1)
            if not wanted:
                break


@inlined
def complete(histograms: Histograms, nodes: Array, first_tile: int, last_tile: int) -> None:
    """Add up some tiles' parts. The sibling is what they leave of the parent, in its slot."""
    job, sums = histograms.job, histograms.sums[histograms.job.slot]
    start, stop = histograms.tile_lines[first_tile] * LINE, histograms.tile_lines[last_tile] * LINE
    for part in range(1, job.parts):
        other = histograms.sums[-part]
        for at in range(start, stop, WIDTH):
            store(sums, at, load(sums, at) + load(other, at))
    if job.sibling != NONE:
        other = histograms.sums[nodes[job.sibling].slot]
        for at in range(start, stop, WIDTH):
            store(other, at, load(other, at) - load(sums, at))
