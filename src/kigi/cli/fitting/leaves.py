"""The size of the model that `kigi fit` grows."""

from typing import Annotated, Any

from typer import Option

from kigi.cli.output import note
from kigi.errors import InputError

Leaves = Annotated[int | None, Option(metavar="N", min=2, help="segments.leaves_help")]

_PARAMETERS = {"tree": "max_leaf_nodes", "boost": "max_total_leaves"}
_EASILY_READ = 8
_GAIN_KEPT = 0.9


def leaves_setting(leaves: int | None, model: str) -> list[str]:
    if leaves is not None and model not in _PARAMETERS:
        raise InputError("segments.leaves_need_tree", model=model)
    return [] if leaves is None else [f"{_PARAMETERS[model]}={leaves}"]


def note_smaller_tree(model: Any) -> None:
    """Name the smallest tree that is nearly as good on held-out rows, if it is half the size."""
    curve = model.curve
    if curve is None or curve.kind != "pruning" or curve.size[curve.chosen] <= _EASILY_READ:
        return
    gains, chosen = curve.held_out[0] - curve.held_out, int(curve.size[curve.chosen])
    # Where little error is left, a tenth of the gain would be many times that error.
    margin = min((1 - _GAIN_KEPT) * gains[curve.chosen], curve.held_out[curve.chosen] / 4)
    smaller = int((gains >= gains[curve.chosen] - margin).argmax())
    if 2 <= curve.size[smaller] <= chosen / 2:
        share = f"{gains[smaller] / gains[curve.chosen]:.0%}"
        note("segments.smaller", count=int(curve.size[smaller]), chosen=chosen, share=share)
