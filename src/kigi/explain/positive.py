"""Which class a ranking, a precision and a recall are about."""

from typing import Any

from kigi.explain.measures.scored import RARE
from kigi.model.classes import class_position
from kigi.model.model import Model


def positive_index_of(model: Model, positive: Any = None) -> int | None:
    """The position of `positive`. By default, of two classes, it is the second.

    How words sort means nothing, so a first class that is text is taken if it was rare in training.
    """
    if positive is None:
        if model.classes is None or len(model.classes) != 2:
            return None
        shares = None if model.summary is None else model.summary.class_shares
        return int(model.classes.dtype.kind not in "OU" or shares is None or shares[0] >= RARE)
    return class_position(model, positive)
