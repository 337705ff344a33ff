"""Names the rows that a fit left out for their targets, as the file numbers them."""

from collections.abc import Sequence
from typing import Any

from kigi.cli.data import DataFile, targets_in
from kigi.cli.output import language, note
from kigi.errors import row_name
from kigi.explain.text.formatting import exact


def note_outliers(rows: Sequence[int], y: Any, data: DataFile) -> None:
    """`rows` are positions in `y`, which holds the targets of the file's rows in use."""
    assert data.positions is not None
    targets = targets_in(y)
    found = sorted((data.positions[row], *(own[row] for own in targets)) for row in map(int, rows))
    name_outliers(found, " / ".join(own.name for own in targets), data.sheet_rows)


def name_outliers(targets: Sequence[tuple], column: str, sheet_rows: Any = None) -> None:
    """Each of `targets` is a position in the file, and then that row's targets."""
    if targets:
        note("fit.outliers", count=len(targets), column=column)
    for row, *values in targets:
        value = " / ".join(exact(float(own)) for own in values)
        note("fit.outlier", row=row_name(row, language(), sheet_rows), value=value)
