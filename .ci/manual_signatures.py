"""Shows the manual each estimator's constructor, which is written when its class is defined."""

import inspect

import griffe


class Constructors(griffe.Extension):
    def on_class_members(self, *, cls, **_):
        if not cls.path.startswith("kigi.estimators.") or "__init__" in cls.members:
            return
        found = griffe.dynamic_import(cls.path)
        if "_allowed" in vars(found):
            parameters = griffe.Parameters(
                *map(described, inspect.signature(found).parameters.values())
            )
            cls.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def described(parameter):
    annotation = inspect.formatannotation(parameter.annotation)
    return griffe.Parameter(parameter.name, annotation=annotation, default=repr(parameter.default))
