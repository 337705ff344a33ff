"""Histograms: for each lane and bin, the sums over a node's rows in that bin or below.

A row's gradient, hessian and count share one 64-bit word, so a cell costs a single addition. After
`chunk_rows` rows the fields would run into each other, so the cells are emptied into wide sums.
Where one word is too coarse there are two *planes* of words. A dense table's cells then hold a
pair, and one tile fills the cache. A sparse table's rows are passed over twice.
"""

from numba import uint64 as index

from kigi.kernels.boost_ranks import lines_in_use, rank_tiles
from kigi.kernels.boost_state import LINE, PANEL_LANES, PANEL_TILES, TILE_CELLS, Workspace
from kigi.kernels.intrinsics import prefetch
from kigi.kernels.jit import Array, inlined, int64, pasted, subkernel
from kigi.kernels.lanes import WIDTH, add_pair, load, spread, store, unzipped, where

_AHEAD = 24  # Rows between asking for memory and needing it.


@subkernel
def _add_words(
    cells: Array, panel: Array, stride: int, lanes: int, rows: Array, count: int, words: Array
) -> None:
    """Add the first `count` of `rows` to the cells of the first `lanes` of a panel."""
    for k in range(index(count)):
        ahead = rows[k + index(_AHEAD)]
        prefetch(panel, ahead * stride)
        prefetch(panel, ahead * stride + lanes - 1)
        prefetch(words, ahead)
        word, at = words[rows[k]], rows[k] * stride
        for two in range(0, PANEL_LANES, 2):  # Fixed counts, so that both are unrolled.
            if two >= lanes:
                break
            for lane in range(two, two + 2):
                first = index(lane // WIDTH * TILE_CELLS + lane % WIDTH)
                cells[first + index(panel[index(at + lane)]) * index(WIDTH)] += word


@subkernel
def _add_pairs(
    cells: Array, panel: Array, stride: int, lanes: int, rows: Array, count: int, words: Array
) -> None:
    """The same for one tile and both planes of `words`."""
    gradients, masses = words[0], words[1]
    for k in range(index(count)):
        ahead = rows[k + index(_AHEAD)]
        prefetch(panel, ahead * stride)
        prefetch(gradients, ahead)
        prefetch(masses, ahead)
        gradient, mass, at = gradients[rows[k]], masses[rows[k]], rows[k] * stride
        for lane in range(WIDTH):
            if lane >= lanes:
                break
            add_pair(cells, 2 * lane + panel[index(at + lane)] * LINE, gradient, mass)


@pasted
def _add_dense(
    ws: Workspace, thread: int, start: int, count: int, first_tile: int, last_tile: int
) -> None:
    """Add `count` of `rows` from `start` on to the thread's cells. The tiles lie in one panel."""
    panel, cells, words = ws.panels[first_tile // PANEL_TILES], ws.cells[thread], ws.words
    rows, stride = ws.rows[start:], len(panel) // len(ws.trains)
    panel = panel[first_tile % PANEL_TILES * WIDTH :]
    lanes = min(WIDTH * last_tile, len(ws.column_of)) - WIDTH * first_tile
    if ws.step.ranked:
        rank_tiles(ws, thread, first_tile, last_tile)
        panel, stride, rows, words = (
            ws.ranks[thread],
            int64(PANEL_LANES),
            ws.places,
            ws.listed_words,
        )
    if len(words) == 1:
        _add_words(cells, panel, stride, lanes, rows, count, words[0])
        return
    for tile in range(last_tile - first_tile):
        own, left = cells[2 * tile * TILE_CELLS :], lanes - tile * WIDTH
        _add_pairs(own, panel[tile * WIDTH :], stride, left, rows, count, words)


@subkernel
def _add_sparse(ws: Workspace, thread: int, plane: int, start: int, stop: int) -> int:
    """Add the cells that are not zero, and return the sum of the rows' words."""
    rows, words, cells = ws.rows, ws.words[plane], ws.cells[thread]
    row_starts, row_cells, total = ws.row_starts, ws.row_cells, 0
    for k in range(index(start), index(stop)):
        prefetch(row_starts, rows[k + index(_AHEAD)])
        prefetch(words, rows[k + index(_AHEAD)])
        soon = index(rows[k + index(_AHEAD // 2)])
        prefetch(row_cells, row_starts[soon])
        prefetch(row_cells, row_starts[soon + index(1)] - 1)
        row = index(rows[k])
        word = words[row]
        total += word
        for entry in range(index(row_starts[row]), index(row_starts[row + index(1)])):
            cells[row_cells[entry]] += word
    return total


@inlined
def _add_zeros(ws: Workspace, cells: Array, at: int, tile: int, total: int) -> None:
    """The rows that a sparse lane does not mention are in its bin for zero."""
    lines, rest = ws.tile_lines[tile + 1] - ws.tile_lines[tile], spread(total)
    for line in range(lines):
        rest = rest - load(cells, at + line * WIDTH)
    zero_bin = load(ws.zero_bin, tile * WIDTH)
    for line in range(lines):
        cell = at + line * WIDTH
        store(cells, cell, load(cells, cell) + where(zero_bin == line, rest, 0))


@subkernel
def _empty_cells(
    ws: Workspace, thread: int, plane: int, slot: int, first_tile: int, last_tile: int,
    total: int, adds: int,
) -> None:  # fmt: skip
    """Move the thread's cells to a slot, in place of what it holds unless `adds`."""
    cells, sums, form = ws.cells[thread], ws.sums[slot], ws.planes[plane]
    shift, gradient_mask = form.gradient_shift, form.gradient_mask
    hessian_mask, count_mask, lift = form.hessian_mask, form.count_mask, form.count_lift
    size = 1 if ws.rules.is_sparse else len(ws.planes)  # Words in a cell.
    for tile in range(first_tile, last_tile):
        first_line, at = ws.tile_lines[tile], (tile - first_tile) * TILE_CELLS
        if ws.rules.is_sparse:
            at = first_line * WIDTH
            _add_zeros(ws, cells, at, tile, total)
        running = second = spread(0)
        for line in range(first_line, first_line + lines_in_use(ws, tile)):
            running = running + load(cells, at * size)
            store(cells, at * size, spread(0))
            if size > 1:
                second = second + load(cells, at * size + WIDTH)
                store(cells, at * size + WIDTH, spread(0))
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
def slot_of_part(ws: Workspace, part: int) -> int:
    """The first part is summed in the node's own slot, and the others in the last slots."""
    return len(ws.sums) - part if part else ws.nodes[ws.step.small].slot


@pasted
def fill(ws: Workspace, thread: int, part: int, first_tile: int, last_tile: int) -> None:
    """Make some tiles' histograms from one part of the smaller child's rows."""
    step, spans, slot = ws.step, ws.spans[ws.step.small, 0], slot_of_part(ws, part)
    count, is_sparse = ws.nodes[step.small].rows, ws.rules.is_sparse
    if step.ranked:
        spans = ws.listed
    if ws.rules.pooled:  # Only some of the node's rows are here.
        count = 0
        for block in range(len(spans)):
            count += spans[block, 1] - spans[block, 0]
    for plane in range(len(ws.planes) if is_sparse else 1):
        skip = count * part // step.parts
        wanted = count * (part + 1) // step.parts - skip
        block, start, adds = 0, spans[0, 0] + skip, plane
        while True:
            room, total = min(wanted, ws.rules.chunk_rows), 0
            wanted -= room
            while room and block < len(spans):
                size = min(room, spans[block, 1] - start)
                if size > 0:
                    if is_sparse:
                        total += _add_sparse(ws, thread, plane, start, start + size)
                    else:
                        _add_dense(ws, thread, start, size, first_tile, last_tile)
                    start, room = start + size, room - size
                else:
                    block += 1
                    start = spans[min(block, len(spans) - 1), 0] - size
            _empty_cells(ws, thread, plane, slot, first_tile, last_tile, total, adds)
            adds = int64(1)
            if not wanted or block == len(spans):
                break


@inlined
def complete(ws: Workspace, first_tile: int, last_tile: int) -> None:
    """Add up some tiles' parts. The larger child is what they leave of the parent, in its slot."""
    step, sums = ws.step, ws.sums[slot_of_part(ws, 0)]
    start, stop = ws.tile_lines[first_tile] * LINE, ws.tile_lines[last_tile] * LINE
    for part in range(1, step.parts):
        other = ws.sums[slot_of_part(ws, part)]
        for at in range(start, stop, WIDTH):
            store(sums, at, load(sums, at) + load(other, at))
    if step.large >= 0:
        other = ws.sums[ws.nodes[step.large].slot]
        for at in range(start, stop, WIDTH):
            store(other, at, load(other, at) - load(sums, at))
