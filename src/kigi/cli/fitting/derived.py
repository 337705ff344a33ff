"""`--derive`, and what `kigi fit` says that it derived."""

import re
from typing import TYPE_CHECKING

from kigi.cli.output import language, tell
from kigi.cli.settings import setting_value
from kigi.errors import InputError

if TYPE_CHECKING:
    from kigi.model.model import Model

_FAMILIES = ("calendar", "words", "labels", "pairs")
_MOST_LINES, _MOST_TOKENS = 8, 4


def derive_setting(flags: list[str] | None) -> list[str]:
    """The flags as a `--set`, or nothing if there are none."""
    if not flags:
        return []
    names = re.findall(r"[^\s,、，]+", ",".join(flags).lower())
    if names in (["auto"], ["none"], ["false"]):
        return [f"derive={'auto' if names == ['auto'] else False}"]
    if not names or not set(names) <= set(_FAMILIES):
        raise InputError("fit.not_derivable", value=",".join(flags), choices=", ".join(_FAMILIES))
    return [f"derive={names}"]


def reads_words(settings: list[str]) -> bool:
    families = setting_value(settings, "derive", "auto")
    return families == "auto" or (isinstance(families, list | tuple) and "words" in families)


def derived_text(model: "Model") -> str:
    """A line for each column's features that the model reads, by falling gain; or ""."""
    if not model.schema.features:
        return ""
    from kigi.explain.text.formatting import plain
    from kigi.features import Contains

    schema, uses, gains, lang = model.schema, model.uses(), model.gains(), language()
    derived = enumerate(schema.features, len(schema.inputs))
    by_sources: dict[tuple[int, ...], list] = {}
    for index, feature in sorted(derived, key=lambda own: -gains[own[0]]):
        if uses[index]:  # Those of two columns share a line.
            line = feature.sources if len(feature.sources) == 1 else ()
            by_sources.setdefault(line, []).append(feature)
    lines = []
    for sources, features in list(by_sources.items())[:_MOST_LINES]:
        tokens = [own.token for own in features if isinstance(own, Contains)]
        names = [own.name(schema.names, lang) for own in features if not isinstance(own, Contains)]
        names = _cut(names, _MOST_TOKENS)
        if tokens:
            quoted = [tell("fit.token", token=token) for token in tokens[:_MOST_TOKENS]]
            listed = tell("features.between_tokens").join(quoted)
            key = "fit.some_tokens" if len(tokens) > _MOST_TOKENS else "fit.tokens"
            column = schema.names[sources[0]]
            names.insert(0, tell(key, column=column, tokens=listed, count=len(tokens)))
        lines.append(plain(tell("fit.between_features").join(names)))
    lines += ["…"] * (len(by_sources) > _MOST_LINES)
    return "\n  ".join([tell("fit.derived"), *lines]) if lines else ""


def _cut(names: list[str], most: int) -> list[str]:
    if len(names) <= most + 1:
        return names
    return [*names[:most], tell("fit.more_features", count=len(names) - most)]
