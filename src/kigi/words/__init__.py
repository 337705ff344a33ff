"""The catalogue of everything kigi says. Each TOML file is a topic, with both languages a key."""

import tomllib
from functools import cache
from importlib.resources import files

LANGUAGES = ("en", "ja")


@cache
def topic(name: str) -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text("utf-8"))


def check_language(lang: str) -> None:
    """Long work calls this first, so that a wrong language is refused before it and not after."""
    if lang not in LANGUAGES:
        raise ValueError(f"lang must be one of {LANGUAGES}, not {lang!r}.")


def say(key: str, lang: str = "en", /, **values: object) -> str:
    """Fill in the entry `topic.name`. Where `count` is 1, an entry's `en_one` form is used."""
    usual, singular = _forms(key, lang)
    return (singular if values.get("count") == 1 else usual).format_map(values)


@cache
def _forms(key: str, lang: str) -> tuple[str, str]:
    check_language(lang)
    topic_name, name = key.split(".")
    entry = topic(topic_name)[name]
    return entry[lang], entry.get(f"{lang}_one") or entry[lang]
