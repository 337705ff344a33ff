"""Best-first growth of a tree, as a sequence of phases whose tasks any thread may run.

    SURVEY → PACK → FILL → SCAN ⇄ (PARTITION → CARRY → FILL) → GROWN → UPDATE → START or DONE

Thread 0 plans each phase and posts its tasks. Everyone claims them from one counter, and thread 0
waits only for tasks that were claimed, so a thread that has lost its core holds nobody up.
"""

import numpy as np

from kigi.kernels.boost_gradients import SQUARED_BITS, add_weight, pack_block, survey_block
from kigi.kernels.boost_histogram import complete, fill
from kigi.kernels.boost_nodes import (
    add_children,
    add_node,
    can_split,
    choose_split,
    draw_columns,
    finish_nodes,
    release_slot,
    take_slot,
    weigh_children,
)
from kigi.kernels.boost_partition import partition_block, update_block
from kigi.kernels.boost_ranks import list_rows
from kigi.kernels.boost_scan import scan_labels, scan_numbers
from kigi.kernels.boost_shelf import shelve_tree
from kigi.kernels.boost_sparse import moved_child, price_tags, retag_block, update_tagged_block
from kigi.kernels.boost_state import (
    CARRY,
    DONE,
    FILL,
    GRADIENT,
    GROWN,
    MASS,
    NONE,
    PACK,
    PANEL_TILES,
    PARTITION,
    SCAN,
    SOFTMAX,
    SQUARES,
    START,
    SURVEY,
    UPDATE,
    WEIGHT,
    Workspace,
)
from kigi.kernels.hashing import mix
from kigi.kernels.intrinsics import atomic_add, atomic_load, atomic_store, yield_processor
from kigi.kernels.jit import inlined, int64, kernel, pasted
from kigi.kernels.lanes import WIDTH
from kigi.kernels.reference import by_reference

# Positions on the board, each on a cache line of its own. No helper watches UNSHARED.
UNCLAIMED, UNSHARED, UNFINISHED, CLOSED, BOARD_SIZE = range(0, 80, 16)
_ONE_TASK = 1 << 32
# Idle turns before a thread offers its core to others. Thread 0 is slow to: it might not get the
# core back for milliseconds, and nothing moves without it.
_HELPER_SPINS, _LEADER_SPINS = 4000, 400_000
_SHARED_ROWS = 2000  # Fewer rows than this are quicker to move than to share out.
_SHARED_LINES = 100  # The same for scoring lines of a histogram.


@inlined
def _over_blocks(ws: Workspace, phase: int, rows: int) -> None:
    step = ws.step
    step.phase, step.tasks, step.shared = phase, len(ws.block_starts) - 1, rows >= _SHARED_ROWS
    step.effort += rows


@inlined
def _begin_packing(ws: Workspace) -> None:
    """Choose the units, so that the largest derivatives just fit their bits."""
    rules, step = ws.rules, ws.step
    gradient, hessian = rules.largest_weight, rules.largest_weight * rules.loss_parameter / 4
    if rules.surveys:
        gradient = hessian = 1e-280
        for block in range(len(ws.largest)):
            gradient = max(gradient, ws.largest[block, 0])
            hessian = max(hessian, ws.largest[block, 1])
    step.gradient_scale = (1 << rules.gradient_bits) / gradient
    step.hessian_scale = (1 << rules.hessian_bits) / hessian
    step.l2 = rules.l2 * step.hessian_scale
    step.min_hessian = max(1.0, rules.min_hessian * step.hessian_scale)
    step.key = mix(mix(rules.seed, rules.tree), 1)
    for i in range(len(ws.tally)):
        ws.tally[i] = 0
    _over_blocks(ws, PACK, len(ws.trains))


@inlined
def _plant_root(ws: Workspace) -> None:
    step, tally = ws.step, ws.tally
    step.n_nodes, step.n_waiting, step.n_free = 0, 0, len(ws.free_slots)
    for i in range(step.n_free):
        ws.free_slots[i] = step.n_free - 1 - i
    add_node(ws, tally[GRADIENT], tally[MASS], np.int64(0), np.float64(-np.inf), np.inf)
    ws.nodes[0].weight = tally[WEIGHT] if ws.rules.is_weighted else ws.nodes[0].rows
    coarser = 1 << 2 * max(0, ws.rules.gradient_bits - SQUARED_BITS)
    hessian = tally[MASS] & ((1 << ws.rules.count_shift) - 1)
    step.dispersion = tally[SQUARES] / max(1, hessian) * coarser
    step.small, step.large, step.postponed = 0, NONE, NONE


@inlined
def _begin_filling(ws: Workspace) -> None:
    """Share out a large node of a narrow table by rows, and any other by tiles."""
    step, threads, tiles = ws.step, ws.rules.threads, len(ws.tile_lines) - 1
    rows, is_sparse = ws.nodes[step.small].rows, ws.rules.is_sparse
    take_slot(ws, step.small)
    if ws.rules.columns_a_node < len(ws.drawable):
        for child in range(1 + (step.large != NONE)):
            draw_columns(ws, child, step.large if child else step.small)
    step.ranked = rows * (step.large == NONE and rows <= ws.rules.ranked_rows)
    if step.ranked:
        list_rows(ws)
    most_parts = len(ws.sums) - len(ws.free_slots) + 1
    step.parts = max(1, min(most_parts, rows // ws.rules.part_rows))
    step.tiles_a_task = tiles if is_sparse else PANEL_TILES
    while step.parts == 1 and not is_sparse and tiles < step.tiles_a_task * threads > threads:
        step.tiles_a_task //= 2
    step.fused = step.parts == 1 and not is_sparse and not ws.rules.pooled
    step.phase, step.tasks = FILL, -(-tiles // step.tiles_a_task) * step.parts
    step.shared = not step.ranked or rows * tiles >= _SHARED_LINES
    step.effort += (rows + 256) * tiles


@inlined
def _begin_scanning(ws: Workspace) -> None:
    step, tiles = ws.step, len(ws.tile_lines) - 1
    step.tiles_a_task = -(-tiles // ws.rules.threads)
    step.phase, step.tasks, step.shared = SCAN, -(-tiles // step.tiles_a_task), True


@pasted
def _review_scan(ws: Workspace) -> bool:
    """Queue the nodes just scanned. True if a sibling has still to be counted."""
    step = ws.step
    for child in range(1 + (step.large != NONE)):
        node = step.large if child else step.small
        if can_split(ws, node):
            choose_split(ws, child, node)
        else:
            release_slot(ws, node)
    step.small, step.large, step.postponed = step.postponed, NONE, NONE
    return step.small != NONE


@inlined
def _order_children(ws: Workspace) -> bool:
    """Only the smaller child's rows need counting. False if neither child can be split."""
    step, parent = ws.step, ws.nodes[ws.step.node]
    step.small = step.weighed
    step.large = 2 * parent.left + 1 - step.small
    if not can_split(ws, step.large) and not can_split(ws, step.small):
        release_slot(ws, step.node)
        return False
    ws.nodes[step.large].slot = parent.slot
    if parent.slot == NONE:
        step.postponed, step.large = step.large, NONE
        if not can_split(ws, step.small):
            step.small, step.postponed = step.postponed, NONE
    return True


@inlined
def _split_best_leaf(ws: Workspace) -> None:
    step = ws.step
    if not step.n_waiting or step.n_nodes >= 2 * ws.rules.max_leaves - 1:
        finish_nodes(ws)
        step.phase, step.tasks = GROWN, 0
        return
    step.n_waiting -= 1
    step.node = ws.waiting[step.n_waiting]
    add_children(ws, step.node)
    parent, lane = ws.nodes[step.node], ws.splits[step.node].lane
    step.weighed = parent.left + (ws.nodes[parent.left + 1].rows < ws.nodes[parent.left].rows)
    rows, ws.tally[WEIGHT] = parent.rows, 0
    if ws.rules.is_sparse:  # Only the rows that move are listed, and they are mostly the fewer.
        step.weighed = moved_child(ws, step.node)
        ws.nodes[parent.left].tag = ws.nodes[parent.left + 1].tag = parent.tag
        ws.nodes[step.weighed].tag = step.weighed
        rows = ws.lane_starts[lane + 1] - ws.lane_starts[lane]
    _over_blocks(ws, PARTITION, rows)


@pasted
def _plan_next_phase(ws: Workspace) -> None:
    step, rules, finished = ws.step, ws.rules, ws.step.phase
    if finished == PARTITION:
        weigh_children(ws, step.node)
    if finished == START and (rules.surveys or (rules.loss == SOFTMAX and rules.output == 0)):
        _over_blocks(ws, SURVEY, len(ws.trains))
    elif finished <= SURVEY:
        _begin_packing(ws)
    elif finished == FILL and not step.fused:
        _begin_scanning(ws)
    elif finished == PARTITION and rules.has_passengers:
        _over_blocks(ws, CARRY, ws.nodes[step.node].rows // 4)
    elif finished == GROWN:
        price_tags(ws)
        _over_blocks(ws, UPDATE, len(ws.trains))
    elif finished == UPDATE:
        shelve_tree(ws)
        step.phase, step.tasks = DONE, 0
        if rules.tree < rules.last_tree:
            step.phase, rules.tree, rules.output = (
                START,
                rules.tree + 1,
                (rules.tree + 1) % len(ws.raw),
            )
    else:
        if finished == PACK:
            _plant_root(ws)
            needs_histogram = can_split(ws, np.int64(0)) and len(ws.column_of) > 0
        else:
            needs_histogram = _review_scan(ws) if finished <= SCAN else _order_children(ws)
        if needs_histogram:
            _begin_filling(ws)
        else:
            _split_best_leaf(ws)


@pasted
def _scan_tiles(ws: Workspace, thread: int, first: int, last: int) -> None:
    step, has_labels = ws.step, len(ws.category_lanes) > 0
    complete(ws, first, last)
    for child in range(1 + (step.large != NONE)):
        node = step.large if child else step.small
        if can_split(ws, node):
            for tile in range(first, last):
                scan_numbers(ws, thread, child, node, tile)
            for lane in range(first * WIDTH, last * WIDTH * has_labels):
                if ws.allowed[child, lane] < 0:
                    scan_labels(ws, thread, child, node, lane)


@pasted
def _perform(ws: Workspace, thread: int, task: int) -> None:
    step, phase = ws.step, ws.step.phase
    if phase in (FILL, SCAN):
        parts = step.parts if phase == FILL else 1
        first = task // parts * step.tiles_a_task
        last = min(first + step.tiles_a_task, len(ws.tile_lines) - 1)
        if phase == FILL:
            fill(ws, thread, task % parts, first, last)
        if phase == SCAN or step.fused:
            _scan_tiles(ws, thread, first, last)
    elif phase in (PARTITION, CARRY):
        if ws.rules.is_sparse:
            retag_block(ws, task, phase - PARTITION)
        else:
            partition_block(ws, thread, task, phase - PARTITION)
        if phase == PARTITION:
            span = ws.spans[step.weighed, 0, task]
            add_weight(ws, span[0], span[1])
    elif phase == PACK:
        pack_block(ws, thread, task)
    elif phase == SURVEY:
        survey_block(ws, thread, task)
    elif ws.rules.is_sparse:
        update_tagged_block(ws, task)
    else:
        update_block(ws, task)


@inlined
def _claim(ws: Workspace, counter: int, thread: int) -> int:
    """Even threads take tasks from the front and odd ones from the back, so each tends to meet
    the same rows and tiles again. A counter holds the tasks left and those gone from the front."""
    if atomic_load(ws.board, counter) < _ONE_TASK:
        return NONE
    before = atomic_add(ws.board, counter, 1 - (thread & 1) - _ONE_TASK)
    left, front = before >> 32, before & (_ONE_TASK - 1)
    return front + (thread & 1) * (left - 1) if left > 0 else NONE


@kernel
def grow(workspace: Workspace, thread: int) -> None:
    """On thread 0, carry the trees forward until the last is done or `effort_limit` is spent.

    On any other thread, help until the board is closed.
    """
    ws = by_reference(workspace)
    step, board, counter, idle = ws.step, ws.board, int64(UNCLAIMED), 0
    has_planned = False
    while True:
        task = _claim(ws, counter, thread)
        if task != NONE:
            _perform(ws, thread, task)
            atomic_add(board, UNFINISHED, -1)
            idle = 0
        elif thread == 0 and atomic_load(board, UNFINISHED) == 0:
            is_pause = step.phase == DONE or (step.phase == GROWN and ws.rules.renews)
            if has_planned and (is_pause or step.effort >= ws.rules.effort_limit):
                step.effort = 0
                return
            _plan_next_phase(ws)
            has_planned, idle = True, 0
            counter = UNCLAIMED if step.shared and step.tasks > 1 else UNSHARED
            atomic_store(board, UNFINISHED, step.tasks)
            atomic_store(board, counter, step.tasks * _ONE_TASK)
        elif atomic_load(board, CLOSED) and thread:
            return
        else:
            idle += 1
            if idle > (_HELPER_SPINS if thread else _LEADER_SPINS):
                yield_processor()
