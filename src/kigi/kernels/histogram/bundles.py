"""A dense table's bins row by row. Tiles of few bins share their bytes, so a row fills fewer cells.

A *bundle* is one tile or several. Lane by lane, its byte holds their bins as the digits of one
number, the last tile's lowest. Each tile's histogram is then a margin of the bundle's.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.layout import BINS, PANEL_FEATURES, ROWS_AT_ONCE
from kigi.kernels.runtime.jit import aligned_zeros, inlined, kernel
from kigi.kernels.runtime.lanes import WIDTH, broadcast, load, store
from kigi.kernels.runtime.threads import blocks, run

_LEAST_ROWS = 20_000  # With fewer, taking the margins costs more than the bundles save.
_BYTES_PER_TASK = 1 << 21


class Bundles(NamedTuple):
    starts: Array  # Each one's first tile, and then the end of the last.
    first_bins: Array  # For each tile, the bin that its digit 0 stands for: 1 if none is missing.
    place_values: Array  # For each tile.
    width: int = 0  # A row's bytes in all panels,
    stride: int = 0  # and in one.
    panels: Array = np.empty((0, 0), np.uint8)


def unbundled(n_tiles: int) -> Bundles:
    return Bundles(np.arange(n_tiles + 1), np.zeros(n_tiles, np.int64), np.ones(n_tiles, np.int64))


def bundled(by_feature: Array, tile_lines: Array, threads: int) -> Bundles:
    (n_features, n_rows), lines = by_feature.shape, np.diff(tile_lines).tolist()
    starts, first_bins, place_values = unbundled(len(lines))[:3]
    is_start = np.ones(len(starts), bool)
    for tile in range(len(lines) - 1, 0, -1) if n_rows >= _LEAST_ROWS else ():
        if place_values[tile] * (lines[tile] - 1) * lines[tile - 1] <= BINS:
            first = min(1, int(by_feature[tile * WIDTH :][:WIDTH].min()))
            size = place_values[tile] * (lines[tile] - first)
            if size * lines[tile - 1] <= BINS:
                is_start[tile], first_bins[tile], place_values[tile - 1] = False, first, size
    tiles, lanes = np.divmod(np.arange(n_features), WIDTH)
    places = (is_start.cumsum()[tiles] - 1) * WIDTH + lanes
    width = int(places.max(initial=-1)) + 1
    stride = max(4, min(PANEL_FEATURES, width + -width % 4))
    # Its spare bytes let a kernel read the last row's half tile as a whole one.
    panels = aligned_zeros((-(-width // PANEL_FEATURES), n_rows * stride), np.uint8)
    bundles = Bundles(starts[is_start], first_bins, place_values, width, stride, panels)
    spans = blocks(n_rows, max(ROWS_AT_ONCE, _BYTES_PER_TASK // max(1, n_features)))
    run(lambda span: _fill_panels(bundles, by_feature, places, *span), spans, threads)
    return bundles


@kernel
def _fill_panels(bundles: Bundles, by_feature: Array, places: Array, start: int, stop: int) -> None:
    for first in range(start, stop, ROWS_AT_ONCE):
        for feature in range(len(places)):
            tile, column, stride = feature // WIDTH, by_feature[feature], index(bundles.stride)
            least, place_value = bundles.first_bins[tile], bundles.place_values[tile]
            panel = bundles.panels[places[feature] // PANEL_FEATURES]
            at = index(places[feature] % PANEL_FEATURES)
            for row in range(index(first), index(min(stop, first + ROWS_AT_ONCE))):
                panel[row * stride + at] += (column[row] - least) * place_value


@inlined
def take_margin(cells: Array, at: int, rest: int, lines: int, width: int, to: int) -> None:
    """Take the lowest digit off the `rest` × `lines` lines, of `width` words, from `cells[at]` on.

    That digit's lines are added to those at `to`, and the other digits' `rest` lines remain.
    """
    for lane in range(0, width, WIDTH):
        cell = at + lane
        for high in range(rest):
            total = broadcast(0)
            for margin in range(to + lane, to + lines * width, width):
                own = load(cells, cell)
                store(cells, cell, broadcast(0))
                store(cells, margin, load(cells, margin) + own)
                total, cell = total + own, cell + width
            store(cells, at + lane + high * width, total)
