"""What a column is for: an identifier, classes, or a quantity."""

import re
import unicodedata

import polars as pl

from kigi.errors import InputError

_NAMES_AN_ID = re.compile(r"(?i:(?:^|[^a-z])(?:uu|gu)?id)$|[a-z](?:Id|ID)$|^(?i:id)[_ ]")
_NAMES_A_NUMBER = re.compile(
    r"(?:^|[^a-z])(?:no\.?|number|key|index|code)$|^(?:#|row ?names?|row|unnamed: 0|column_1)$"
    r"|番号$|連番$|通番$|項番$|コード$",
    re.IGNORECASE,
)
_NAMES_A_PERSON = re.compile(
    r"(?:^|[^a-z])(?:name|e-?mail|phone)$|氏名|名前|顧客名|フリガナ|ふりがな|メールアドレス|電話番号",
    re.IGNORECASE,
)
_TOO_FEW_TO_TELL = 8
_MOST_NUMBERED_CLASSES = 10


def is_identifier(column: pl.Series) -> bool:
    """Text that hardly repeats, or whole numbers that hardly repeat under a name that says so."""
    values = column.alias("").drop_nulls()
    if len(values) < _TOO_FEW_TO_TELL or not (
        values.dtype == pl.String or values.dtype.is_integer()
    ):
        return False
    name = unicodedata.normalize("NFKC", column.name)
    if _NAMES_AN_ID.search(name) or (values.dtype == pl.String and _NAMES_A_PERSON.search(name)):
        return values.n_unique() > max(len(values) / 2, _TOO_FEW_TO_TELL - 1)
    if values.dtype == pl.String or _NAMES_A_NUMBER.search(name):
        return values.n_unique() > 0.95 * len(values)
    return False


def names_an_identifier(column: pl.Series) -> bool:
    """Whether its heading says that it holds identifiers, or people's names and contacts."""
    name = unicodedata.normalize("NFKC", column.name)
    return bool(_NAMES_AN_ID.search(name) or _NAMES_A_PERSON.search(name))


def names_people(name: str) -> bool:
    """Whether a heading says that its column holds names, addresses or the like."""
    return bool(_NAMES_A_PERSON.search(unicodedata.normalize("NFKC", name)))


def counts_rows(column: pl.Series) -> bool:
    """1, 2, 3, … down the table. A tree would learn from it how the file was sorted."""
    if len(column) < 30 or not column.dtype.is_integer() or column[0] not in (0, 1):
        return False
    return not column.has_nulls() and (column.alias("").diff().drop_nulls() == 1).all()


def holds_classes(target: pl.Series) -> bool:
    """Text, truth values, and a few whole numbers that repeat."""
    if not target.dtype.is_numeric():
        return True
    values = target.alias("").unique().cast(pl.Float64)
    are_few = len(values) <= max(2, min(_MOST_NUMBERED_CLASSES, len(target) // 3))
    return are_few and (values == values.floor()).all()


def check_target(target: pl.Series, is_forced: bool) -> None:
    """Refuse what cannot be meant as a target, unless the user has said how to take it."""
    dtype, values = target.dtype, target.alias("")
    if not (dtype.is_numeric() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)):
        raise InputError("fit.target_type", column=target.name)
    if is_forced:
        return
    found = values.n_unique()
    if dtype == pl.String and found > 2 * _MOST_NUMBERED_CLASSES:
        labels = values.unique(maintain_order=True)
        is_number = labels.str.contains(r"^\D{0,3}[1-9][\d,.]*\D{0,12}$")
        if is_number.mean() > 0.8 and labels.str.contains(r"^[1-9]").mean() > 0.5:  # type: ignore[operator]
            words = labels.filter(labels.cast(pl.Float64, strict=False).is_null())
            value = words[0] if len(words) else labels[0]
            raise InputError("fit.target_quantity", column=target.name, value=value)
    is_scattered = dtype == pl.String and found > max(20, len(target) / 2)
    if is_scattered or is_identifier(target):
        task = "classify" if dtype == pl.String else "regress"
        raise InputError(
            "fit.target_identifier", column=target.name, found=found, rows=len(target), task=task
        )
