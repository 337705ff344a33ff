"""When a boosted model is compressed, and how far."""

from dataclasses import replace
from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.compression.imitation import ENOUGH_ROWS, Imitation
from kigi.learn.compression.tolerance import Tolerance, can_be_judged
from kigi.learn.compression.trees import first_trees, with_gains_of
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.model.serving.predict import raw_scores
from kigi.model.serving.predictor import Predictor
from kigi.table.table import Table

_LIGHT = 2000  # Leaves. A model with so few is left as it is.
_LEAST_SAVED = 0.4  # Of the leaves.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 50_000, 2000, 20_000_000
_ROWS_FOR_FEW_LEAVES = 4000
_CELLS_PER_OUTPUT = 8  # So many arrays hold a number for each row and output.


def compressed(
    model: Model, data: TrainingSet, settings: BoostSettings, budget: int | None, threads: int,
    recorder: Recorder | None,
) -> Model:  # fmt: skip
    """With at most `budget` leaves, or without one with as few as cost almost no loss."""
    if model.trees.n_leaves <= (budget or _LIGHT):
        return model
    width = max(int(np.count_nonzero(model.uses())), _CELLS_PER_OUTPUT * model.n_outputs)
    affordable = _MOST_CELLS // width
    if budget is None and (affordable < ENOUGH_ROWS or not can_be_judged(model, data)):
        return model
    most_rows = min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)
    # A model that was quick to grow must be quick to compress.
    enough = ENOUGH_ROWS if budget else max(_ROWS_FOR_FEW_LEAVES, model.trees.n_leaves // 3)
    search = partial(_search, model, settings, budget, min(enough, most_rows, ENOUGH_ROWS), threads)
    if (found := data.on_sample(search, most_rows)) is None:
        return model
    trees, shift, tolerance = found
    light = replace(
        model, trees=trees, base=model.base + shift,
        grown_leaves=model.trees.n_leaves, uncorrected=None,
    )  # fmt: skip
    # What matters may lie in a few rows that the sample missed.
    is_checked = tolerance is not None and data.total_rows > most_rows
    if is_checked or model.classes is None:
        raws = [raw_scores(own, data.table, threads) for own in (model, light)]
        if is_checked and not tolerance.holds_on(data, *raws, trees.n_leaves):
            return model
        if model.classes is None:
            light = replace(light, base=light.base + _shift_to_keep_mean(model, data, *raws))
    if recorder is not None:
        recorder.grown, recorder.compressed = model, light
    return light


def _search(
    model: Model, settings: BoostSettings, budget: int | None, enough_rows: int, threads: int,
    rows: TrainingSet,
) -> tuple[Forest, Array, Tolerance | None] | None:  # fmt: skip
    """The trees, what to add to the starting score, and any tolerance that they meet."""
    # The first tree is the one that the trace and the report show, so it stays if there is room.
    grown, n_whole = model, int(budget is None)
    whole = first_trees(model.trees, n_whole)
    columns, monotone = np.arange(len(model.schema)), settings.monotone
    if len(model.schema) == len(rows.table.schema):  # A table may be far wider than what is read.
        columns, model = Predictor(model).narrowed
        rows = replace(rows, table=Table(model.schema, rows.table.values[:, columns]))
        monotone = None if monotone is None else monotone[columns]
    rows = replace(rows, table=Table(rows.table.schema, rows.table.dense()))
    imitation, tolerance = (
        Imitation(model, n_whole, rows, monotone, enough_rows, settings.seed, threads),
        None,
    )
    if budget is not None:
        imitation.search.fill(budget - 1)  # The last round may need an empty tree to end with.
    else:
        tolerance = Tolerance.of(model, imitation.real, imitation.real_raw)
        if not _meets(tolerance, imitation, (1 - _LEAST_SAVED) * model.trees.n_leaves):
            return None
    imitation.search.polish()
    trees, shift = imitation.compressed()
    feature = trees.arrays["feature"]
    feature = np.where(feature == LEAF, LEAF, columns[feature])
    trees = replace(trees, arrays={**trees.arrays, "feature": feature})
    return Forest.joined([whole, with_gains_of(grown, whole, trees)]), shift, tolerance


def _meets(tolerance: Tolerance, imitation: Imitation, most_leaves: float) -> bool:
    """Add leaves until the trees do, unless that would take too many."""
    search = imitation.search
    for _ in search.prices():
        gap, leaves = tolerance.gap(*imitation.judged()), search.leaves
        least = gap * (leaves / most_leaves) ** 2  # No gap was seen to close faster.
        if leaves > most_leaves or not least <= tolerance.allowed(most_leaves):
            return False
        if gap <= (allowed := tolerance.allowed(leaves)):
            return True
        search.aim_at(1.1 * gap / allowed)
    return False


def _shift_to_keep_mean(model: Model, data: TrainingSet, grown_raw: Array, raw: Array) -> Array:
    """So that the training rows' predictions add up to what they did."""
    if model.link != "exp":
        return np.array(data.comm.means((grown_raw - raw).T, data.weights))
    offsets = 0.0 if data.offsets is None else data.offsets
    before, after = (
        data.comm.means(np.exp(own + offsets).T, data.weights) for own in (grown_raw, raw)
    )
    return np.log(np.divide(before, after))
