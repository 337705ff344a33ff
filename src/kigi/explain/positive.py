"""Which class a ranking, a precision and a recall are about."""

from typing import Any

from kigi.errors import InputError
from kigi.explain.measures.scored import RARE
from kigi.explain.text.conditions import class_names
from kigi.explain.text.formatting import plain
from kigi.model.model import Model
from kigi.table.schema import label_of


def sought_class(model: Model, positive: Any = None) -> int | None:
    """The position of `positive`. By default, of two classes, it is the second.

    How words sort means nothing, so a first class that is text is taken if it was rare in training.
    """
    names = class_names(model)
    if positive is None:
        if model.classes is None or len(names) != 2:
            return None
        shares = model.summary and model.summary.class_shares
        return int(model.classes.dtype.kind not in "OU" or shares is None or shares[0] >= RARE)
    if model.classes is None:
        raise InputError("evaluate.no_classes")
    name, values = plain(label_of(positive)), model.classes.tolist()
    if positive in values:
        return values.index(positive)
    if model.classes.dtype == bool:
        name = name.capitalize()
    if name not in names:
        raise InputError("explain.no_such_class", label=positive, classes=", ".join(names[:20]))
    return names.index(name)
