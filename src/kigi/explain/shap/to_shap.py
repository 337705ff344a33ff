"""An explanation in the form that the shap package's plots take."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.svg.text_width import JAPANESE_FONTS
from kigi.explain.text.formatting import excerpt
from kigi.table.dates.instants import DAY, EPOCH
from kigi.table.schema import Column

if TYPE_CHECKING:
    from kigi.explain.attribution import Explanation

_YEAR = 365.2425 * DAY
_TEXT_WIDTH = 24
_FIRST_WIDE_LETTER = "\u3000"


class _Time(float):
    """A number on an axis, where text would get a tick for every row, and text in a waterfall."""

    text: str

    def __str__(self) -> str:
        return self.text


def shap_explanation(
    explanation: "Explanation", values: Array, base_values: Array, output_names: list[str] | None
) -> Any:
    try:
        import shap
    except ImportError as error:
        raise InputError("explain.no_shap") from error

    columns, names = explanation._model.schema.inputs.columns, explanation.feature_names
    data = explanation._table.dense()[:, : len(columns)].astype(np.float64)
    shown, texts = None, {*names, *(output_names or ())}
    if worded := [index for index, column in enumerate(columns) if column.kind != "number"]:
        encoded, data, shown = data, data.astype(object), data.astype(object)
        for index in worded:
            cells = _cells(explanation, index, encoded[:, index])
            data[:, index], shown[:, index] = _plotted(columns[index], encoded[:, index], cells)
            texts.update(cells)
    if max("".join(texts), default="") >= _FIRST_WIDE_LETTER:
        _add_japanese_font()
    # A lone "$" draws as it is, so such a name can still be looked up.
    names = [_without_formulas(name) if name.count("$") > 1 else name for name in names]
    return shap.Explanation(
        values, base_values, data, shown, feature_names=names, output_names=output_names
    )


def _cells(explanation: "Explanation", index: int, encoded: Array) -> Array:
    """One column as text, with each distinct cell worded once."""
    texts = explanation._texts.get(index)
    keys = encoded.copy() if texts is None else texts.codes.astype(np.float64)
    unseen = [row for row, column in explanation._unseen if column == index and texts is None]
    keys[unseen] = -1 - np.arange(len(unseen))
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    cells = [explanation.cell(row, index) for row in firsts.tolist()]
    if explanation._model.schema.columns[index].kind == "words":
        cells = [excerpt(cell, explanation._lang, width=_TEXT_WIDTH) for cell in cells]
    return np.array(cells, object)[places]


def _plotted(column: Column, encoded: Array, cells: Array) -> tuple[Array, Array]:
    """What a plot places and colours a cell by, and what it prints. Dates are placed by year."""
    if column.kind in ("date", "datetime", "duration"):
        numbers = encoded / DAY if column.kind == "duration" else EPOCH.year + encoded / _YEAR
        return numbers, _each(_time, numbers, cells)
    shown = _each(_literal, cells)
    if (column.ordered or column.kind == "boolean") and not np.isnan(encoded).any():
        return _ranks(encoded), shown
    try:  # shap reads such labels as numbers, and then expects them to be 0, 1, 2, …
        return _ranks(cells.astype(np.float64)), shown
    except ValueError:
        return cells, shown


def _ranks(numbers: Array) -> Array:
    return np.unique(numbers, return_inverse=True)[1].astype(np.float64)


def _each(function: Callable[..., Any], *arrays: Array) -> Array:
    return np.fromiter(map(function, *arrays), object, len(arrays[0]))


def _time(number: float, text: str) -> _Time:
    time = _Time(number)
    time.text = text
    return time


def _literal(text: str) -> str:
    """shap strips the final zeros even of text."""
    return _without_formulas(f"{text} " if text.endswith("0") else text)


def _without_formulas(text: str) -> str:
    """Matplotlib reads "$…$" as one, even from a cell's "$" to that of its column's name."""
    return text.replace("$", r"\$")


def _add_japanese_font() -> None:
    """Matplotlib's own font has no kana. This one comes last, so it draws only what others lack."""
    from matplotlib import font_manager, rcParams

    installed, families = set(font_manager.get_font_names()), rcParams["font.family"]
    wanted = (name.strip(" '\"") for name in JAPANESE_FONTS.split(","))
    if (
        font := next((name for name in wanted if name in installed), None)
    ) and font not in families:
        rcParams["font.family"] = [*families, font]
