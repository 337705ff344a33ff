"""Fit an anomaly detector: a check for each column that others predict, and an isolation forest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.features import DaysBetween, Pair
from kigi.kernels.runtime.threads import run
from kigi.learn.anomaly.columns import (
    columns_of_new_labels,
    date_features,
    extended,
    label_leeway,
    usual_values,
    without_identifiers,
)
from kigi.learn.anomaly.context import Draft, linear_term
from kigi.learn.anomaly.cutoff import automatic_cutoff
from kigi.learn.anomaly.drafts import Drafts
from kigi.learn.anomaly.isolation import IsolationSettings, isolation_model
from kigi.learn.anomaly.passing import leeway_for_time
from kigi.learn.anomaly.profiles import profile_columns
from kigi.learn.anomaly.series import fit_timeline
from kigi.learn.anomaly.whole_rows import limit_outliers, with_far_values_flagged, with_upper_tails
from kigi.model.anomaly.checks import Bound, Check
from kigi.model.anomaly.detector import Detector, excess, scored, surprises
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table

_ROWS, _CELLS = (2_000, 24_000), 300_000  # The sample that trees are grown on.
_MOST_GIVEN, _GIVEN_SHARE = 3, 0.15
_MOST_SUSPECT, _SUSPECT_ANYWHERE = 0.03, 1.5
_WANDERING_LEEWAY, _TRENDS = 3.0, 0.5


@dataclass(frozen=True)
class DetectorSettings:
    forest: IsolationSettings
    contamination: float | None
    kept: frozenset[int] = frozenset()  # Read even if they look like identifiers.
    time: int | None = None
    by: tuple[int, ...] = ()


def fit_detector(
    table: Table, weights: Array | None, settings: DetectorSettings, threads: int
) -> Detector:
    table = without_identifiers(table, {*settings.kept, settings.time, *settings.by})  # type: ignore[arg-type]
    table, seed = extended(table, date_features(table)), settings.forest.seed
    profiles = profile_columns(table, threads)
    limit_outliers(profiles, table.n_rows)
    leeway, timeline = _leeway(table, leeway_for_time(table, profiles)), None
    leeway[columns_of_new_labels(profiles, table.n_rows)] = np.inf
    wandering: dict[int, float] = {}
    if settings.time is not None:
        timeline, wandering = fit_timeline(table, settings.time, settings.by, seed, threads)
        for column, trend in wandering.items():
            leeway[column] *= np.where(
                [-trend > _TRENDS, trend > _TRENDS], np.inf, _WANDERING_LEEWAY
            )
        leeway[list(settings.by)] = np.inf
        if table.schema.is_number[settings.time]:
            leeway[settings.time] = np.inf
    forest = isolation_model(table, weights, profiles, leeway, settings.forest, threads)
    n_rows = int(np.clip(_CELLS // len(table.schema), *_ROWS))
    rows = np.random.default_rng(seed).permutation(table.n_rows)[:n_rows]
    sample = table.take(rows)
    range_trees = slice(settings.forest.n_trees, len(forest.trees))
    is_cut = (leeway == 1).all(axis=1) & (profiles.present > 0)
    forest = with_upper_tails(forest, sample, is_cut, range_trees.start)
    median_length = float(np.median(raw_scores(forest, sample, threads)))
    usual = usual_values(sample, profiles, leeway, table.n_rows)
    # The median row is never the forest's own anomaly, even where all rows are alike.
    forest = replace(forest, cutoff=min(forest.cutoff or 0.0, 0.85 * median_length))
    detector = Detector(forest, median_length, (), tuple(usual), timeline=timeline)
    outlier_score = detector.isolation(sample, threads)
    if not table.is_sparse:
        sample = Table(sample.schema, np.asfortranarray(sample.values, np.float64))
        own_weights = None if weights is None else weights[rows]
        drafts = Drafts(sample, own_weights, settings.time).useful(settings.by, wandering, threads)
        detector, sample = _with_checks(detector, sample, drafts, threads)
        for check, draft in zip(detector.checks, drafts, strict=True):
            outlier_score += excess(surprises(check, sample, draft.raw))
        # The final trees are surer than those of the folds, and harsher on the suspects.
        outlier_score = np.maximum(outlier_score, detector.outlier_score(sample, threads))
        table = extended(table, list(sample.schema.features[len(table.schema.features) :]))
    detector = with_far_values_flagged(
        _with_cutoff(detector, table, rows, outlier_score), range_trees
    )
    if settings.contamination is None:
        return detector
    method: Any = "linear" if weights is None else "inverted_cdf"
    scores = -scored(detector, table, threads)[0]
    lowest = np.quantile(scores, settings.contamination, method=method, weights=weights)
    return replace(detector, cutoff=-float(lowest))


def _leeway(table: Table, leeway: Array) -> Array:
    """Calendar parts are only context, and a new name or one more of many labels is ordinary."""
    for index, column in enumerate(table.schema.columns):
        if (feature := table.schema.feature_at(index)) and not isinstance(feature, DaysBetween):
            leeway[index] = np.inf
        elif column.is_category:
            leeway[index] = label_leeway(column)
    return leeway


def _with_checks(
    detector: Detector, sample: Table, drafts: list[Draft], threads: int
) -> tuple[Detector, Table]:
    """Also gives the sample with the products and ratios that formulas read."""
    if not drafts:
        return detector, sample
    is_trusted = ~_suspects(np.max([own.suspicion for own in drafts], axis=0), _SUSPECT_ANYWHERE)

    def finish(draft: Draft) -> tuple[Check, Array]:
        return draft.finished(is_trusted & ~_suspects(draft.suspicion, 1.0))

    finished = run(finish, drafts, threads)
    pairs = dict.fromkeys(t for own in drafts for t in own.formula.terms if isinstance(t, Pair))
    places = {pair: place for place, pair in enumerate(pairs, len(sample.schema))}
    sample, checks = extended(sample, [*pairs]), []
    for draft, (check, shares) in zip(drafts, finished, strict=True):
        terms = [places[t] if isinstance(t, Pair) else t for t in draft.formula.terms]
        order = np.argsort(-shares, kind="stable")[:_MOST_GIVEN].tolist()
        given = [k for k in order if shares[k] >= min(_GIVEN_SHARE, shares.max()) and shares[k] > 0]
        given = sorted(draft.formula.sources) if draft.is_exact else given
        # Only an exact formula can be trusted beyond the values that it was found on.
        bounds = [Bound(k, -1e150, 1e150) if draft.is_exact else _bound(sample, k) for k in terms]
        bounds += [
            _bound(sample, column)
            for column in given
            if column not in draft.formula.sources and detector.usual[column].is_seldom_blank
        ]
        model = replace(check.model, schema=sample.schema, linear=linear_term(draft.formula, terms))
        checks.append(replace(check, given=tuple(given), bounds=tuple(bounds), model=model))
    return _under(replace(detector, checks=tuple(checks)), sample), sample


def _suspects(suspicion: Array, least: float) -> Array:
    return suspicion > max(least, np.quantile(suspicion, 1 - _MOST_SUSPECT))


def _bound(sample: Table, column: int) -> Bound:
    """Trees know nothing of a new label, nor of a number or a date beyond those they saw."""
    if (n_labels := sample.schema.unseen_codes[column]) >= 0:
        return Bound(column, 0.0, float(n_labels - 1))
    known = (cells := sample.values[:, column])[np.isfinite(cells)]
    margin = 0.02 * np.ptp(known)
    return Bound(column, float(known.min() - margin), float(known.max() + margin))


def _under(detector: Detector, table: Table) -> Detector:
    """With every model under the schema of `table`."""
    schema, timeline = table.schema, detector.timeline
    if timeline is not None:
        own = (replace(c, model=replace(c.model, schema=schema)) for c in timeline.checks)
        timeline = replace(timeline, checks=tuple(own))
    return replace(detector, forest=replace(detector.forest, schema=schema), timeline=timeline)


def _with_cutoff(detector: Detector, table: Table, rows: Array, outlier_score: Array) -> Detector:
    """`outlier_score` is that of `rows`, out of fold, which is how new rows will fare."""
    if detector.timeline is not None:
        added = np.zeros(table.n_rows)
        for events in detector.timeline.events(table):
            added[events.rows] += excess(events.size) * (events.kind in ("spike", "shift"))
        outlier_score = outlier_score + added[rows]
    cutoff = automatic_cutoff(outlier_score)
    # Ordinary rows lie a little below 0.
    return replace(detector, cutoff=cutoff, event_unit=cutoff + 2)
