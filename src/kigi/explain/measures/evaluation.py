"""What `evaluate` returns."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from kigi.explain.measures import sections, tables
from kigi.explain.measures.findings import Shift, WeakSegment
from kigi.explain.measures.measures import Measure, measures_of
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.measures.thresholds import chosen_threshold, for_second_class
from kigi.explain.text.document import Block, Heading, as_html, as_text
from kigi.explain.text.formatting import plain


class Evaluation:
    """How a model does on some rows, and how they differ from those that it learned from.

    `str()` tells it all. A table is a Polars frame, or None where it has no meaning.
    `shifts` is None if the model keeps no summary of its training rows.
    """

    def __init__(
        self,
        scored: ScoredRows,
        lang: str = "en",
        segments: Sequence[WeakSegment] = (),
        shifts: Sequence[Shift] | None = None,
        threshold: float | None = None,  # The model's own, as a probability of the positive class.
    ) -> None:
        self.scored, self.lang, self.threshold = scored, lang, threshold
        self.segments, self.shifts = list(segments), None if shifts is None else list(shifts)

    @cached_property
    def measures(self) -> list[Measure]:
        """Each has a `name`, a `value`, a `baseline` and a 95% `interval`."""
        return measures_of(self.scored)

    @property
    def metrics(self) -> dict[str, float]:
        """The values alone, under scikit-learn's scorer names without "neg_"."""
        values = {measure.name: measure.value for measure in self.measures}
        if "root_mean_squared_error" in values:
            values["mean_squared_error"] = values["root_mean_squared_error"] ** 2
        return values

    @cached_property
    def thresholds(self) -> pl.DataFrame | None:
        return tables.by_threshold(self.scored)

    @cached_property
    def lift(self) -> pl.DataFrame | None:
        return tables.by_rank(self.scored)

    @cached_property
    def calibration(self) -> pl.DataFrame | None:
        return tables.calibration(self.scored)

    @property
    def drifted(self) -> list[str]:
        """The columns that have shifted, first the one that moves the predictions most."""
        return [shift.column for shift in self.shifts or ()]

    def threshold_for(
        self, recall: float | None = None, costs: tuple[float, float] | None = None
    ) -> float:
        """A value for the classifier's `threshold`, chosen on these rows.

        It finds a share `recall` of the positive class, or it has the least total of `costs`,
        which are those of a miss and of a false alarm.
        """
        return for_second_class(
            chosen_threshold(self.scored, recall, costs), self.scored.positive_index
        )

    def blocks(self) -> list[Block]:
        return self._score_blocks() + sections.drift(self.scored, self.shifts, self.lang)

    def _score_blocks(self) -> list[Block]:
        scored, lang = self.scored, self.lang
        return [
            *sections.scores(scored, self.measures, lang),
            *sections.thresholds(scored, self.threshold, lang),
            *sections.lift(scored, self.lift, lang),
            *sections.calibration(scored, self.calibration, lang),
            *sections.segments(scored, self.segments, lang),
        ]

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks(), self.lang)


class EvaluationByTarget(Evaluation):
    """`by_target` has each one's own evaluation. `metrics` are their means, as in scikit-learn."""

    def __init__(
        self, scored: ScoredRows, lang: str, by_target: Mapping[str, Evaluation],
        shifts: Sequence[Shift] | None,
    ) -> None:  # fmt: skip
        super().__init__(scored, lang, (), shifts)
        self.by_target, self.calibration = dict(by_target), None

    @cached_property
    def measures(self) -> list[Measure]:
        return [Measure(name, value, None, None) for name, value in self.metrics.items()]

    @property
    def metrics(self) -> dict[str, float]:
        parts = [own.metrics for own in self.by_target.values()]
        shared = [name for name in parts[0] if all(name in own for own in parts)]
        return {name: float(np.mean([own[name] for own in parts])) for name in shared}

    def _score_blocks(self) -> list[Block]:
        if self.scored.actual is None:
            return sections.scores(self.scored, [], self.lang)
        parts = {name: own.scored for name, own in self.by_target.items()}
        blocks: list[Block] = [sections.targets_table(parts, self.lang)]
        for name, own in self.by_target.items():
            blocks += [Heading(plain(name), major=True), *own._score_blocks()]
        return blocks
