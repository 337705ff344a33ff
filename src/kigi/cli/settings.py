"""`--set NAME=VALUE` as an estimator's parameters."""

import ast
from difflib import get_close_matches
from typing import Any

from kigi.errors import InputError
from kigi.estimators.other_libraries.refusals import refuse_other_names

_EXAMPLES = ("max_depth=3", "confidence=0.1", "contamination=0.05", "coverage=0.95")
_WORDS = {"none": None, "null": None, "true": True, "false": False}


def configured(estimator: Any, settings: list[str] | None) -> Any:
    """`estimator` with each setting applied. Its own `fit` checks the values."""
    known = list(estimator.get_params(deep=False))
    for setting in settings or ():
        name, equals, text = _parts(setting)
        if not equals:
            example = next((e for e in _EXAMPLES if e.partition("=")[0] in known), "random_state=1")
            raise InputError("command.not_a_setting", setting=setting, example=example)
        if name not in known:
            refuse_other_names({name: _value_of(text)}, known)
            choices = ", ".join(get_close_matches(name, known, 3) or known)
            raise InputError("command.unknown_setting", name=name, choices=choices)
        estimator.set_params(**{name: _value_of(text)})
    return estimator


def setting_value(settings: list[str], name: str, default: Any) -> Any:
    """What the last of the settings to name a parameter gives it."""
    texts = [text for own, _, text in map(_parts, settings) if own == name]
    return _value_of(texts[-1]) if texts else default


def _parts(setting: str) -> tuple[str, str, str]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    return name.replace("-", "_"), equals, text


def _value_of(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
