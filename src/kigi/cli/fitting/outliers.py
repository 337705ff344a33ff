"""Names the rows that a fit left out for their targets, as the file numbers them."""

from collections.abc import Sequence

import polars as pl

from kigi.cli.data import labelled_rows
from kigi.cli.output import note
from kigi.explain.text.formatting import exact


def numbered_targets(targets: Sequence[pl.Series], first_row: int = 0) -> pl.DataFrame:
    """The "row" in the file, and then the targets, wherever none is blank."""
    table = pl.DataFrame([own.alias(str(k)) for k, own in enumerate(targets)])
    return labelled_rows(table.with_row_index("row", first_row), *table.columns)


def name_outliers(
    targets: Sequence[tuple], column: str, sheet_rows: pl.Series | None = None
) -> None:
    if targets:
        note("fit.outliers", count=len(targets), column=column)
    for row, *values in targets:
        value = " / ".join(exact(float(own)) for own in values)
        if sheet_rows is None:
            note("fit.outlier", row=row, value=value)
        else:
            note("fit.sheet_outlier", row=row, sheet_row=sheet_rows[row], value=value)
