"""Learn the effects: lines, then each holiday's own part, then trees, then seasons."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.forecast.effects.dates import Dated, Dates
from kigi.forecast.effects.effects import Effects, tree_features
from kigi.forecast.effects.inputs import fit_inputs
from kigi.forecast.effects.lines import fit_lines
from kigi.forecast.effects.profiles import fit_profiles
from kigi.forecast.effects.residuals import Residuals, has_relative_effects, residuals_of, units_of
from kigi.forecast.series.histories import Histories
from kigi.forecast.trees import boosted, tree_scores
from kigi.forecast.windows import Seasons
from kigi.kernels.runtime.threads import run, thread_count
from kigi.kernels.smoothing.seasons import LEAST_CYCLES
from kigi.learn.boosting.settings import BoostSettings
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.table.dates.instants import DAY

_ROWS_FOR_TREES, _MOST_TREE_ROWS = 150, 100_000
_VALUES_AT_ONCE, _SAMPLED_VALUES, _LEAST_SAMPLE = 60_000, 200_000, 10
_MONTHS_FOR_TRADING_DAYS = 36
_SURE = 2.0  # A holiday's own part is dropped below this many times the variance of its mean.
_HELD_OUT = 5  # One stretch of time in so many tells the trees when to stop.
_TURNS = 2
_TREES = BoostSettings(
    rounds=70, patience=6, learning_rate=0.15, max_leaf_nodes=16, max_bins=63, min_samples_leaf=10,
    l2_regularization=5.0, column_share=0.6,
)  # fmt: skip
_HOURLY_TREES = replace(_TREES, rounds=150, patience=12, learning_rate=0.08, max_leaf_nodes=31)


def fit_effects(histories: Histories, dates: Dates, seasons: Seasons, seed: int) -> Effects:
    timeline, units, n_values = dates.timeline, units_of(histories), len(histories.values)
    inputs = fit_inputs(histories, DAY // timeline.step if dates.is_daily else 0)
    coefficients = np.zeros((len(units), inputs.width + len(inputs.bends) + dates.n_terms))
    effects = Effects(dates, inputs, has_relative_effects(histories), units, coefficients, {})
    has_months = dates.has_trading_days and n_values >= _MONTHS_FOR_TRADING_DAYS
    if inputs.width or dates.holidays or has_months or (timeline.step == DAY and dates.parts):
        effects = _fit_causes(effects, histories, seasons, seed)
    yearly = (
        seasons.yearly if histories.sizes.max() >= LEAST_CYCLES * (seasons.yearly or 0) else None
    )
    if yearly is None and len(histories) == 1:
        return effects

    def adjusted(series: Array) -> Array:
        part = histories.of(series)
        return effects.adjusted(part, series)[0] / units[series].repeat(part.sizes)

    values = np.concatenate(run(adjusted, _blocks(histories), thread_count(None)))
    profiles, year = fit_profiles(
        histories, values, timeline, seasons.lengths, yearly, effects.is_relative
    )
    return replace(effects, profiles=profiles, yearly=year)


def _blocks(histories: Histories) -> list[Array]:
    """Runs of series with few enough values to stay in the processor's cache."""
    numbers = histories.bounds[:-1] // _VALUES_AT_ONCE
    return np.split(np.arange(len(histories)), np.flatnonzero(np.diff(numbers)) + 1)


def _fit_causes(effects: Effects, histories: Histories, seasons: Seasons, seed: int) -> Effects:
    """What series share is learned from a sample of them."""
    inputs, dates = effects.inputs, effects.dates

    def prepared(series: Array) -> tuple[Residuals, Array, Dated, list[Array]]:
        part = histories.of(series)
        scaled, dated = inputs.of_history(part, inputs.centres[series]), dates.at(part.positions)
        terms = [*inputs.terms(scaled), *(term[dated.rows] for term in dated.terms.T)]
        residuals = residuals_of(
            part, effects.units[series], dates.timeline, seasons, effects.is_relative
        )
        return residuals, scaled, dated, terms

    sample = np.flatnonzero(histories.sizes)
    count = max(_LEAST_SAMPLE, len(sample) * _SAMPLED_VALUES // len(histories.values))
    sample = np.sort(np.random.default_rng(seed).permutation(sample)[:count])
    residuals, scaled, dated, terms = prepared(sample)
    if terms:
        pooled, coefficients = fit_lines(residuals, terms), effects.coefficients.copy()
        coefficients[:] = pooled.common

        def fit_own(series: Array) -> None:
            if histories.sizes[series].any():
                own, _, _, own_terms = prepared(series)
                coefficients[series] = fit_lines(own, own_terms, pooled).own

        if len(sample) < np.count_nonzero(histories.sizes):
            run(fit_own, _blocks(histories), thread_count(None))
        coefficients[sample] = pooled.own
        effects = replace(effects, coefficients=coefficients)
    owners = sample[residuals.histories.owners]
    total = effects.of_lines(owners, scaled, dated)
    if any(dated.labels):
        general = [label.rpartition("|")[0] for label in dated.labels]
        # The holidays themselves come first, or a closing would make the days near it look busy.
        exact = [label if label.endswith("|0") else "" for label in general]
        for labels in (exact, general, dated.labels):
            found = _label_effects(residuals, total, dated, labels)
            sums = {name: effects.labels.get(name, 0.0) + own for name, own in found.items()}
            effects = replace(effects, labels={**effects.labels, **sums})
            total += np.array([found.get(label, 0.0) for label in labels])[dated.rows]
    if len(owners) >= _ROWS_FOR_TREES and (scaled.size or dated.parts.size):
        effects = replace(effects, trees=_fit_trees(residuals, total, scaled, dated, seed))
    return effects


def _label_effects(
    residuals: Residuals, total: Array, dated: Dated, labels: list[str]
) -> dict[str, float]:
    """Each day counts once, however many series and hours it has: they share their luck."""
    distances, weights = residuals.after(total)
    days = dated.days[dated.rows]
    sums = np.bincount(days, weights)
    by_day = np.bincount(days, weights * distances) / np.maximum(sums, 1e-12)
    names, codes = np.unique(np.array(labels, object), return_inverse=True)
    of_day = np.zeros(len(sums), np.intp)
    of_day[dated.days] = codes
    if not (is_seen := sums > 0).any():
        return {}
    variance = (1.25 * np.abs(by_day[is_seen]).mean()) ** 2
    counts = np.bincount(of_day[is_seen], minlength=len(names))
    means = np.bincount(of_day[is_seen], by_day[is_seen], len(names)) / np.maximum(counts, 1)
    means *= np.maximum(0, 1 - _SURE * variance / np.maximum(counts * means**2, 1e-300))
    found = np.log(np.maximum(1 + means, 0.01)) if residuals.is_relative else means
    pairs = zip(names.tolist(), found.tolist(), strict=True)
    return {name: effect for name, effect in pairs if name and abs(effect) > 1e-9}


def _fit_trees(
    residuals: Residuals, total: Array, scaled: Array, dated: Dated, seed: int
) -> Model | None:
    """In turns with the level and the season, which at first hold some of what trees explain."""
    rows = np.flatnonzero(~np.isnan(residuals.values))
    is_sampled = len(rows) > _MOST_TREE_ROWS
    if is_sampled:
        rows = np.sort(np.random.default_rng(seed).choice(rows, _MOST_TREE_ROWS, replace=False))
    features, models = tree_features(scaled[rows], dated, dated.rows[rows]), []
    is_held_out = dated.days[dated.rows[rows]] // 3 % _HELD_OUT == 2
    loss = "poisson" if residuals.is_relative else "squared_error"
    has_hours = dated.days.max() + 1 < len(dated.days)
    settings = replace(_HOURLY_TREES if has_hours else _TREES, seed=seed)
    for _ in range(1 if is_sampled else _TURNS):
        distances, weights = (array[rows] for array in residuals.after(total))
        if (used := weights > 0).sum() < _ROWS_FOR_TREES or np.abs(distances).mean() < 1e-6:
            break
        limit = 6 * np.sqrt(np.average(distances**2, weights=weights))
        target = np.clip(distances[used], -limit, limit) + residuals.is_relative
        model = boosted(features[used], target, weights[used], loss, settings, is_held_out[used])
        if model is None:
            break
        models.append(model)
        total[rows] += tree_scores(model, features)
    trees = Forest.joined([model.trees for model in models])
    return replace(models[0], trees=trees) if models else None
