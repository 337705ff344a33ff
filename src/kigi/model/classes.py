"""Find the class that a user names."""

from typing import Any

from kigi.errors import InputError
from kigi.model.model import Model
from kigi.table.schema import label_of


def class_position(model: Model, label: Any) -> int:
    """`label` is the class, or its spelling, as a command gets it."""
    if model.classes is None:
        raise InputError("evaluate.no_classes")
    values, name = model.classes.tolist(), label_of(label)
    if label in values:
        return values.index(label)
    names = list(map(label_of, values))
    if model.classes.dtype == bool:
        name = name.capitalize()
    if name not in names:
        raise InputError("explain.no_such_class", label=label, classes=", ".join(names[:20]))
    return names.index(name)
