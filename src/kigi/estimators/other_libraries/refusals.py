"""Errors that give kigi's name for another library's, or say why it has none."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

from kigi.errors import InputError, InputTypeError, KigiError
from kigi.estimators.other_libraries import names
from kigi.estimators.other_libraries.names import key_of
from kigi.words import LANGUAGES, say

Method = TypeVar("Method", bound=Callable[..., Any])


def refuse_other_names(
    given: Mapping[str, Any], parameters: Collection[str], kind: type[KigiError] = InputError
) -> None:
    """One error for all of the `given` names that another library has and `parameters` lack."""
    is_booster, lines = "learning_rate" in parameters, []
    for name, value in given.items():
        if name not in parameters and (is_booster or key_of(names.WRITTEN, name) in parameters):
            lines.append(_advice(name, value))
    _raise(lines, kind)


def refusing_other_names(method: Method) -> Method:
    """For a method whose keywords the other libraries spell in their own way."""
    own = inspect.signature(method).parameters.keys()

    @wraps(method)
    def call(self: Any, *args: Any, **keywords: Any) -> Any:
        if keywords and not own >= keywords.keys():
            if method.__name__ == "__init__":
                refuse_other_names(keywords, own, InputTypeError)
            else:
                unknown = {name: keywords[name] for name in keywords if name not in own}
                refuse_keywords(unknown, method.__name__)
        return method(self, *args, **keywords)

    return cast(Method, call)


def refuse_keywords(unknown: Mapping[str, Any], method: str) -> None:
    lines = [_advice(name, value, method) for name, value in unknown.items()]
    _raise(lines, InputTypeError)


def refuse_other_values(parameters: Mapping[str, Any]) -> None:
    """A booster's parameters whose names are the same, but not their values."""
    written = {"loss": _loss(parameters.get("loss")), "scoring": _scoring(parameters["scoring"])}
    for name, usual, values in ("max_depth", None, (-1, 0)), ("verbose", 0, (-1,)):
        is_theirs = isinstance(parameters[name], int) and parameters[name] in values
        written[name] = f"{name}={usual}" if is_theirs else None
    given = {name: f"{name}={parameters[name]!r}" for name in written if written[name]}
    lines = [_line("renamed", name=given[name], written=written[name]) for name in given]
    _raise(lines, InputError)


def refuse_other_callback(callback: Any) -> None:
    kind = callback if inspect.isfunction(callback) else type(callback)
    name = kind.__qualname__.replace("_", "").lower()
    if kind.__module__.partition(".")[0] in ("lightgbm", "xgboost"):
        written = next((own for part, own in names.CALLBACKS.items() if part in name), None)
        if written:
            _raise([_line("renamed", name=kind.__qualname__.lstrip("_"), written=written)])


def _advice(name: str, value: Any, method: str = "") -> dict[str, str] | None:
    if reason := key_of(names.EXPLAINED, name):
        return _line(reason, name=name)
    written = key_of(names.WRITTEN, name)
    if name == "num_iteration" and method.startswith("predict"):
        written = "staged_predict(X)"
    elif written == "loss" and isinstance(value, str):
        written = _loss(value) or (f"loss={value!r}" if value in names.LOSSES else written)
    elif written == "scoring":
        first = value[0] if isinstance(value, list | tuple) and value else value
        written = _scoring(first) or written
    if written is None:
        return None
    line = _line("renamed", name=name, written=written)
    if note := key_of(names.NOTES, name):
        line = {lang: say(f"names.note_{note}", lang, line=line[lang]) for lang in LANGUAGES}
    return line


def _loss(objective: Any) -> str | None:
    if isinstance(objective, str) and objective in names.RANKING.split():
        return "GradientBoostingRanker"
    loss = key_of(names.LOSSES, objective)
    return "GradientBoostingClassifier" if loss == "log_loss" else loss and f"loss={loss!r}"


def _scoring(metric: Any) -> str | None:
    if isinstance(metric, str) and metric.partition("@")[0] in ("ndcg", "map"):
        return "GradientBoostingRanker"
    scorer = key_of(names.SCORERS, metric)
    return scorer and f"scoring={scorer!r}"


def _line(key: str, **values: object) -> dict[str, str]:
    return {lang: say(f"names.{key}", lang, **values) for lang in LANGUAGES}


def _raise(lines: list[Any], kind: type[KigiError] = InputError) -> None:
    if lines := list(filter(None, lines)):
        joined = {lang: "\n".join(line[lang] for line in lines) for lang in LANGUAGES}
        raise kind("names.lines", lines=joined)
