"""`--loss`, `--power`, `--quantile`, `--offset`, `--exposure` and `--task rank`: for boosting."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Option

from kigi.cli.output import note
from kigi.errors import InputError

LossName = Annotated[
    Literal["squared_error", "absolute_error", "huber", "quantile", "poisson", "tweedie", "gamma"]
    | None,
    Option(metavar="NAME", help="losses.loss_help"),
]
Power = Annotated[float | None, Option(metavar="P", help="losses.power_help")]
Quantiles = Annotated[str | None, Option(metavar="LEVELS", help="vector.quantile_help")]
OffsetColumn = Annotated[str | None, Option(metavar="COLUMN", help="losses.offset_help")]
ExposureColumn = Annotated[str | None, Option(metavar="COLUMN", help="losses.exposure_help")]


@dataclass(frozen=True)
class LossChoice:
    loss: str | None
    power: float | None
    offset: str | None
    exposure: str | None
    task: str | None
    quantile: str | None = None

    @property
    def columns(self) -> list[str]:
        """They stay in X, even if they look like identifiers."""
        return [name for name in (self.offset, self.exposure) if name is not None]

    def model(self, given: str | None, group: str | None) -> str:
        flags = [f"--{name}" for name, value in vars(self).items() if value is not None]
        flags = [own for own in flags if own != "--task"] + ["--task rank"] * (self.task == "rank")
        if flags and given not in (None, "boost"):
            raise InputError("losses.needs_boost", option=flags[0], model=given)
        if self.task == "rank" and group is None:
            raise InputError("losses.needs_group")
        return given or ("boost" if flags else "tree")

    def settled_task(self) -> str | None:
        """Counts of claims would otherwise be taken for classes."""
        names = "loss", "power", "quantile", "exposure"
        given = [name for name in names if vars(self)[name] is not None]
        if given and self.task not in (None, "regress"):
            raise InputError("losses.needs_quantity", option=f"--{given[0]}", task=self.task)
        return "regress" if given else self.task

    def settings(self, is_new_model: bool) -> list[str]:
        """They go before those of `--set`, which may choose the loss."""
        implied = "poisson" if self.exposure and is_new_model else None
        implied = "tweedie" if self.power is not None else implied
        implied = "quantile" if self.quantile is not None else implied
        given = {"loss": self.loss or implied, "power": self.power, "quantile": self._levels()}
        return [f"{name}={value}" for name, value in given.items() if value is not None]

    def _levels(self) -> float | list[float] | None:
        if self.quantile is None:
            return None
        if self.loss not in (None, "quantile", "huber"):
            raise InputError("vector.quantile_and_loss", loss=self.loss)
        try:
            levels = sorted({float(own) for own in re.split(r"[,、，\s]+", self.quantile.strip())})
        except ValueError:
            levels = [0.0]
        if not all(0 < level < 1 for level in levels):
            raise InputError("vector.not_levels", value=self.quantile)
        return levels if len(levels) > 1 else levels[0]

    def configure(self, estimator: Any, names: list[str]) -> None:
        from kigi.io.names import positions_of

        for kind, column in (("offset", self.offset), ("exposure", self.exposure)):
            if column is not None:
                name = names[positions_of([column], names)[0]]
                estimator.set_params(**{f"{kind}_column": name})
                note(f"losses.{kind}_note", column=name, loss=getattr(estimator, "loss", ""))
