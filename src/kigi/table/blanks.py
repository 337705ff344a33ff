"""The words and numbers that stand for a blank."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.arrays import Array

# These are blanks in any column. Letter case counts: "Na" is sodium and "Nan" is a name.
LABEL_BLANKS = frozenset({
    "", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N", "#N/A", "#DIV/0!",
    "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!",
    "#NV", "#WERT!",
})  # fmt: skip
# Among numbers and dates these are blanks too, in any case. Among labels they are labels.
BLANKS = frozenset({
    *map(str.lower, LABEL_BLANKS), "none", "nil", "n.a.", "n.a", "missing", "unknown", "(blank)",
    "(null)", "?", "？", ".", "..", "...", "…", "*", "***", "-", "--", "---", "–", "—", "―", "−",
    "－", "ー", "‐", "欠損", "欠測", "不明", "なし", "無し", "該当なし", "未回答", "無回答",
    "未記入", "未入力", "空欄", "空白", "(空白)", "0000-00-00", "0000/00/00", "0000-00-00 00:00:00",
})  # fmt: skip


@dataclass(frozen=True)
class Blanks:
    """What other libraries read as a blank and kigi does not. Only a converted model has any."""

    absent: bool = False  # Whether an entry that a sparse matrix leaves out is blank, and not 0.
    # Both ends of the numbers that stand in for a blank, such as all that round to -999.
    stand_ins: tuple[float, float] | None = None

    def dense(self, matrix: Any) -> Array:
        """A SciPy sparse array as a dense one."""
        if not self.absent:
            return matrix.toarray()
        stored, values = matrix.tocoo(), np.full(matrix.shape, np.nan, matrix.dtype)
        values[stored.coords] = stored.data
        return values

    def marked(self, values: Any, is_number: Array) -> Any:
        """A copy of dense or sparse values, with NaN for the stand-ins in columns of numbers."""
        low, high = np.array(self.stand_ins)  # Python's floats would be compared as float32.
        if isinstance(values, np.ndarray):
            return np.where((low <= values) & (values <= high) & is_number, np.nan, values)
        copy = values.copy()
        copy.data = self.marked(values.data, is_number[values.indices])
        return copy
