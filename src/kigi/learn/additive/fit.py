"""What an additive fit does before and after it boosts."""

from dataclasses import replace

import numpy as np

from kigi.learn.additive.terms import with_terms
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.plan import AutomaticParameters
from kigi.learn.training import TrainingSet
from kigi.model.model import LinearTerm, Model
from kigi.model.offsets import linear_columns, with_offset_term
from kigi.model.records import Recorder
from kigi.table.table import Table


def for_additive(
    automatic: AutomaticParameters, settings: BoostSettings, merges: bool
) -> AutomaticParameters:
    """Grids take the place of sums and ratios, and only a merged model turns a line into steps."""
    if not settings.is_additive:
        return automatic
    has_no_line = automatic.linear == "auto" and not merges
    return replace(automatic, pairs=False, linear=False if has_no_line else automatic.linear)


def as_additive(
    model: Model, data: TrainingSet, as_learned: Table, settings: BoostSettings,
    merges: bool, recorder: Recorder | None,
) -> Model:  # fmt: skip
    if not settings.is_additive or model.additive is not None:
        return model
    learned = _without_offset_term(model)
    result = with_offset_term(with_terms(learned, data, as_learned, merges, settings.max_bins))
    if recorder is not None and result.trees is not model.trees:
        recorder.before_merging = model
    return result


def _without_offset_term(model: Model) -> Model:
    if model.linear is None:
        return model
    is_learned = np.isin(model.linear.features, linear_columns(model))
    parts = {name: own[is_learned] for name, own in vars(model.linear).items() if own is not None}
    return replace(model, linear=LinearTerm(**parts) if is_learned.any() else None)


def is_merged(automatic: AutomaticParameters, settings: BoostSettings) -> bool:
    """A plain booster keeps its rounds. Joining a grid's steps could break a monotone direction."""
    if not (settings.is_additive and automatic.is_ensemble) or automatic.linear is True:
        return False
    if settings.monotone is None or settings.interactions is None:
        return True
    sets_of_each = settings.interactions.members.sum(axis=0)
    return not settings.monotone[sets_of_each > 1].any()
