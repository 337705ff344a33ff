"""Column names as people retype them."""

import re
import unicodedata
from collections.abc import Sequence

from kigi.table.names import missing_column
from kigi.table.text.cleaning import FORMULA_SIGN


def tidy_name(cell: str) -> str:
    name = re.sub(r"\s*[\r\n]\s*", " ", cell.replace("\ufeff", "").replace("\0", "").strip())
    return unicodedata.normalize("NFC", re.sub(f"^'(?={FORMULA_SIGN})", "", name))


def folded(name: str) -> str:
    """The same for names that differ only in case, width, spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", tidy_name(name)).casefold())


def positions_of(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each wanted column is: under that very name, or under the only one like it."""
    exact = {name: index for index, name in enumerate(names)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    spare = sorted(exact.keys() - set(wanted), key=exact.__getitem__)
    alike: dict[str, list[int]] = {}
    for name in spare:
        alike.setdefault(folded(name), []).append(exact[name])
    positions = []
    for name in wanted:
        found = [exact[name]] if name in exact else alike.pop(folded(name), [])
        if len(found) != 1:
            raise missing_column(name, spare or names)
        positions.append(found[0])
    return positions
