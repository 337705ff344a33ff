"""More rounds for a model that is already fitted, on the same rows or on new ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.learn.boosting.losses import Loss, Poisson, SquaredError, UnitHessianLoss
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.plan import AutomaticParameters, patience_at
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Curve, Model
from kigi.model.serving.predict import raw_scores
from kigi.model.serving.staged import add_trees, round_ends, starting_scores

_RATE, _ROWS_PER_LEAF = 0.05, 400


def resumed(
    earlier: Model, loss: Loss, transform: str | None, is_on_same_rows: bool, data: TrainingSet
) -> tuple[Model, Loss, str | None]:
    """The model to add trees to, and the loss and the target's transform under which to do so."""
    if earlier.quantiles != loss.quantiles:
        levels = {"known": list(earlier.quantiles), "found": list(loss.quantiles)}
        raise InputError("vector.other_quantiles", **levels)
    may_be_logged = isinstance(loss, UnitHessianLoss) or bool(loss.quantiles)
    if earlier.link == "exp" and may_be_logged and transform is not None:
        if not isinstance(loss, SquaredError):
            return replace(earlier, link="identity"), loss, "log"
        if is_on_same_rows and earlier.uncorrected is not None:  # It is corrected anew afterwards.
            base, n_trees = earlier.uncorrected
            trees = Forest.of(earlier.trees[:n_trees])
            return (
                replace(earlier, link="identity", base=np.array([base]), trees=trees),
                loss,
                "log",
            )
        # Its score is by now the logarithm of the mean, which is what this loss learns.
        if (lowest := float(data.target.min())) < 0:
            raise InputError("training.negative", column=data.target_name or "y", value=lowest)
        return earlier, Poisson(), None
    is_logged = transform == "log" and loss.link == "identity"
    if (earlier.link, earlier.n_outputs) != (loss.link, loss.n_outputs) or is_logged:
        raise InputError("training.other_loss", loss=loss.name, link=earlier.link)
    return earlier, loss, None


def after(earlier: Model, settings: BoostSettings, is_total: bool) -> BoostSettings:
    """The settings of the rounds that are left. If `is_total`, `rounds` counts the earlier ones."""
    done = len(round_ends(earlier))
    rounds = settings.rounds - done * is_total
    if rounds < 0:
        raise InputError("training.fewer_rounds", rounds=settings.rounds, done=done)
    return replace(settings, earlier=earlier, earlier_rounds=done, rounds=rounds)


def gentle(settings: BoostSettings, automatic: AutomaticParameters, n_rows: int) -> BoostSettings:
    """For what the user left to be chosen. Little is left to learn, and mostly from few rows."""
    rate = _RATE if "learning_rate" in automatic.names else settings.learning_rate
    chosen: dict[str, Any] = {
        "learning_rate": rate,
        "max_leaf_nodes": min(max(8, n_rows // _ROWS_PER_LEAF), settings.max_leaf_nodes),
        "column_share": 0.5,
        "patience": patience_at(rate),
    }
    return replace(settings, **{name: chosen[name] for name in automatic.names & chosen.keys()})


def earlier_start(earlier: Model, parts: list[TrainingSet]) -> Array:
    """Outputs × the rows of all parts, before any tree."""
    starts = [starting_scores(earlier, own.table) for own in parts]
    for own, raw in zip(parts, starts, strict=True):
        raw += 0.0 if own.offsets is None else own.offsets
    return np.concatenate(starts).T


def add_earlier_trees(earlier: Model, parts: list[TrainingSet], raw: Array, threads: int) -> None:
    """They are added one by one, as when they grew, which gives `raw` the same bits."""
    ends = np.cumsum([own.n_rows for own in parts])
    for own, scores in zip(parts, np.split(raw, ends[:-1], axis=1), strict=True):
        add_trees(earlier, own.table, by_row := scores.T.copy(), threads)
        scores[:] = by_row.T


def continued(earlier: Model, new: Model) -> Model:
    """`new` holds only the added trees."""
    return replace(
        new,
        base=earlier.base,
        linear=earlier.linear,
        trees=Forest.joined([earlier.trees, new.trees]),
        target=new.target or earlier.target,
        curve=new.curve and _joined_curve(earlier.curve, new.curve),
        weighted=new.weighted or earlier.weighted,
    )


def shift_toward_total(earlier: Model, model: Model, data: TrainingSet, threads: int) -> Array:
    """What to add to the scores of a log link, for the new rows' predictions to add up to
    something between what they did and the target's total.

    Under gamma or Tweedie loss, trees that fit noise lower the total. Yet a few new rows are too
    little to set it by.
    """

    def means(values: Array) -> Array:
        return np.array(data.comm.means(values.reshape(data.n_rows, -1).T, data.weights))

    offsets = 0.0 if data.offsets is None else data.offsets
    before, now = (
        means(np.exp(raw_scores(own, data.table, threads) + offsets)) for own in (earlier, model)
    )
    return np.log(np.median([before, now, means(data.target)], axis=0) / now)


def _joined_curve(old: Curve | None, new: Curve) -> Curve:
    """The new curve starts with the earlier model's loss. If the old one has that, it goes on."""
    count = 0 if old is None else int(old.size.searchsorted(new.size[0]))
    if old is None or count == len(old.size) or old.held_out[count] != new.held_out[0]:
        return new
    scores = None
    if old.scores is not None and new.scores is not None and len(old.scores) == len(new.scores):
        scores = np.hstack([old.scores[:, :count], new.scores])
    if old.scoring != new.scoring or (scores is None and new.scores is not None):
        return new
    size, losses = np.r_[old.size[:count], new.size], np.r_[old.held_out[:count], new.held_out]
    return replace(new, size=size, held_out=losses, chosen=count + new.chosen, scores=scores)
