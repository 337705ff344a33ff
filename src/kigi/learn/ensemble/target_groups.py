"""The default ensemble for several targets: only those that go together share their trees.

Unrelated ones would crowd each other out of the trees, the pairs and the choice of columns.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.ensemble.average import schema_with
from kigi.learn.ensemble.fit import Validation, fit_boosted
from kigi.learn.ensemble.plan import AutomaticParameters
from kigi.learn.linear.scale import correlations, scaled
from kigi.learn.linear.start import blended
from kigi.learn.training import TrainingSet
from kigi.learn.vector.losses import SeveralTargets
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.records import Recorder

_RELATED, _ROWS_COMPARED = 0.4, 5000  # The least correlation of a target with one of its group.
_MOST_GROUPS = 8  # Each group's trees hold zeros for all the other targets.


def fit_in_groups(
    data: TrainingSet, loss: SeveralTargets, settings: BoostSettings, validation: Validation,
    threads: int, recorder: Recorder | None, automatic: AutomaticParameters,
) -> Model:  # fmt: skip
    monitoring, groups = validation.monitoring, data.on_sample(_related, _ROWS_COMPARED)
    # Scores and callbacks follow one booster, which must then predict every target.
    if len(groups) == 1 or monitoring.scoring or monitoring.watched or monitoring.callbacks:
        return fit_boosted(data, loss, settings, validation, threads, recorder, automatic)
    parts: list[Model] = []
    pairs: dict[Any, int] = {}
    for group in groups:
        rows, given = _with_targets(group, data), validation.given
        judged, notes = replace(validation, given=given and _with_targets(group, given)), None
        targets, own = LossTargets(rows.target, rows.weights, rows.comm), loss.parts[group[0]]
        own = SeveralTargets(own, targets) if len(group) > 1 else own
        if recorder is not None:
            notes = Recorder(most_rivals=recorder.most_rivals)
        model = fit_boosted(rows, own, settings, judged, threads, notes, automatic)
        widened = partial(_widened, group, loss.n_outputs)
        share = len(group) / loss.n_outputs / (_gain_unit(own, targets) if len(group) == 1 else 1)
        parts.append(_as_part(model, len(data.table.schema), pairs, widened, share))
        if recorder is not None and notes is not None:
            _append(recorder, notes, widened)
    base = np.sum([own.base for own in parts], axis=0)
    return replace(
        parts[0], schema=schema_with(list(pairs), data), base=base,
        trees=Forest.joined([own.trees for own in parts]), error_quantiles=None, target=None,
        linear=blended([(1.0, own.linear) for own in parts if own.linear]),
        targets=data.target_names,
    )  # fmt: skip


def _related(rows: TrainingSet) -> list[Array]:
    together = np.abs(correlations(scaled(rows.target.T).z))
    labels = connected_components(together >= _RELATED, directed=False)[1] % _MOST_GROUPS
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _with_targets(group: Array, data: TrainingSet) -> TrainingSet:
    names = tuple(data.target_names[own] for own in group)
    if len(names) == 1:
        return replace(data, target=data.target[:, group[0]].copy(), target_names=())
    return replace(data, target=data.target.take(group, axis=1), target_names=names)


def _gain_unit(loss: Loss, targets: LossTargets) -> float:
    """Gains of vector leaves are in this unit already: the merit of a row at the start."""
    flat = np.full((1, len(targets.values)), loss.start(targets)[0])
    gradients, hessians = loss.derivatives(flat, targets.values)
    return targets.mean(np.square(gradients[0])) / (targets.mean(hessians[0]) or 1.0) or 1.0


def _widened(group: Array, width: int, values: Array, others: float = 0.0) -> Array:
    """From the last axis being a group's targets, to its being all."""
    wide = np.full((*values.shape[:-1], width), others)
    wide[..., group] = values
    return wide


def _as_part(model: Model, n_columns: int, pairs: dict, widened: partial, share: float) -> Model:
    """With all outputs, `share` of its gains, and the numbers that its pairs have in `pairs`."""
    added = (model.schema.feature_at(own) for own in range(n_columns, len(model.schema)))
    shared = [pairs.setdefault(pair, n_columns + len(pairs)) for pair in added]
    numbers, trees, term = np.array([*range(n_columns), *shared, LEAF]), model.trees, model.linear
    base, arrays = widened(model.base), dict(trees.arrays)
    arrays["value"] = widened(arrays["value"].reshape(-1, model.n_outputs)).ravel()
    arrays |= {"feature": numbers[arrays["feature"]], "impurity": arrays["impurity"] * share}
    if term is not None and term.gain is not None:
        slopes, features = widened(term.coefficients), numbers[term.features]
        term = replace(term, features=features, coefficients=slopes, gain=term.gain * share)
    trees = replace(trees, arrays=arrays, width=np.full(len(trees), len(base)))
    return replace(model, base=base, trees=trees, linear=term)


def _append(recorder: Recorder, notes: Recorder, widened: partial) -> None:
    """A round has no residuals for other groups' targets. Only the first's growth is told."""
    n_rounds, n_members = len(recorder.rounds), len(recorder.members)
    if not n_rounds:
        recorder.loss_name, recorder.starting_loss = notes.loss_name, notes.starting_loss
    recorder.members += notes.members
    recorder.rounds += [
        replace(
            own, trees=[n_rounds + tree for tree in own.trees], member=n_members + own.member,
            residuals=widened(own.residuals, np.nan), growth=[] if n_rounds else own.growth,
            mixture=widened(np.ones(1) if own.mixture is None else own.mixture),
        )
        for own in notes.rounds
    ]  # fmt: skip
