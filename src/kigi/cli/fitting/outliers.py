"""Names the rows that a fit left out for their targets, as the file numbers them."""

from collections.abc import Sequence

import polars as pl

from kigi.cli.data import labelled_rows
from kigi.cli.output import note
from kigi.explain.text.formatting import exact


def numbered_targets(column: pl.Series, first_row: int = 0) -> pl.DataFrame:
    """The "row" in the file and the "value" of each target that is not blank."""
    return labelled_rows(column.to_frame("value").with_row_index("row", first_row), "value")


def name_outliers(
    targets: Sequence[tuple[int, float]], column: str, sheet_rows: pl.Series | None = None
) -> None:
    if targets:
        note("fit.outliers", count=len(targets), column=column)
    for row, value in targets:
        if sheet_rows is None:
            note("fit.outlier", row=row, value=exact(float(value)))
        else:
            note("fit.sheet_outlier", row=row, sheet_row=sheet_rows[row], value=exact(float(value)))
