"""Learn the effects: lines, then each holiday's own part, then trees, then seasons."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.forecast.effects.dates import Dated, Dates
from kigi.forecast.effects.effects import Effects, tree_features
from kigi.forecast.effects.inputs import fit_inputs
from kigi.forecast.effects.leftovers import Leftovers, leftovers_of
from kigi.forecast.effects.lines import fit_lines
from kigi.forecast.effects.profiles import fit_profiles
from kigi.forecast.series.histories import Histories
from kigi.forecast.trees import boosted, tree_scores
from kigi.forecast.windows import Seasons
from kigi.learn.boosting.settings import BoostSettings
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.table.dates.instants import DAY

_ROWS_FOR_TREES, _MOST_TREE_ROWS = 150, 100_000
_MONTHS_FOR_TRADING_DAYS = 36
_SURE = 2.0  # A holiday's own part is dropped below this many times the variance of its mean.
_HELD_OUT = 5  # One stretch of time in so many tells the trees when to stop.
_TURNS = 2
_TREES = BoostSettings(
    rounds=70, patience=6, learning_rate=0.15, max_leaf_nodes=16, max_bins=63, min_samples_leaf=10,
    l2_regularization=5.0, column_share=0.6,
)  # fmt: skip


def fit_effects(histories: Histories, dates: Dates, seasons: Seasons, seed: int) -> Effects:
    timeline, owners = dates.timeline, histories.owners
    inputs = fit_inputs(histories, DAY // timeline.step if dates.is_daily else 0)
    leftovers, units = leftovers_of(histories, timeline, seasons)
    is_relative = leftovers.is_relative
    n_terms = inputs.width + len(inputs.bends) + dates.n_terms
    effects = Effects(dates, inputs, is_relative, units, np.zeros((len(units), n_terms)), {})
    yearly = seasons.yearly if histories.sizes.max() >= 1.25 * (seasons.yearly or 0) else None
    has_causes = len(inputs.spreads) > 0 or dates.holidays is not None
    has_months = dates.has_trading_days and len(owners) >= _MONTHS_FOR_TRADING_DAYS
    if has_causes or has_months or (timeline.step == DAY and dates.parts):
        effects = _fit_causes(effects, leftovers, seed)
    if yearly is None and len(histories) == 1:
        return effects
    adjusted = effects.adjusted(histories, np.arange(len(histories)))[0] / units[owners]
    profiles, year = fit_profiles(
        histories, adjusted, timeline, seasons.lengths, yearly, is_relative
    )
    return replace(effects, profiles=profiles, yearly=year)


def _fit_causes(effects: Effects, leftovers: Leftovers, seed: int) -> Effects:
    histories, inputs = leftovers.histories, effects.inputs
    owners, dated = histories.owners, effects.dates.at(histories.positions)
    scaled = inputs.of_history(histories, inputs.centres)
    total = np.zeros(len(owners))
    if effects.coefficients.size:
        dated_terms = (term[dated.index] for term in dated.terms.T.astype(np.float32))
        coefficients = fit_lines(leftovers, [*inputs.terms(scaled), *dated_terms])
        effects = replace(effects, coefficients=coefficients)
        total = effects.of_lines(owners, scaled, dated)
    if any(dated.labels):
        general = [label.rpartition("|")[0] for label in dated.labels]
        for labels in (general, general, dated.labels):  # A long closing takes two steps.
            found = _label_effects(leftovers, total, dated, labels)
            sums = {name: effects.labels.get(name, 0.0) + own for name, own in found.items()}
            effects = replace(effects, labels={**effects.labels, **sums})
            total += np.array([found.get(label, 0.0) for label in labels])[dated.index]
    if len(owners) >= _ROWS_FOR_TREES and (scaled.size or dated.parts.size):
        effects = replace(effects, trees=_fit_trees(leftovers, total, scaled, dated, seed))
    return effects


def _label_effects(
    leftovers: Leftovers, total: Array, dated: Dated, labels: list[str]
) -> dict[str, float]:
    """Each day counts once, however many series and hours it has: they share their luck."""
    distances, weights = leftovers.after(total)
    days = dated.days[dated.index]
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
    found = np.log(np.maximum(1 + means, 0.01)) if leftovers.is_relative else means
    pairs = zip(names.tolist(), found.tolist(), strict=True)
    return {name: effect for name, effect in pairs if name and abs(effect) > 1e-9}


def _fit_trees(
    leftovers: Leftovers, total: Array, scaled: Array, dated: Dated, seed: int
) -> Model | None:
    """In turns with the level and the season, which at first hold some of what trees explain."""
    rows = np.flatnonzero(~np.isnan(leftovers.values))
    is_sampled = len(rows) > _MOST_TREE_ROWS
    if is_sampled:
        rows = np.sort(np.random.default_rng(seed).choice(rows, _MOST_TREE_ROWS, replace=False))
    features, models = tree_features(scaled[rows], dated, dated.index[rows]), []
    is_held_out = dated.days[dated.index[rows]] // 3 % _HELD_OUT == 2
    loss = "poisson" if leftovers.is_relative else "squared_error"
    for _ in range(1 if is_sampled else _TURNS):
        distances, weights = (array[rows] for array in leftovers.after(total))
        if (used := weights > 0).sum() < _ROWS_FOR_TREES or np.abs(distances).mean() < 1e-6:
            break
        limit = 6 * np.sqrt(np.average(distances**2, weights=weights))
        target = np.clip(distances[used], -limit, limit) + leftovers.is_relative
        settings = replace(_TREES, seed=seed)
        model = boosted(features[used], target, weights[used], loss, settings, is_held_out[used])
        if model is None:
            break
        models.append(model)
        total[rows] += tree_scores(model, features)
    trees = Forest.joined([model.trees for model in models])
    return replace(models[0], trees=trees) if models else None
