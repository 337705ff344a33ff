"""`--time` and `--group`: the column that the folds follow, in the fit and in its score."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from kigi.cli.data import DataFile, labelled_rows
from kigi.cli.output import note
from kigi.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from kigi.arrays import Array

_TIME_FOLDS = 4  # A booster is judged by the last, which is then a fifth of the rows.
_FEWEST_ROWS_TO_FOLD = 30


@dataclass
class Folding:
    time: str | None = None
    group: str | None = None
    shuffle: bool = False
    cells: "pl.Series | None" = field(default=None, init=False)  # In the order of the fit.
    order: "Array | None" = field(default=None, init=False)  # Each fitted row's place before that.

    def __post_init__(self) -> None:
        if (self.time is not None) + (self.group is not None) + self.shuffle > 1:
            raise InputError("validation.one_way")

    @property
    def names(self) -> list[str]:
        return [name for name in (self.time, self.group) if name is not None]

    @property
    def times(self) -> "pl.Series | None":
        return None if self.time is None else self.cells

    @property
    def groups(self) -> "pl.Series | None":
        return None if self.group is None else self.cells

    def follows(self, name: str) -> bool:
        from kigi.io.names import folded

        return folded(name) in map(folded, self.names)

    def habits(self) -> dict[str, str]:
        """Kept with the model, so that `kigi trace` can fit it again."""
        if self.cells is None:
            return {}
        return {"time" if self.group is None else "group": self.cells.name}

    def read_from(self, table: "pl.DataFrame") -> None:
        import numpy as np

        from kigi.io.names import positions_of

        if not self.names:
            return
        cells = self.cells = table.to_series(positions_of(self.names, table.columns)[0])
        values = cells.alias("")
        if self.time is not None and not (cells.dtype.is_temporal() or cells.dtype.is_numeric()):
            raise InputError("validation.not_times", column=cells.name)
        if values.drop_nulls().n_unique() < 2:
            raise InputError("validation.one_value", column=cells.name)
        if self.time is not None:
            instants = values.to_physical().cast(float).to_numpy()
            self.order = np.argsort(np.nan_to_num(instants, nan=-np.inf), kind="stable")
            self.cells = cells[self.order]

    def ordered(self, rows: Any) -> Any:
        """A table or a column, from the earliest row to the latest if there are times."""
        return rows if self.order is None else rows[self.order]

    def without_own(self, table: "pl.DataFrame", is_ignored: bool, kept: list[str]) -> Any:
        """New groups have new names, so those teach a model nothing."""
        from kigi.io.names import positions_of

        if self.cells is None:
            return table
        index = table.columns.index(self.cells.name)
        if not is_ignored:
            if self.group is None or index in positions_of(kept, table.columns):
                return table
            note("validation.group_left_out", column=self.cells.name)
        table = table.clone()
        table.drop_in_place(self.cells.name)
        return table

    def configure(self, estimator: Any, is_cv_given: bool) -> None:
        if self.order is None or is_cv_given or len(self.order) < _FEWEST_ROWS_TO_FOLD:
            return
        if "cv" in estimator.get_params():
            from sklearn.model_selection import TimeSeriesSplit

            estimator.set_params(cv=TimeSeriesSplit(_TIME_FOLDS))


def as_fitted(data: DataFile, estimator: Any) -> tuple[Any, Any, "pl.Series | None"]:
    """The X, y and groups that `kigi fit` gave this model, if this is the file that it read."""
    X, y = data.training_rows(estimator)
    habits = getattr(estimator, "file_habits_", {})
    folding = Folding(habits.get("time"), habits.get("group"))
    if folding.names:
        from kigi.io.names import positions_of

        targets = estimator.model_.target_columns
        table = data.read([*targets, *folding.names], only_wanted=True, dialect=habits)
        found = [table.columns[index] for index in positions_of(targets, table.columns)]
        folding.read_from(labelled_rows(table, *found))
    data.positions = folding.ordered(data.positions)
    return folding.ordered(X), folding.ordered(y), folding.groups
