"""The one place that words a branch's condition.

    for child, condition, limits in Conditions(model.schema, lang).branches(tree, node): ...

Numbers, names and cells are spelled by `kigi.explain.text.formatting`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from kigi.explain.text.features import is_count, worded
from kigi.explain.text.formatting import label_text, plain, value_text
from kigi.explain.text.predictions import is_weighted
from kigi.features import Contains
from kigi.kernels.predict.route import BOTH, LEFT, RIGHT
from kigi.model.tree import Tree
from kigi.table.schema import Schema
from kigi.words import say

MAX_LABELS = 12
_ALWAYS_LISTED = 4  # Up to this many labels are named even when "not …" would be shorter.


@dataclass(slots=True)
class Condition:
    """What a row must satisfy to take a branch."""

    column: str  # "age"
    short: str  # "<= 6.5 or missing", for an edge under the column's name.
    text: str  # "age <= 6.5 or missing"
    takes_blanks: bool = False  # Whether or not the words say so.


@dataclass(slots=True)
class PathLimits:
    """What the splits above a node have ruled out."""

    labels: Mapping[int, Sequence[int]] = field(default_factory=dict)  # The codes still possible.
    without_blanks: frozenset[int] = frozenset()


@dataclass(slots=True)
class WordedSplit:
    """A split as a person sees it, whether the tree made it or only tried it."""

    feature: int
    threshold: float = 0.0
    labels: Sequence[Sequence[int]] = ()  # For categories: each branch's codes, ascending.
    blanks: int | None = None  # The branch for blanks; None if they go to all, or nobody knows.
    unseen: int | None = None
    usual: int | None = None  # The branch that takes blanks without the words saying so.


@dataclass(frozen=True)
class Conditions:
    """Words the splits of one schema.

    Blanks are mentioned where they are common or leave the heaviest branch, and unseen labels where
    they part from blanks; `footnote` states those defaults. `always_blanks` mentions every blank.
    """

    schema: Schema
    lang: str = "en"
    max_labels: int | None = MAX_LABELS
    at_most: str = "<="  # Pictures may prefer "≤", which some consoles cannot print.
    always_blanks: bool = False
    # A tree repeats its columns and labels, which are worded once.
    _frames: dict[tuple[int, str], list[str]] = field(default_factory=dict, compare=False)
    _labels: dict[tuple[int, int], str] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "schema", worded(self.schema, self.lang))

    def subject(self, feature: int, threshold: float) -> str:
        """What a split asks about. A feature of one column is missing where that column is."""
        derived = self.schema.feature_at(feature)
        if derived is not None and threshold == math.inf and len(derived.sources) == 1:
            feature = derived.sources[0]
        return plain(self.schema.names[feature])

    def branches(
        self, tree: Tree, node: int, limits: PathLimits | None = None
    ) -> list[tuple[int, Condition, PathLimits]]:
        """Each child of a node, its condition, and the `limits` to pass when asking about it."""
        children, limits = tree.branches(node), limits or PathLimits()
        if not children:
            return []
        split = self._split_at(tree, node, children, limits)
        feature, blanks, below = split.feature, split.blanks, []
        turned_aside = limits
        if blanks is not None and feature not in limits.without_blanks:
            turned_aside = PathLimits(limits.labels, limits.without_blanks | {feature})
        for branch, condition in enumerate(self.of(split)):
            own = limits if branch == blanks else turned_aside
            if split.labels:
                own = PathLimits({**own.labels, feature: split.labels[branch]}, own.without_blanks)
            below.append((children[branch], condition, own))
        return below

    def _split_at(
        self, tree: Tree, node: int, children: list[int], limits: PathLimits
    ) -> WordedSplit:
        nodes, links = tree.plain, [node]
        feature, weight, usual = nodes.feature[node], nodes.weight, None
        if len(children) > 2:
            links += [child + 1 for child in children[:-2]]
        blanks = _branch_taken(nodes.missing, links)
        if feature in limits.without_blanks:
            usual = blanks
        elif not (self.always_blanks or feature in self.schema.often_blank):
            usual = children.index(max(children[::-1], key=weight.__getitem__))
        column = self.schema.columns[feature]
        if not column.is_category:
            return WordedSplit(feature, nodes.threshold[node], (), blanks, blanks, usual)
        sets = [tree.labels(link).tolist() for link in links]
        labels = _shared_out(limits.labels.get(feature, range(len(column.labels))), sets)
        return WordedSplit(feature, 0.0, labels, blanks, _branch_taken(nodes.unseen, links), usual)

    def of(self, split: WordedSplit) -> list[Condition]:
        """The condition of each branch."""
        conditions, blanks = [], split.blanks
        for branch, (key, value) in enumerate(self._tests(split)):
            frame = self._frames.get((split.feature, key)) or self._frame(split.feature, key)
            name, short_start, short_end, start, end = frame
            short, text = f"{short_start}{value}{short_end}", f"{start}{value}{end}"
            if key in ("contains", "lacks"):  # The question above the edge names the token.
                short = short_start
            if branch == blanks != split.usual and key != "missing":
                extra = say("conditions.or_missing", self.lang)
                short, text = short + extra, text + extra
            elif branch == split.unseen != blanks and key != "new":
                extra = say("conditions.or_unseen", self.lang)
                short, text = short + extra, text + extra
            conditions.append(Condition(name, short, text, branch == blanks))
        return conditions

    def between(self, feature: int, low: float, high: float) -> str:
        """The condition `low < x <= high`."""
        column, name = self.schema.columns[feature], self.subject(feature, high)
        ends = [self._tests(WordedSplit(feature, end))[0][1] for end in (low, high)]
        is_whole = column.ordered or is_count(self.schema.feature_at(feature))
        if is_whole and high // 1 - low // 1 == 1:
            return say("conditions.is", self.lang, column=name, value=ends[1])
        return f"{ends[0]} < {name} {self.at_most} {ends[1]}"

    def _frame(self, feature: int, key: str) -> list[str]:
        """The column's name, and what stands on either side of the value in both wordings."""
        name = self.subject(feature, math.inf if key in ("present", "missing") else 0.0)
        sign = {"<=": self.at_most, ">": ">"}.get(key)
        frame = self._frames[feature, key] = [name]
        if key in ("contains", "lacks"):
            name = self.subject(feature, math.inf)
        for form in ("_short", ""):
            entry = f"conditions.{'compare' if sign else key}{form}"
            frame += say(entry, self.lang, column=name, sign=sign, value="\0").partition("\0")[::2]
        return frame

    def footnote(self, tree: Tree) -> str:
        """Where blanks go when no condition says; empty for a tree of one leaf."""
        inner = tree.inner
        if not len(inner):
            return ""
        has_labels = (self.schema.unseen_codes[tree.feature[inner]] >= 0).any()
        what = say(f"conditions.{'blank_or_unseen' if has_labels else 'a_blank'}", self.lang)
        if (tree.missing[inner] == BOTH).any():
            return say("conditions.blanks_shared", self.lang, what=what)
        key = "blanks_by_weight" if is_weighted(tree) else "blanks_by_rows"
        return say(f"conditions.{key}", self.lang, what=what)

    def _tests(self, split: WordedSplit) -> Sequence[tuple[str, str]]:
        """For each branch, a sign or a key of the catalogue, and the value that fills it in."""
        column = self.schema.columns[split.feature]
        if split.labels:
            return [self._label_test(split, branch) for branch in range(len(split.labels))]
        if split.threshold == math.inf:
            return ("present", ""), ("missing", "")
        derived, threshold = self.schema.feature_at(split.feature), split.threshold
        if isinstance(derived, Contains) and 0 <= threshold < 1:
            return [(key, plain(derived.token)) for key in ("lacks", "contains")]
        if column.kind == "boolean" and 0 <= threshold < 1:
            return [("is", value_text(column, branch, self.lang)) for branch in (0, 1)]
        value = value_text(column, threshold // 1 if is_count(derived) else threshold, self.lang)
        return ("<=", value), (">", value)

    def _label_test(self, split: WordedSplit, branch: int) -> tuple[str, str]:
        own = split.labels[branch]
        if not own:
            return "missing" if branch == split.blanks else "new", ""
        if len(split.labels) == 2 and not split.labels[1 - branch] and split.blanks == 1 - branch:
            return "present", ""
        if len(own) > _ALWAYS_LISTED:
            others = [code for codes in split.labels if codes is not own for code in codes]
            if 0 < len(others) < len(own):
                key = "is_not" if len(others) == 1 else "none_of"
                return key, self._listed(split.feature, sorted(others))
        return "is" if len(own) == 1 else "one_of", self._listed(split.feature, own)

    def _listed(self, feature: int, codes: Sequence[int]) -> str:
        # "… and 1 more" is no shorter than the label that it stands for.
        cut = self.max_labels is not None and len(codes) > self.max_labels + 1
        shown = codes[: self.max_labels] if cut else codes
        known = self._labels
        text = ", ".join([known.get((feature, k)) or self._label(feature, k) for k in shown])
        if not cut:
            return text
        return say("conditions.more_labels", self.lang, labels=text, count=len(codes) - len(shown))

    def _label(self, feature: int, code: int) -> str:
        text = self._labels[feature, code] = label_text(self.schema.columns[feature].labels[code])
        return text


def _branch_taken(sides: Sequence[int], links: list[int]) -> int | None:
    """The branch at the end of a chain of two-way splits, or None where a row is shared out."""
    for branch, link in enumerate(links):
        if sides[link] != RIGHT:
            return branch if sides[link] == LEFT else None
    return len(links)


def _shared_out(possible: Sequence[int], sets: Iterable[list[int]]) -> list[Sequence[int]]:
    """The possible codes that each set is the first to name, and then the rest."""
    rest, branches = set(possible), list[Sequence[int]]()
    for codes in sets:
        branches.append(list(filter(rest.__contains__, codes)))
        rest.difference_update(codes)
    return [*branches, sorted(rest)]
