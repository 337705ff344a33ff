"""How wide text will be in a font that only the viewer has, and how to fit it into a width."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import accumulate, takewhile

JAPANESE_FONTS = "'Hiragino Sans', 'Yu Gothic', Meiryo, 'Noto Sans CJK JP', 'Noto Sans JP'"
FONTS = f"Helvetica, Arial, 'Liberation Sans', {JAPANESE_FONTS}, sans-serif"

# In ems, a little above Arial's, so that a wider stand-in still fits within a box's padding.
_WIDTHS = {
    character: width
    for characters, width in [
        ("ijl'|", 0.27),
        (" !,./:;I[\\]ft", 0.33),
        ('()-r`{}"*', 0.40),
        ("Jcksvxyz", 0.55),
        ("0123456789$#?_Labdeghnopqu", 0.61),
        ("FTZ", 0.66),
        ("+<=>~^≤±−", 0.76),
        ("&ABEKPSVXY", 0.70),
        ("CDHNRUw", 0.76),
        ("GOQ", 0.81),
        ("Mm%", 0.92),
        ("W@", 1.02),
    ]
    for character in characters
}
_BOLD = 1.1
# A line may break after a space or an underscore, and between Japanese characters, except before
# closing punctuation and small kana or after an opening bracket. A sign stays with its number.
_WIDE = r"\u2e80-\u9fff\uf900-\ufaff\uff00-\uff60"
_NO_START = r"、。，．・：；？！ー々）」』】ァィゥェォッャュョぁぃぅぇぉっゃゅょ,.)}\s"
_BREAKS = re.compile(rf"(?<=[ _])(?<![≤>=] )(?! )|(?<=[{_WIDE}])(?<![（「『【])(?=[^{_NO_START}])")
_JAPANESE_WORD = 6  # Up to this many ems between spaces stay together.


@cache
def _ems(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0.0
    if ord(character) > 0xFFFF or unicodedata.category(character) == "So":
        return 1.3  # Emoji are wider than kanji.
    if unicodedata.east_asian_width(character) == "H":
        return 0.55
    if ord(character) < 0x530 and character.islower():  # Latin, Greek and Cyrillic.
        return 0.72
    return 1.0


@cache
def _bold_ems(character: str) -> float:
    return 1 if _ems(character) == 1 else _ems(character) * _BOLD


@lru_cache(maxsize=256)  # Setting a box asks about each of its texts several times.
def width_of(text: str, size: float, bold: bool = False) -> float:
    """In pixels, erring on the wide side."""
    return size * sum(map(_bold_ems if bold else _ems, text))


def shortened(text: str, width: float, size: float, bold: bool = False) -> str:
    """One line. The middle gives way, because long names often differ only at their ends."""
    if _fits(text, width, size, bold):
        return text
    head = _fitting(text, (width - size) * 0.6, size, bold)
    tail = _fitting(text[::-1], (width - size) * 0.4, size, bold)[::-1]
    return f"{head.rstrip()}…{tail.lstrip()}"


def wrapped(text: str, width: float, size: float, bold: bool = False, lines: int = 99) -> list[str]:
    """At most `lines` lines, of which the last is shortened if need be."""
    if _fits(text, width, size, bold):
        return [text]
    done: list[str] = []
    while len(done) < lines - 1 and (head := _fitting(text, width, size, bold)) != text:
        end = _last_break(text, len(head))
        done.append(text[:end].rstrip())
        text = text[end:].lstrip()
    return [*done, shortened(text, width, size, bold)] if text or not done else done


def _last_break(text: str, limit: int) -> int:
    """The last place to break within `limit`, or a space a little before it."""
    fallback = 0
    for end in range(min(limit + 2, len(text)), 0, -1):
        if fallback and limit - end >= _JAPANESE_WORD:
            break
        if _BREAKS.match(text, end, limit + 2) and 0 < len(text[:end].rstrip()) <= limit:
            if text[end - 1] == " ":
                return end
            fallback = fallback or end
    return fallback or max(1, limit)


def _fits(text: str, width: float, size: float, bold: bool) -> bool:
    return len(text) <= width and width_of(text, size, bold) <= width


def _fitting(text: str, width: float, size: float, bold: bool) -> str:
    ends, room = accumulate(map(_bold_ems if bold else _ems, text)), (width + 1e-6) / size
    return text[: len(list(takewhile(float(room).__ge__, ends)))]
