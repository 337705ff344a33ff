"""The sums behind an impurity and a gain, written out so that a pencil can check them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len

from kigi.arrays import Array
from kigi.explain.text.formatting import rounded
from kigi.model.records import Candidate, Group
from kigi.words import say

_TERMS = 10  # A longer sum shows its first terms and its last.
_ONE_LINE = 80


@dataclass(frozen=True)
class NumberFormat:
    """Writes figures of about one size with the same decimals, so that they line up."""

    size: float = 1.0

    def __call__(self, number: float) -> str:
        if abs(number) < 1e-11 * self.size:  # What rounding leaves of an exact zero.
            number = 0.0
        if self.size and not 1e-6 <= self.size < 1e12:
            return f"{number:.4e}"
        decimals = 3 - math.floor(math.log10(self.size)) if self.size else 0
        return f"{number:,.{max(decimals, 4 if self.size < 100 else 2 * (self.size < 1e5))}f}"


def amount(number: float) -> str:
    """A count, a weight or a target inside a sum."""
    return rounded(number, 6)


def fraction(part: float, whole: float) -> str:
    return f"{rounded(part)}/{rounded(whole)}"


def equation(name: str, *steps: str) -> list[str]:
    """`name = step = step`, on one line if that is short, and else with the signs lined up."""
    line = " = ".join([name, *steps])
    if cell_len(line) <= _ONE_LINE:
        return [line]
    return [f"{name} = {steps[0]}", *(f"{' ' * cell_len(name)} = {step}" for step in steps[1:])]


def class_weights(group: Group) -> Array:
    return np.array(group.value) * group.weight


def class_impurity(group: Group, criterion: str, figures: NumberFormat, lang: str) -> list[str]:
    counts = class_weights(group)
    shares = [fraction(count, group.weight) for count in counts[counts > 1e-12 * group.weight]]
    if criterion == "gini":
        terms = "1 - " + _joined([f"({share})²" for share in shares], " - ")
    else:
        terms = "-" + _joined([f"{share} × log2({share})" for share in shares], " - ")
    return equation(say(f"trace.{criterion}", lang), terms, figures(group.impurity))


def regression_impurity(
    group: Group,
    criterion: str,
    members: tuple[Array, Array] | None,
    figures: NumberFormat,
    digits: int,
    lang: str,
) -> list[str]:
    """A regression node's centre and error. `members` holds its targets and weights, if known."""
    is_squared, total = criterion == "squared_error", amount(group.weight)
    name, centre = say(f"trace.{'mean' if is_squared else 'median'}", lang), group.value[0]
    shown = rounded(centre, digits)

    def distance(value: str, centre: str) -> str:
        return f"({value} - {centre})²" if is_squared else f"|{value} - {centre}|"

    if members is None or group.rows > _TERMS:
        steps = [f"Σ{distance('y', name)} / {total}"]
        steps.append(f"{figures(group.impurity * group.weight)} / {total}")
        first = equation(name, shown)
    else:
        targets, weights = [rounded(target, digits + 2) for target in members[0]], members[1]
        terms = [distance(target, bracketed(shown)) for target in targets]
        steps = [f"({_weighted_sum(terms, weights)}) / {total}"]
        added = f"({_weighted_sum(list(map(bracketed, targets)), weights)}) / {total}"
        ordered = ", ".join(targets[i] for i in np.argsort(members[0]))
        middle = say("trace.middle_of", lang, values=ordered)
        first = equation(name, added if is_squared else middle, shown)
    return first + equation(say(f"trace.{criterion}", lang), *steps, figures(group.impurity))


def targets_impurity(
    group: Group, members: tuple[Array, Array] | None, scales: Sequence[float],
    figures: NumberFormat, lang: str,
) -> list[str]:  # fmt: skip
    """The mean of the targets' errors. Each is written out if the node's `members` are known."""
    mean, count = say("trace.mean", lang), len(scales)
    is_scaled = not np.allclose(scales, 1)
    scale = say("targets.scale", lang) if is_scaled else ""
    terms = f"Σ((y - {mean}) / {scale})²" if is_scaled else f"Σ(y - {mean})²"
    steps = [f"{terms} / {amount(group.weight)} / {count}"]
    if members is not None:
        errors = np.average(np.square(members[0] - group.value), axis=0, weights=members[1])
        parts = [
            amount(error) + f"/{amount(own)}²" * is_scaled
            for error, own in zip(errors, scales, strict=True)
        ]
        steps.append(f"({_joined(parts, ' + ')}) / {count}")
    return equation(say("trace.squared_error", lang), *steps, figures(group.impurity))


def gain(group: Group, candidate: Candidate, figures: NumberFormat, lang: str) -> list[str]:
    """The node's impurity less the weighted impurity of its branches."""
    if candidate.split_information is not None:
        return _gain_ratio(group, candidate, figures, lang)
    before, after = figures(group.impurity), figures(_impurity_after(candidate))
    steps = f"{before} - ({_branch_terms(candidate, figures)})", f"{before} - {after}"
    return equation(say("trace.gain", lang), *steps, figures(candidate.gain))


def score_of(candidate: Candidate) -> float:
    """What a split competed with."""
    return candidate.gain if candidate.score is None else candidate.score


def merit(group: Group) -> float:
    """In boosting, how much a node's step is worth: (Σ residuals)² ÷ (Σ hessians + penalty)."""
    return -group.impurity * group.weight


def boosting_gain(
    group: Group, candidate: Candidate, figures: NumberFormat, lang: str
) -> list[str]:
    branches = " + ".join(figures(merit(child)) for child in candidate.children)
    terms = f"({branches} - {figures(merit(group))}) / {amount(group.weight)}"
    return equation(say("trace.gain", lang), terms, figures(candidate.gain))


def _gain_ratio(group: Group, candidate: Candidate, figures: NumberFormat, lang: str) -> list[str]:
    weights, lines = [child.weight for child in candidate.children], []
    known, before = sum(weights), group.impurity
    has_blanks = not math.isclose(known, group.weight)
    if has_blanks:
        shares = sum(map(class_weights, candidate.children)) / known
        before = float(-sum(share * math.log2(share) for share in np.ravel(shares) if share > 0))
        lines += equation(say("trace.known_entropy", lang), figures(before))
        weights.append(group.weight - known)
    terms = f"{figures(before)} - ({_branch_terms(candidate, figures)})"
    if has_blanks:
        terms = f"{fraction(known, group.weight)} × ({terms})"
    if candidate.cuts > 1:
        terms += f" - log2({candidate.cuts})/{amount(group.weight)}"
    parts = [fraction(weight, group.weight) for weight in weights]
    information = "-" + _joined([f"{part} × log2({part})" for part in parts], " - ")
    gained, divisor = figures(candidate.gain), figures(candidate.split_information or 0)
    lines += equation(say("trace.gain", lang), terms, gained)
    if candidate.held_out_gain is not None:
        gained = figures(candidate.held_out_gain)
        lines += equation(say("trace.held_out_gain", lang), gained)
    return [
        *lines,
        *equation(say("trace.split_information", lang), information, divisor),
        *equation(say("trace.ratio", lang), f"{gained} / {divisor}", figures(candidate.score or 0)),
    ]


def _impurity_after(candidate: Candidate) -> float:
    weights = [child.weight for child in candidate.children]
    return float(np.average([child.impurity for child in candidate.children], weights=weights))


def _branch_terms(candidate: Candidate, figures: NumberFormat) -> str:
    children = candidate.children
    total = sum(child.weight for child in children)
    terms = [f"{fraction(child.weight, total)} × {figures(child.impurity)}" for child in children]
    return _joined(terms, " + ")


def _weighted_sum(terms: Sequence[str], weights: Array) -> str:
    pairs = zip(terms, weights, strict=True)
    return " + ".join(
        term if weight == 1 else f"{amount(weight)} × {term}" for term, weight in pairs
    )


def bracketed(number: str) -> str:
    return f"({number})" if number.startswith("-") else number


def _joined(terms: list[str], sign: str) -> str:
    return sign.join(terms if len(terms) <= _TERMS else [*terms[: _TERMS - 2], "…", terms[-1]])
