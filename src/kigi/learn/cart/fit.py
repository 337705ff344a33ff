"""One CART tree from start to finish: sort, grow, choose its size, prune, shrink."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from kigi.arrays import Array
from kigi.kernels.exact.presort import cells_of_rows
from kigi.kernels.exact.scheduler import CartGrower
from kigi.kernels.exact.state import CartGrowth
from kigi.kernels.runtime.threads import run
from kigi.learn.cart.choose import HeldOutLoss, choose, held_out_loss, within_reach
from kigi.learn.cart.grow import CartSettings, start_growth
from kigi.learn.cart.prune import cut_back, pruning_path
from kigi.learn.cart.record import record_growth
from kigi.learn.cart.rows import DistinctRows, rows_of
from kigi.learn.cart.shrink import shrink, strengths_for, weight_per_row
from kigi.learn.cart.tree import finished_trees
from kigi.learn.cart.variance import with_variance
from kigi.learn.folds import validation_folds
from kigi.learn.learner import Learned
from kigi.learn.progress import progress_listener
from kigi.learn.targets import in_order_of_target
from kigi.learn.training import TrainingSet, model_of
from kigi.model.records import Recorder
from kigi.model.tree import Tree

LEAST_ROWS_TO_VALIDATE = 30
_MOST_REPEATS, _ROWS_TO_HOLD_OUT = 4, 4000
_LEAST_FOLDS, _ENOUGH_ROWS_HELD_OUT = 3, 40_000
_CELLS_TO_COPY_FREELY = 1 << 18


@dataclass(frozen=True)
class Pruning:
    alpha: float | Literal["cv"]
    cv: Any = 5
    seed: int = 0
    shrinkage: float | Literal["auto"] = 0.0


def fit_tree(
    data: TrainingSet, settings: CartSettings, pruning: Pruning, threads: int,
    recorder: Recorder | None = None,
) -> Learned:  # fmt: skip
    folds = []
    if pruning.alpha == "cv" and data.n_rows >= LEAST_ROWS_TO_VALIDATE:
        folds = _folds(data, pruning)
    if data.is_extreme is not None:  # Their errors would drown all others.
        folds = _without(folds, data.is_extreme) or folds
    if settings.criterion == "absolute_error":
        data, position = in_order_of_target(data)
        folds = [(position[train], position[held_out]) for train, held_out in folds]
    rows = rows_of(data, settings.criterion, settings.scale_targets)
    strengths = strengths_for(settings.criterion)
    if pruning.shrinkage != "auto" and any(strengths):
        strengths = (float(pruning.shrinkage),)
    elif data.is_extreme is not None:  # Through the root, they would reach every leaf.
        strengths = (0.0,)
    whole, losses = _grow_with_folds(data, rows, folds, settings, strengths, threads)
    if folds:
        path, metric = pruning_path(whole), settings.criterion if data.classes is None else "brier"
        judged = path if data.is_extreme is None else within_reach(path, losses)
        alpha, strength, curve = choose(judged, losses, strengths, data.n_rows, metric)
    else:
        alpha, curve = 0.0 if pruning.alpha == "cv" else float(pruning.alpha), None
        strength = 0.0 if pruning.shrinkage == "auto" else strengths[0]
    tree, kept = whole, None
    if folds or alpha > 0:
        tree, kept = cut_back(whole, (path if folds else pruning_path(whole)).node_alphas > alpha)
    if recorder is not None:
        grower = CartGrower(start_growth(rows, rows.sorted_cells(threads), settings), threads)
        record = record_growth(data, rows, grower, whole, kept, alpha, recorder.most_rivals)
        if pruning.alpha == "cv":
            record.pruning = "cv" if folds else "too_small"
        else:
            record.pruning = "fixed" if alpha else "none"
        record.shrinkage = strength
        recorder.trees.append(record)
    tree = shrink(tree, strength, weight_per_row(data.weights))
    tree = with_variance(tree, data, threads) if data.target_names else tree
    model = model_of(data, [tree], settings.criterion, curve)
    return Learned(model, {"ccp_alpha_": alpha, "shrinkage_": strength})


def _folds(data: TrainingSet, pruning: Pruning) -> list[tuple[Array, Array]]:
    """A small table is dealt several times, so that one shuffle's luck does not set the size.

    A large one holds out enough rows in its first few folds.
    """
    cv, n_rows = pruning.cv, data.n_rows
    if not isinstance(cv, Integral) or int(cv) >= n_rows:
        return validation_folds(data, cv, pruning.seed)
    repeats = max(1, min(_MOST_REPEATS, _ROWS_TO_HOLD_OUT // n_rows))
    most = max(_LEAST_FOLDS, math.ceil(int(cv) * _ENOUGH_ROWS_HELD_OUT / n_rows))
    seeds = range(pruning.seed, pruning.seed + repeats)
    return [fold for seed in seeds for fold in validation_folds(data, cv, seed, most)]


def _without(folds: list[tuple[Array, Array]], mask: Array) -> list[tuple[Array, Array]]:
    left = [(train[~mask[train]], held_out[~mask[held_out]]) for train, held_out in folds]
    return [(train, held_out) for train, held_out in left if len(train) and len(held_out)]


def _grow_with_folds(
    data: TrainingSet, rows: DistinctRows, folds: list[tuple[Array, Array]], settings: CartSettings,
    strengths: Sequence[float], threads: int,
) -> tuple[Tree, list[HeldOutLoss]]:  # fmt: skip
    """Grow a tree for each fold, and then one on all the rows, from one sort.

    Small tables grow their trees side by side. Large ones take turns, to hold only one copy.
    """
    held = [rows.sorted_cells(threads)]  # In a list, so that the last tree can take them away.
    side_by_side = bool(folds) and held[0].size <= _CELLS_TO_COPY_FREELY
    report, done, unit = progress_listener.get(), [], weight_per_row(data.weights)

    def start(fold: tuple[Array, Array] | None) -> CartGrowth:
        if fold is None:
            return start_growth(rows, held[0].copy() if side_by_side else held.pop(), settings)
        own, is_own = rows.among(fold[0], data.weights)
        return start_growth(own, cells_of_rows(held[0], is_own, threads), settings)

    def grow(fold: tuple[Array, Array] | None) -> Any:
        result: Any = finished_trees(_grown(start(fold), threads), rows.table)[0]
        if fold is not None:
            absolute = settings.criterion == "absolute_error"
            held_out, factors = data.take(fold[1]), rows.targets.factors
            result = held_out_loss(result, held_out, strengths, unit, absolute, threads, factors)
        done.append(fold)
        report(len(done), len(folds) + 1)
        return result

    *losses, grown = run(grow, [*folds, None], threads if side_by_side else 1)
    return grown, losses


def _grown(growth: CartGrowth, threads: int) -> CartGrowth:
    """Grow, and then let go of the sorted columns, before the finished tree needs the room."""
    CartGrower(growth, threads).grow()
    return growth._replace(cells=growth.cells[-1:].copy())
