"""Columns of text: one spelling for each label, in training and at prediction."""

import unicodedata
from collections.abc import Callable, Sequence

import polars as pl

from kigi.features.words import is_free_text
from kigi.io.cells.parsing import TextColumn
from kigi.table.blanks import LABEL_BLANKS
from kigi.table.text.cleaning import cleaned

_MOST_COMPARED = 100_000  # More labels than this are identifiers, not categories.


def new_labels(cells: TextColumn) -> pl.Series:
    labels = cleaned(cells.distinct)
    is_blank = labels.is_in(LABEL_BLANKS)
    if is_blank.any():
        if (labels == "NA").any() and _are_region_codes(labels.filter(~is_blank).unique()):
            is_blank &= labels != "NA"
        labels = labels.set(is_blank, None)
    if len(labels) <= _MOST_COMPARED:
        labels = _of_one_width(labels, cells)
    return cells.all if labels.equals(cells.distinct) else cells.per_row(labels)


def known_words(cells: pl.Series) -> pl.Series:
    """Free text, cleaned as `new_labels` cleaned it for training."""
    texts = cleaned(cells)
    return texts.set(texts.is_in(LABEL_BLANKS).fill_null(False), None)


def holds_free_text(cells: pl.Series) -> bool:
    """Whether a fit will read the column for its words alone."""
    counts = cells.alias("text").cast(pl.String).drop_nulls().value_counts().sort("text")
    return is_free_text(counts["text"].to_list(), counts["count"].to_numpy())


def known_labels(cells: TextColumn, known: "KnownLabels") -> pl.Series:
    """Each cell as the training label that it spells, or else as it stands."""
    exact = cells.distinct.is_in(known.series.implode())
    if exact.all():
        return cells.all
    others = cells.distinct.filter(~exact).unique()
    matched = pl.Series([known.match(label) for label in cleaned(others)], dtype=pl.String)
    return cells.per_row(cells.distinct.replace(others, matched))


def _narrow(label: str) -> str:
    return unicodedata.normalize("NFKC", label).strip()


def loosely(label: str) -> str:
    """The same for labels that differ only in case, width, spacing or a full stop."""
    return " ".join(_narrow(label).casefold().split()).rstrip(".。")


def _unpadded(label: str) -> str:
    """A spreadsheet drops the zeros of 0600001 on saving."""
    return (label.lstrip("0") or "0") if label.isdecimal() else loosely(label)


class KnownLabels:
    def __init__(self, labels: Sequence[str]) -> None:
        self.series = pl.Series(labels, dtype=pl.String)
        self._indexes: dict[Callable[[str], str], dict[str, str | None]] = {}

    def match(self, label: str) -> str | None:
        for fold in (str.strip, _narrow, loosely, _unpadded):
            if found := self._index(fold).get(fold(label)):
                return found
            if label in LABEL_BLANKS:
                return None
        return label

    def _index(self, fold: Callable[[str], str]) -> dict[str, str | None]:
        """Labels by their folded spelling, or None for a spelling that several share."""
        if fold not in self._indexes:
            index = self._indexes[fold] = {}
            for label in self.series:
                index[fold(label)] = None if fold(label) in index else label
        return self._indexes[fold]


def _are_region_codes(others: pl.Series) -> bool:
    """Beside AF and OC, or JP and US, NA is North America or Namibia. Beside OK it is not."""
    if others.is_in(["EU", "EMEA", "APAC", "LATAM"]).any():
        return True
    return others.str.contains("^[A-Z]{2}$").all() and not others.is_in(["OK", "NG", "NO"]).all()


def _of_one_width(labels: pl.Series, cells: TextColumn) -> pl.Series:
    """Where both ＡＢＣ and ABC occur, or both ｶﾅ and カナ, the commoner stands for both."""
    narrow = labels.str.normalize("NFKC")
    if narrow.equals(labels) or narrow.n_unique() == labels.n_unique():
        return labels
    if holds_free_text(cells.per_row(labels)):  # A model keeps no spellings of it to match later.
        return labels
    counts = cells.per_row(labels).alias("label").drop_nulls().value_counts()
    ranked = counts.sort("count", "label", descending=[True, False])["label"]
    commonest = ranked.filter(ranked.str.normalize("NFKC").is_first_distinct())
    return narrow.replace(commonest.str.normalize("NFKC"), commonest)
