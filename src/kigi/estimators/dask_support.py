"""Where an estimator meets a Dask collection. Dask itself is imported only once one has come."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import wraps
from numbers import Real
from typing import Any, TypeVar, cast

from kigi.errors import InputError
from kigi.estimators.other_libraries.refusals import refuse_keywords
from kigi.learn.progress import progress_bar
from kigi.table.inputs import is_dask
from kigi.words import say

_EVAL_SET = ("X", "y", "sample_weight", "offset")
Method = TypeVar("Method", bound=Callable[..., Any])


def by_partition(method: Method) -> Method:
    """Let a method that answers row by row take a Dask collection, and answer with one."""
    own = inspect.signature(method).parameters.keys()

    @wraps(method)
    def call(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs and not own >= kwargs.keys():
            refuse_keywords({name: kwargs[name] for name in kwargs if name not in own}, "predict")
        if not is_dask(X):
            return method(self, X, *args, **kwargs)
        named = inspect.signature(method).bind(self, X, *args, **kwargs).arguments
        if not isinstance(named.get("offset"), Real | None):
            raise InputError("losses.offset_on_cluster")
        from kigi.cluster.predict import lazily

        return lazily(self, method.__name__, X, args, kwargs)

    return cast(Method, call)


def fit_on_cluster(estimator: Any, inputs: dict[str, Any], eval_set: Sequence[tuple] = ()) -> None:
    """Have the workers run `estimator.fit(**inputs)` between them, and take on what they learn."""
    if estimator._on_cluster is None:
        raise InputError("cluster.cannot_fit", owner=type(estimator).__name__)
    estimator._check_parameters()
    from sklearn.base import clone

    from kigi.cluster.fit import fitted_state
    from kigi.estimators.parameters import seed_of

    tables = [inputs, *(dict(zip(_EVAL_SET, own, strict=False)) for own in eval_set)]
    # Every worker, on every attempt, must draw the same numbers.
    seeded = clone(estimator).set_params(random_state=seed_of(estimator.random_state), verbose=0)
    with progress_bar(say("cluster.fitting")) if estimator.verbose else nullcontext():
        state = fitted_state(seeded, tables, estimator._on_cluster == "trees")
    parameters = estimator.get_params(deep=False)
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
    vars(estimator).update({name: state[name] for name in state.keys() - parameters.keys()})
