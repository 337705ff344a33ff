"""`--interactions` as the parameter `interaction_cst`."""

import re
from typing import Annotated

from typer import Option

from kigi.errors import InputError

Interactions = Annotated[
    list[str] | None, Option(metavar="none|N|pairwise|A,B", help="additive.interactions_help")
]

_WORDS = {"none": "no_interactions", "no_interactions": "no_interactions", "pairwise": "pairwise"}


def interactions_setting(given: list[str] | None, model: str) -> list[str]:
    if not given:
        return []
    if model != "boost":
        raise InputError("additive.not_boosted")
    if len(given) == 1 and (given[0].isdecimal() or given[0] in _WORDS):
        return [f"interaction_cst={_WORDS.get(given[0]) or int(given[0])!r}"]
    sets = [_WORDS.get(own) or [name.strip() for name in re.split("[,，、]", own)] for own in given]
    return [f"interaction_cst={sets!r}"]
