"""One output of a regression that has several: finding it, and the model of it alone."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from kigi.errors import InputError
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.tree import Tree


def output_position(model: Model, output: Any) -> int:
    """`output` is one of `output_names`, or a quantile's level."""
    for known in (model.output_names, tuple(map(str, model.quantiles))):
        if str(output) in known:
            return known.index(str(output))
    outputs = ", ".join(model.output_names[:20])
    raise InputError("targets.no_such_output", output=output, outputs=outputs)


def leading_output(model: Model) -> int:
    """What is shown where there is room for one: the first target, or the middle quantile."""
    return int(np.abs(np.subtract(model.quantiles or 0, 0.5)).argmin())


def crossing_levels(model: Model) -> list[float]:
    """Of a converted model whose targets are really quantiles, which its library never sorts."""
    found = [re.fullmatch(r"y_q(0\.\d+)", name) for name in model.targets]
    levels = [float(own[1]) for own in found if own]
    return levels if model.objective and len(levels) == len(found) else []


def with_sorted_quantiles(model: Model) -> Model:
    """Such a model as one of quantiles, so that it is judged against one target, or continued."""
    levels = crossing_levels(model)
    is_ascending = levels and levels == sorted(levels)
    return replace(model, targets=(), quantiles=tuple(levels)) if is_ascending else model


def by_target(model: Model) -> list[Model]:
    """A model for each target, so that whatever serves one target serves several."""
    return [of_target(model, k) for k in range(len(model.targets) or 1)]


def of_target(model: Model, position: int) -> Model:
    """It predicts that target, to the bit. A model of one target is its own."""
    if not model.targets:
        return model
    own, linear = slice(position, position + 1), model.linear
    trees = [
        _with_one_value(tree, position - tree.output)
        for tree in model.trees
        if 0 <= position - tree.output < tree.value.shape[1]
    ]
    if linear is not None:
        linear = replace(linear, coefficients=linear.coefficients[:, own].copy())
    # An error that is averaged over all the targets says nothing of one.
    is_pooled = model.criterion == "squared_error" and model.trees.variance is None
    return replace(
        model, base=model.base[own], trees=Forest.of(trees), linear=linear, curve=None,
        criterion="none" if is_pooled else model.criterion, fingerprint=None,
        target=model.targets[position], targets=(),
        additive=model.additive and model.additive.of_outputs(own),
    )  # fmt: skip


def _with_one_value(tree: Tree, column: int) -> Tree:
    return replace(
        tree, value=tree.value[:, [column]], output=0, variance=None,
        observed=None if tree.observed is None else tree.observed[:, [column]],
        impurity=tree.impurity if tree.variance is None else tree.variance[:, column],
    )  # fmt: skip
