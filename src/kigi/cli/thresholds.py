"""`--threshold`, `--recall` and `--costs`, which `kigi fit` and `kigi evaluate` share."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kigi.cli.output import language, tell
from kigi.errors import InputError

if TYPE_CHECKING:
    from kigi.explain.measures.scored import ScoredRows

Positive = Annotated[str | None, Option(metavar="LABEL", help="evaluate.positive_help")]
Threshold = Annotated[float | None, Option(metavar="SHARE", help="evaluate.threshold_help")]
Recall = Annotated[float | None, Option(metavar="SHARE", help="evaluate.recall_help")]
Costs = Annotated[str | None, Option(metavar="MISS,ALARM", help="evaluate.costs_help")]


class Aim:
    """What the user wants of the threshold. It is false if nothing."""

    def __init__(self, threshold: float | None, recall: float | None, costs: str | None) -> None:
        self.threshold, self.recall = threshold, recall
        self.costs = None if costs is None else _costs_in(costs)
        if (given := 3 - [threshold, recall, costs].count(None)) > 1:
            raise InputError("evaluate.one_option")
        self._is_given = bool(given)
        for name, value in ("--threshold", threshold), ("--recall", recall):
            if value is not None and not 0 < value <= 1:
                raise InputError("evaluate.not_a_share", name=name, value=value)

    def __bool__(self) -> bool:
        return self._is_given

    def check(self, n_classes: int) -> None:
        if self and n_classes != 2:
            raise InputError("evaluate.threshold_classes")

    def apply(
        self, estimator: Any, scored: "ScoredRows | None", positive_index: int | None
    ) -> None:
        """Give the estimator its threshold, chosen on these rows unless it was given by hand."""
        from kigi.explain.measures.thresholds import chosen_threshold, for_second_class

        threshold = self.threshold
        if threshold is None:
            if scored is None:
                raise InputError("evaluate.needs_both_classes")
            threshold = chosen_threshold(
                replace(scored, positive=positive_index), self.recall, self.costs
            )
        estimator.set_params(threshold=for_second_class(threshold, positive_index))

    def text(self, threshold: float, scored: "ScoredRows") -> str:
        """The threshold, and what it does on the rows, which are predicted under it."""
        from kigi.explain.measures.wording import positive_name
        from kigi.explain.text.formatting import exact, percent, rounded

        label = positive_name(scored, language())
        lines = [tell("evaluate.threshold_is", label=label, threshold=exact(threshold))]
        if scored.actual is None or not scored.class_shares[scored.positive_index]:
            return lines[0]
        flagged, actual = (
            scored.predicted == scored.positive_index,
            scored.actual == scored.positive_index,
        )
        hits, misses, alarms = ((a & b).sum() for a, b in (
            (flagged, actual), (~flagged, actual), (flagged, ~actual)
        ))  # fmt: skip
        shares = {"flagged": flagged.mean(), "recall": hits / actual.sum()}
        shares["precision"] = hits / max(1, flagged.sum())
        lines.append(
            tell("evaluate.outcome", label=label, **{k: percent(v) for k, v in shares.items()})
        )
        if self.costs is not None:
            miss, alarm = self.costs
            totals = miss * misses + alarm * alarms, miss * actual.sum(), alarm * (~actual).sum()
            cost, none, every = (rounded(total / len(actual), 3) for total in totals)
            lines.append(tell("evaluate.cost", cost=cost, none=none, every=every))
        return "\n".join(lines)


def _costs_in(text: str) -> tuple[float, float]:
    try:
        miss, alarm = map(float, text.replace("，", ",").replace("、", ",").split(","))
    except ValueError:
        miss = alarm = 0
    if not (0 < miss < float("inf") and 0 < alarm < float("inf")):
        raise InputError("evaluate.bad_costs", value=text)
    return miss, alarm
