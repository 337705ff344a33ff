"""Numbers as people write them: "¥1,200", "12,5 %", "(300)", "▲3万円"."""

import re

import polars as pl

from kigi.table.dates.parse import ERAS

_CURRENCY = r"[A-Z]{0,2}\$|[¥\\€£₩₹]|USD|EUR|JPY|GBP|CHF"
UNIT = (
    rf"{_CURRENCY}|%|円(?: ?\(税[込抜別]\))?|ドル|歳|才|人|名|個|件|回|台|本|枚|点"
    r"|度|年度?|日|時間|分|秒|℃|°C|°F|°|㎡"
    r"|[kcmµ]?m|m²|[km]?g|m?[lL]|lbs?|km/h|m/s|kcal|k?Wh?|hPa|[KMG]B|m?s|min"
)
POWERS = {"千": 3, "万": 4, "百万": 6, "億": 8, "兆": 12}
_POWER = (
    pl.col("power").replace_strict(POWERS, default=0, return_dtype=pl.Int32)
    - pl.col("unit").eq_missing("%").cast(pl.Int32) * 2
)
_SYNONYMS = {
    "\\": "¥", "円": "¥", "JPY": "¥", "USD": "$", "US$": "$", "ドル": "$", "EUR": "€", "GBP": "£",
    "才": "歳", "名": "人", "°C": "℃", "㎡": "m²", "l": "L", "ml": "mL", "lbs": "lb",
}  # fmt: skip
_DIGITS = {
    "point": r"(?:\d+|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+))(?:\.\d*)?|\.\d+",
    "comma": r"(?:\d+|[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ ']\d{3})+))(?:,\d+)?|,\d+",
}
_PARTS = (
    r"^(?<before>[-+▲△(]?) ?"
    rf"(?<currency>{_CURRENCY})? *(?<sign>[-+(]?)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.])?)(?:[eE](?<exponent>[-+]?[0-9]{1,3}))?"
    rf" ?(?<power>{'|'.join(POWERS)})? ?(?<close>\)?) ?(?<unit>{UNIT})?(?<after>[-)]?)$"
)
_GROUP = r"(?:[0-9],)?[0-9]{1,4}"
_MYRIADS = (
    rf"^(?<minus>[-▲△])?¥?(?:(?<兆>{_GROUP})兆)?(?:(?<億>{_GROUP})億)?(?:(?<万>{_GROUP})万)?"
    rf"(?:(?<千>[0-9])千)?(?<ones>{_GROUP})?(?<unit>{UNIT})?$"
)
_ERA_YEAR = r"^(?<era>令和|平成|昭和|大正|明治) ?(?<year>[0-9]{1,2}|元)(?<unit>年度?)$"
# One mark and three digits: a thousand and more, or one and a bit.
EITHER_WAY = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_SHOWS_POINT = re.compile(rf"(?!{EITHER_WAY})[-+]?\d*\.\d+(?:[eE]|$)")
LEADING_ZERO = r"^0\d+$"


def number_readings(text: pl.Series) -> dict[str, pl.Series]:
    """Each cell's number under each decimal mark, or null where it is none."""
    parts = _respelled(text).str.extract_groups(_PARTS).struct.unnest()
    infinite = text.cast(pl.Float64, strict=False)
    if infinite.count():
        infinite = infinite.set(~infinite.is_infinite().fill_null(False), None)
    if not parts["digits"].count():
        return dict.fromkeys(_DIGITS, infinite)
    signs = pl.concat_str("before", "sign", "close", "after")
    sign = signs.replace_strict(
        {"": "", "+": "", **dict.fromkeys(["-", "▲", "△", "()"], "-")}, default=None
    )
    exponent = pl.col("exponent").cast(pl.Int32).fill_null(0) + _POWER
    readings = {}
    for decimal, pattern in _DIGITS.items():
        digits = pl.col("digits").str.replace_all("[, ']" if decimal == "point" else "[. ']", "")
        # Through text, so that 12.3% is exactly what 0.123 would be.
        spelled = pl.concat_str(sign, digits.str.replace(",", "."), pl.lit("e"), exponent)
        number = pl.when(pl.col("digits").str.contains(f"^(?:{pattern})$")).then(spelled)
        numbers = parts.select(number.cast(pl.Float64, strict=False)).to_series()
        readings[decimal] = numbers.fill_null(infinite)
    return readings


def shows_point(cells: pl.Series) -> bool:
    """Whether a number shows that the column's point does not mark thousands."""

    def shows(sample: pl.Series) -> bool:
        return any(map(_SHOWS_POINT.match, filter(None, sample.to_list())))

    return shows(cells.head(16)) or shows(cells.gather_every(1 + len(cells) // 2000))


def _respelled(text: pl.Series) -> pl.Series:
    """The spellings that are not one run of digits with its sign, as ones that are."""
    text = text.str.replace(rf"^(?:{_CURRENCY}) *-$", "0")  # The accounting format's zero.
    # The dash of "¥1,200-" and "12,-" closes a price. It is no minus sign.
    text = text.str.replace(r"^([¥\\] *[0-9,]+)\.?-$|([0-9])[.,]-$", "${1}${2}")
    if (compound := text.str.contains("[兆億万千][0-9]")).any():  # 1億2,000万円
        parts = text.str.extract_groups(_MYRIADS).struct.unnest()
        total = pl.sum_horizontal(
            pl.col(name).str.replace(",", "").cast(pl.Int64) * 10 ** POWERS.get(name, 0)
            for name in (*"兆億万千", "ones")
        )
        whole = pl.when(total > 0).then(pl.concat_str("minus", total, "unit", ignore_nulls=True))
        text = parts.select(whole).to_series().zip_with(compound, text).fill_null(text)
    if text.str.contains(_ERA_YEAR).any():
        parts = text.str.extract_groups(_ERA_YEAR).struct.unnest()
        year = pl.col("year").replace("元", "1").cast(pl.Int32)
        year += pl.col("era").replace_strict(ERAS, default=None)
        text = parts.select(pl.concat_str(year, "unit")).to_series().fill_null(text)
    return text


def _units(text: pl.Series) -> pl.DataFrame:
    """The unit and the power of ten of each cell but a zero, which is the same in all."""
    parts = _respelled(text).str.extract_groups(_PARTS).struct.unnest().with_columns(text=text)
    unit = pl.coalesce("currency", "unit").str.replace(r" ?\(税.\)", "").replace(_SYNONYMS)
    nonzero = parts.filter(pl.col("digits").str.contains("[1-9]"))
    return nonzero.select("text", unit=unit, power=_POWER)


def units_in(text: pl.Series) -> tuple[str, int]:
    """The first unit that a column's cells show, and the least power of ten."""
    parts = _units(text.filter(text.str.contains(r"[^-+\d.,]")).head(1000))
    powers = parts["power"].filter(parts["power"] != 0)
    return parts["unit"].drop_nulls().first() or "", powers.min() or 0  # type: ignore[return-value]


def clashing_units(text: pl.Series) -> tuple[str, str] | None:
    """Two cells that cannot be compared as they stand, such as "2 kg" and "300 g"."""
    parts = _units(text)
    if not parts["unit"].eq_missing("%").any():  # Only 5 beside 5% could mean two things.
        parts = parts.drop_nulls("unit")
    examples = parts.unique("unit", keep="first", maintain_order=True)["text"]
    return (examples[0], examples[1]) if len(examples) > 1 else None


def are_codes(text: pl.Series) -> bool:
    """Leading zeros mark postcodes and the like, and "(1)", "(2)" throughout are choices."""
    if text.str.contains(LEADING_ZERO).any():
        return not text.str.contains(r"^-?\d+[.,]\d+$").any()
    return text.str.contains(r"^\(\d\d?\)$").all() or _are_bands(text)


def _are_bands(text: pl.Series) -> bool:
    """Whether "50-" is "50 and over". It is -50 only beside larger numbers, and not beside -19."""
    is_open = text.str.ends_with("-")
    if not is_open.any():
        return False
    sizes = text.str.replace_all(",", "").str.extract(r"^([0-9]+)").cast(pl.Float64)
    starts = sizes.filter(text.str.contains(r"^\d+(?:,\d{3})*[^\d.,]*-$"))
    has_larger = len(starts) and (sizes.filter(~is_open) > starts.min()).any()
    return len(starts) > 0 and (text.str.contains(r"^-\d").any() or not has_larger)


def may_be_lists(text: pl.Series) -> bool:
    """Whether every cell could be the answers ticked in a question, as in "1,3"."""
    if not text.str.contains(r"^[1-9]\d?(?:,[1-9]\d?)*$").all():
        return False
    answers = text.str.split(",").cast(pl.List(pl.Int32))
    if (answers.list.n_unique() < answers.list.len()).any():
        return False
    return (answers.list.sort() == answers).all() or (answers.list.max() < 10).all()


def whole_if_possible(numbers: pl.Series) -> pl.Series:
    if numbers.dtype != pl.Float64:
        return numbers
    if not all(number is None or number.is_integer() for number in numbers.head(8).to_list()):
        return numbers
    if not ((numbers.floor() == numbers) & (numbers.abs() < 2**53)).all():
        return numbers
    return numbers.cast(pl.Int64)
