"""`fit_boosted` for a regression whose target may be learned as its logarithm."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.learn.additive.pairs import with_chosen_pairs
from kigi.learn.boosting.losses import Loss, Poisson, SquaredError
from kigi.learn.boosting.scoring import Monitoring, Scorer
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.distributed.communicator import SAMPLE_ROWS
from kigi.learn.ensemble.fit import Validation, fit_and_validate
from kigi.learn.ensemble.intervals import held_out_errors
from kigi.learn.ensemble.plan import AutomaticParameters
from kigi.learn.ensemble.spread import with_spread
from kigi.learn.ensemble.target_groups import fit_in_groups
from kigi.learn.folds import validation_folds
from kigi.learn.log_target.choice import prefers_logarithm
from kigi.learn.log_target.correction import mean_correction
from kigi.learn.log_target.cross_validation import enough_folds, logarithms, out_of_fold
from kigi.learn.progress import without_progress
from kigi.learn.training import TrainingSet
from kigi.learn.vector.losses import SeveralTargets
from kigi.model.forest import Forest
from kigi.model.model import Link, Model
from kigi.model.records import Recorder
from kigi.model.serving.predict import raw_scores

_FOLDS, _HELD_OUT_ROWS = 5, 10_000  # They settle the correction to about one per cent.


def fit_transformed(
    transform: str | None, data: TrainingSet, loss: Loss, settings: BoostSettings,
    validation: Validation, threads: int, recorder: Recorder | None, automatic: AutomaticParameters,
) -> Model:  # fmt: skip
    """`transform` is the estimator's `target_transform`."""
    if isinstance(validation.cv, Iterator):  # The pilot models read the folds too.
        validation = replace(validation, cv=list(validation.cv))
    if isinstance(loss, SeveralTargets) and automatic.is_ensemble:
        settings = with_chosen_pairs(data, loss, settings)  # One choice serves every group.
        return fit_in_groups(data, loss, settings, validation, threads, recorder, automatic)
    if transform == "auto" and settings.interactions is not None:
        transform = None  # Columns that add up in the logarithm multiply in the prediction.
    if transform is not None and loss.link == "identity":
        lowest = min(
            rows.comm.min(rows.target)
            for rows in (data, validation.given, *validation.monitoring.watched)
            if rows
        )
        has_logarithm = lowest > 0 or (lowest == 0 and isinstance(loss, SquaredError))
        if transform == "log" and not has_logarithm:
            raise InputError("boost.no_logarithm", column=data.target_name or "y", value=lowest)
        if transform == "auto" and has_logarithm and _is_left_to_choose(loss, settings, automatic):
            with without_progress():
                is_better = prefers_logarithm(data, settings, validation.cv, threads)
            transform = "log" if is_better else None
        if transform == "log" and lowest > 0:
            return _fit_logarithm(data, loss, settings, validation, threads, recorder, automatic)
        if transform == "log":  # Zero has no logarithm, but a mean does, and this loss learns it.
            loss = Poisson()
    model, scores = fit_and_validate(data, loss, settings, validation, threads, recorder, automatic)
    return with_spread(model, data, validation.given, scores, settings.seed)


def _is_left_to_choose(loss: Loss, settings: BoostSettings, automatic: AutomaticParameters) -> bool:
    """Whoever asks for lines that go on beyond the training range does not want them to curve."""
    if settings.l1_regularization or settings.min_split_gain:  # They are in the target's units.
        return False
    return automatic.is_ensemble and isinstance(loss, SquaredError) and automatic.linear is not True


def _fit_logarithm(
    data: TrainingSet, loss: Loss, settings: BoostSettings, validation: Validation, threads: int,
    recorder: Recorder | None, automatic: AutomaticParameters,
) -> Model:  # fmt: skip
    given, cv = validation.given, validation.cv
    monitoring = _of_logarithms(validation.monitoring)
    logged = replace(validation, given=given and logarithms(given), monitoring=monitoring)
    model, scores = fit_and_validate(
        logarithms(data), loss, settings, logged, threads, recorder, automatic
    )
    # The side fits start afresh, and on another scale.
    settings = replace(
        settings, l1_regularization=0.0, min_split_gain=0.0, earlier=None, earlier_rounds=0
    )
    correction = Model(data.table.schema, np.zeros(1), Forest.of([]))
    if isinstance(loss, SquaredError):  # A median or a quantile comes through exp() as it is.
        with without_progress():
            # The user's own held-out rows are not for training, and may be of a later time.
            if given is None and scores is not None and isinstance(cv, str | Integral):
                own = scores
                if data.is_extreme is not None:  # What they miss by says nothing of the others.
                    own = np.where(data.is_extreme, np.nan, scores)
                correction = mean_correction(data, own, settings, threads)
            else:
                correction = _correction_by_refits(model, data, settings, automatic, threads)
    if recorder is not None:
        recorder.log_shift = correction.base.item()
    errors = None
    if scores is not None:
        rows = given or data
        scores = scores + raw_scores(correction, rows.table, threads)[:, 0]
        errors = held_out_errors(rows, np.exp(scores))
    if isinstance(loss, SquaredError) and not automatic.is_ensemble:
        model = replace(model, uncorrected=(model.base.item(), len(model.trees)))
    model = replace(
        model, link="exp", base=model.base + correction.base, error_quantiles=errors,
        trees=Forest.joined([model.trees, correction.trees]),
        curve=model.curve and replace(model.curve, metric=f"{model.curve.metric}_of_log"),
    )  # fmt: skip
    return with_spread(model, data, given, scores, settings.seed)


def _of_logarithms(monitoring: Monitoring) -> Monitoring:
    """A scorer still sees targets and predictions in their own units."""
    logged = replace(monitoring, watched=[logarithms(rows) for rows in monitoring.watched])
    if (scoring := monitoring.scoring) is None:
        return logged

    def of(rows: TrainingSet, link: Link, position: int | None) -> Scorer:
        return scoring.of(replace(rows, target=np.exp(rows.target)), "exp", position)

    return replace(logged, scoring=replace(scoring, of=of))


def _correction_by_refits(
    model: Model, data: TrainingSet, settings: BoostSettings, automatic: AutomaticParameters,
    threads: int,
) -> Model:  # fmt: skip
    """The model's errors on its own training rows are too small to show how noisy they are."""

    def correct(rows: TrainingSet, groups: Array | None) -> Model:
        logged, loss, scores = replace(logarithms(rows), groups=groups), SquaredError(), None
        if automatic.is_ensemble:
            _, scores = fit_and_validate(
                logged, loss, settings, Validation(cv="auto"), threads, None, automatic
            )
        elif folds := enough_folds(validation_folds(logged, _FOLDS, settings.seed), _HELD_OUT_ROWS):
            same = replace(settings, rounds=len(model.trees), patience=None)
            scores = out_of_fold(logged, folds, loss, same, automatic, threads)
        if scores is None:  # Too few rows to hold any out.
            scores = raw_scores(model, rows.table)[:, 0]
        return mean_correction(rows, scores, settings, threads)

    correction: Model = data.on_sample(correct, SAMPLE_ROWS, data.groups)
    return correction
