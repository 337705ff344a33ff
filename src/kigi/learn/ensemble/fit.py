"""From a training set to a boosted model: one booster, or the average of several."""

from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.learn.additive.pairs import with_chosen_pairs
from kigi.learn.boosting.custom import CustomLoss
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.scoring import Monitoring
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.distributed.communicator import SAMPLE_ROWS
from kigi.learn.ensemble.average import (
    averaged,
    held_out_scores,
    record_members,
    shift_to_keep_total,
)
from kigi.learn.ensemble.copies import copied_columns
from kigi.learn.ensemble.inputs import Inputs
from kigi.learn.ensemble.intervals import held_out_errors
from kigi.learn.ensemble.irrelevant import irrelevant_columns
from kigi.learn.ensemble.members import Fold, Members
from kigi.learn.ensemble.plan import PLAIN, AutomaticParameters, Plan, plan_for, unjudged_plan
from kigi.learn.ensemble.warm_start import continued, shift_toward_total
from kigi.learn.folds import validation_folds
from kigi.learn.offsets import without_offsets
from kigi.learn.screening import heavy_mask
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.table.table import Table

_LEAST_TO_HOLD_OUT = 20  # Fewer rows can neither spare a part nor be judged by one.
_LEAST_RARE_ROWS = 6  # In a fold. With fewer, luck decides when to stop.
_LEAST_TO_CHOOSE_BY = 25  # Rare rows. With fewer, luck decides which columns and pairs gain.
_MOST_SEARCHED = 500  # Columns. The time grows with their square.
_MOST_UNPACKED = 2_500_000  # Cells of a sparse table.
_CELLS_PER_THREAD = 2000  # A thread with less to do costs more than it saves.


@dataclass(frozen=True, eq=False)
class Validation:
    """Where held-out rows come from: the user's own, else the folds of `cv`, else nowhere."""

    given: TrainingSet | None = None
    cv: Any = None
    monitoring: Monitoring = field(default_factory=Monitoring)
    refits: bool = False  # Whether a fold only finds the rounds, which then train on all rows.


def fit_boosted(
    data: TrainingSet, loss: Loss, settings: BoostSettings, validation: Validation, threads: int,
    recorder: Recorder | None = None, automatic: AutomaticParameters = PLAIN,
) -> Model:  # fmt: skip
    return fit_and_validate(data, loss, settings, validation, threads, recorder, automatic)[0]


def fit_and_validate(
    data: TrainingSet, loss: Loss, settings: BoostSettings, validation: Validation, threads: int,
    recorder: Recorder | None = None, automatic: AutomaticParameters = PLAIN,
) -> tuple[Model, Array | None]:  # fmt: skip
    """The model, and for a regression its `held_out_scores`."""
    threads = max(1, min(threads, data.table.values.size // _CELLS_PER_THREAD))
    given, everything = validation.given, Fold(slice(data.n_rows), slice(data.n_rows, None))
    stored = data.comm.count(data.table.values.size) if data.table.is_sparse else None
    shape = data.total_rows, len(data.table.schema), loss.trees_per_round
    is_searched = bool(automatic.is_ensemble) and _is_worth_searching(data)
    if is_searched and data.table.is_sparse:  # It is small, and must give what a dense one does.
        data = replace(data, table=Table(data.table.schema, data.table.dense()))
    if not is_searched and automatic.pairs == "auto":
        automatic = replace(automatic, pairs=False)
    settings = with_chosen_pairs(data, loss, settings)
    plan = plan_for(*shape, settings, automatic, stored)
    folds, is_in_time_order = [everything], False
    if given is None and validation.cv is not None:
        folds, is_in_time_order = _folds(data, validation.cv, plan, settings.seed)
        if not folds and validation.refits:
            raise InputError("training.too_few_rows")
        if not folds:
            folds = [everything]
            plan = unjudged_plan(settings, automatic) if automatic.is_ensemble else plan
    ignored = copied_columns(data, settings.monotone) if automatic.is_ensemble else None
    if settings.interactions is not None:  # A column's copy may belong to other sets.
        ignored = settings.interactions.is_barred
    if ignored is not None and plan.finds_irrelevant and is_searched:
        find = partial(irrelevant_columns, loss=loss, seed=settings.seed)
        # A column may say nothing of the target, and yet correct an offset or order a group.
        if loss.is_pointwise and (data.offsets is None or loss.absorbs_offsets):
            ignored |= without_offsets(data, loss).on_sample(find, SAMPLE_ROWS)
    inputs = Inputs(data, given, loss, plan, settings, automatic, ignored, threads)
    members = Members(inputs, threads, recorder is not None, validation.monitoring)
    fitted = judged = members.follow(plan, folds)
    # The latest rows matter most, and nobody has trained on them yet.
    if (is_in_time_order or (validation.refits and given is None)) and fitted[0].boosted.rounds:
        fitted = members.again(fitted, everything)
    members.finish()
    model, scores = averaged(fitted, inputs, threads), None
    if settings.earlier is not None:
        model = continued(settings.earlier, model)
    if data.classes is None:
        shift = shift_to_keep_total(model, fitted, data, loss, threads)
        if settings.earlier is not None and validation.refits and loss.link == "exp":
            shift = shift_toward_total(settings.earlier, model, data, threads)
        model = replace(model, base=model.base + shift)
        if not model.output_names and _has_errors(fitted[0].boosted.loss):
            scores = held_out_scores(judged, members)
        if scores is not None:
            scores += shift
            predicted = np.exp(scores) if loss.link == "exp" else scores
            model = replace(model, error_quantiles=held_out_errors(given or data, predicted))
    if recorder is not None:
        record_members(recorder, fitted, model, loss)
    return model, scores


def _has_errors(loss: Loss) -> bool:
    """Whether predictions are in the target's units, as intervals need."""
    return loss.predicts_target if isinstance(loss, CustomLoss) else loss.is_pointwise


def _is_worth_searching(data: TrainingSet) -> bool:
    """For pairs of columns and for columns of noise."""
    width = len(data.table.schema)
    if width > _MOST_SEARCHED or (
        data.table.is_sparse and data.total_rows * width > _MOST_UNPACKED
    ):
        return False
    return (is_rare := _rare_mask(data)) is None or data.count(is_rare) >= _LEAST_TO_CHOOSE_BY


def _folds(data: TrainingSet, cv: Any, plan: Plan, seed: int) -> tuple[list[Fold], bool]:
    """The folds to use, and whether each holds out only rows after those that it trains on."""
    if not isinstance(cv, str | Integral):
        pairs = validation_folds(data, cv, seed)
        if all(training.max() < held_out.min() for training, held_out in pairs):
            return [Fold(*pairs[-1])], True
    elif data.total_rows < _LEAST_TO_HOLD_OUT:
        return [], False
    else:
        count = min(plan.n_folds, _most_folds(data)) if isinstance(cv, str) else int(cv)
        pairs = validation_folds(
            data, count, seed, plan.size if data.total_rows > SAMPLE_ROWS else None
        )
    folds = [Fold(*pair) for pair in pairs]
    if (is_heavy := heavy_mask(data)) is not None:  # Held out, such a row would be the only judge.
        folds = [own for own in folds if not data.count(is_heavy[own.held_out])] or folds
    return [fold for fold in folds if _can_judge(data, fold.held_out)] or folds, False


def _most_folds(data: TrainingSet) -> int:
    """Few enough that each has several rare rows."""
    if (is_rare := _rare_mask(data)) is None:
        return data.total_rows
    return max(3, data.count(is_rare) // _LEAST_RARE_ROWS)


def _rare_mask(data: TrainingSet) -> Array | None:
    """The rows outside the commonest class, or the amounts of a target that is mostly zero."""
    if data.classes is not None:
        return data.target != data.class_counts().argmax()
    if data.target_names:
        return None
    return data.target != 0 if 2 * data.count(data.target == 0) > data.total_rows else None


def _can_judge(data: TrainingSet, held_out: Array | slice) -> bool:
    """Common rows alone would applaud a model that rules out all others."""
    if (is_rare := _rare_mask(data)) is None:
        return data.comm.count(len(data.target[held_out])) > 0
    return data.count(is_rare[held_out]) > 0
