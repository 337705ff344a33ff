"""Which pieces of a column's text become tokens. Tokens are training text, and are saved."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np

from kigi.arrays import Array
from kigi.features.tokens import Vocabulary, lowered
from kigi.features.words import LETTER, UNSPACED, WORD, is_fragment

LEAST_ROWS = 5  # So that a token is nobody's own.
_LONGEST_TOKEN, _MOST_TOKENS = 30, 30_000
_LONGEST_N_GRAM, _BITS_PER_CHARACTER = 3, 21
_AS_A_WORD = 0.25  # "art" is no word, where it is nearly always found in "party".
_PIECE = f"(?s) ?{LETTER}+| ?\\d+| ?[^\\s{UNSPACED}]|[{UNSPACED}]+|."
_DASH, _NUMERAL = "\\-‐‑–—−－ー", "\\d一二三四五六七八九十"
_CONTACT = (
    rf"(?:(?=[a-z_.+\-{_NUMERAL}])|(?<=[市区町村郡]))(?:"  # Passes quickly over other characters.
    r"(?<![a-z\d_.+-])[a-z\d_.+-]{1,64}[@＠][a-z\d-]+\.[a-z\d.-]+|(?:https?://|www\.)[!-~]+"
    # Phone numbers, postcodes, card numbers: five digits or more, however they are grouped.
    rf"|\d(?:[{_DASH}\s.()（）/]{{0,2}}\d){{4,}}"
    # A street address, which in Japanese is all that follows the city or ward.
    rf"|(?:(?<=[市区町村郡])[^\s\d市区郡、。]{{0,10}})?[{_NUMERAL}]{{1,4}}(?:丁目|番地|[{_DASH}]\d)"
    rf"[{_NUMERAL}{_DASH}番地号]*"
    r"|\b\d+[a-z]?,? (?:[\w.]+ ){1,3}"
    r"(?:street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl)\b)"
)


def vocabulary_of(texts: Sequence[str]) -> tuple[Vocabulary, Array]:
    """From some rows' texts: the tokens, and a mask of those that read as words."""
    whole = b"\0".join(lowered(text).replace(b"\0", b"\1") for text in texts)
    whole_text = re.sub(_CONTACT, "\1", whole.decode("utf-8", "replace"))
    n_grams, words = _n_grams(whole_text), _words(whole_text)
    common = [
        (-count, piece)
        for piece, count in (n_grams | words).items()
        if count >= LEAST_ROWS and len(piece) <= _LONGEST_TOKEN and _can_be_shown(piece)
    ]
    pieces = [piece for _, piece in sorted(common)[:_MOST_TOKENS]]
    matches = Vocabulary(tuple(pieces)).matches(whole_text.encode().split(b"\0"))
    rows = np.bincount(matches.tokens, minlength=len(pieces))
    is_unspaced = re.compile(f"[{UNSPACED}]+").fullmatch
    is_word = [
        not is_fragment(piece) and bool(words[piece] >= _AS_A_WORD * count or is_unspaced(piece))
        for piece, count in zip(pieces, rows.tolist(), strict=True)
    ]
    is_kept = rows >= LEAST_ROWS
    return Vocabulary(tuple(compress(pieces, is_kept))), np.array(is_word, bool)[is_kept]


def _can_be_shown(piece: str) -> bool:
    return piece.isprintable() and "\ufffd" not in piece and not piece.isspace()


def _words(text: str) -> Counter[str]:
    """Words and marks, alone and in twos, with the space before them and without."""
    pieces = re.findall(_PIECE, text)
    words = Counter(pieces)
    for piece, count in list(words.items()):
        if piece.startswith(" "):
            words[piece[1:]] += count
        elif re.match(f"[{UNSPACED}]", piece):  # A change of script is where a word may end.
            words.update(dict.fromkeys(set(re.findall(WORD, piece)) - {piece}, count))
    words.update((first + second).lstrip(" ") for first, second in pairwise(pieces))
    del words[""]
    return words


def _n_grams(text: str) -> Counter[str]:
    """Every common run of a few characters, which needs no spaces and forgives misspelling."""
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    found, keys, mask = Counter[str](), points.astype(np.int64), (1 << _BITS_PER_CHARACTER) - 1
    for size in range(1, _LONGEST_N_GRAM + 1):
        if size > 1:
            keys = keys[:-1] << _BITS_PER_CHARACTER | points[size - 1 :]
        distinct, counts = np.unique(keys, return_counts=True)
        shifts = _BITS_PER_CHARACTER * np.arange(size)[::-1]
        letters = (distinct[counts >= LEAST_ROWS, np.newaxis] >> shifts & mask).tolist()
        for own, count in zip(letters, counts[counts >= LEAST_ROWS].tolist(), strict=True):
            found["".join(map(chr, own))] = count
    return found
