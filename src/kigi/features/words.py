"""Which columns hold free text, and which of its pieces may become tokens."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from kigi.arrays import Array
from kigi.features.tokens import lowered

LEAST_ROWS = 5  # A token is training text, so it must be nobody's own.

# The patterns are slow to compile, so that is left until a table has text.
_KANJI, _HIRAGANA, _KATAKANA = "々\u3400-\u9fff", "ぁ-ゟ", "ァ-ヺー-ヿｦ-ﾟ"
# Scripts without spaces between words. Thai, Lao, Myanmar and Khmer follow Japanese and Chinese.
_UNSPACED = f"{_KANJI}{_HIRAGANA}{_KATAKANA}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_LETTER = f"(?:[^\\W\\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])"  # With combining marks.
_WORD = f"[{_KANJI}]{{1,4}}|[{_HIRAGANA}]+|[{_KATAKANA}]+|[{_UNSPACED}]{{1,6}}|{_LETTER}{{2,}}"
_SPACED_PIECE = f"( ?)({_LETTER}+|\\d+|[^\\s{_UNSPACED}\\w])"
_UNSPACED_RUN = f"[{_UNSPACED}]+"
_DASH = "\\-‐‑–—−－ー"
_CONTACT = (
    r"(?<![\w.+-])[\w.+-]{1,64}[@＠][\w-]+[.．][\w.-]+|(?:https?://|www\.)[!-~]+"
    # Phone numbers, postcodes, card numbers: five digits or more, however they are grouped.
    rf"|\d(?:[{_DASH}\s.()（）/]{{0,2}}\d){{4,}}"
    # A street address, which in Japanese is all that follows the city or ward.
    rf"|(?<=[市区町村郡])[^\s\d市区郡、。]{{0,10}}[\d一二三四五六七八九十]+(?:丁目|番|[{_DASH}]\d)"
    rf"[\d{_DASH}番地号の]*"
    r"|\b\d+[a-z]?,? (?:[\w.]+ ){1,3}"
    r"(?:street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl)\b"
)
_LONGEST_TOKEN, _MOST_TOKENS = 30, 30_000
_TEXTS_SAMPLED, _FEWEST_TEXTS = 200, 10
_PHRASE, _MORE_THAN_A_NAME, _MORE_THAN_A_TITLE = 1.5, 3, 5  # Words in the average text.
_OFTEN = 0.02


def holds_phrases(texts: Sequence[str]) -> bool:
    """Whether these distinct texts are made of words that they might share."""
    return len(texts) >= _FEWEST_TEXTS and _mean_words(texts) >= _PHRASE


def is_free_text(texts: Sequence[str], counts: Array) -> bool:
    """Whether new rows will bring new phrases, so that these are of no use as categories."""
    if not holds_phrases(texts):
        return False
    return _chance_of_new(counts) > (0 if _mean_words(texts) >= _MORE_THAN_A_TITLE else 0.5)


def has_tokens(texts: Sequence[str], counts: Array) -> bool:
    """Free text does, and so do categories whose words may tell more than their names."""
    return are_sentences(texts) or _chance_of_new(counts) > _OFTEN


def _chance_of_new(counts: Array) -> float:
    """Good and Turing's estimate: the share of the rows whose text occurs once."""
    return np.count_nonzero(counts == 1) / max(1, int(counts.sum()))


def are_sentences(texts: Sequence[str]) -> bool:
    """Longer than names, and unlike codes and e-mail addresses in having spaces or needing none."""
    sample = texts[:: 1 + len(texts) // _TEXTS_SAMPLED]
    is_prose = [bool(re.search(rf"\S\s+\S|[{_UNSPACED}]", text[:1000])) for text in sample]
    return 2 * sum(is_prose) > len(sample) and _mean_words(sample) >= _MORE_THAN_A_NAME


def _mean_words(texts: Sequence[str]) -> float:
    sample = texts[:: 1 + len(texts) // _TEXTS_SAMPLED]
    return sum(len(re.findall(_WORD, text[:1000])) for text in sample) / len(sample)


def common_pieces(texts: Sequence[str], counts: Array) -> dict[str, int]:
    """The pieces that are in many rows, and in how many. `counts` has each text's rows."""
    rows: Counter[str] = Counter()
    for text, count in zip(texts, counts.tolist(), strict=True):
        parts = re.split(_CONTACT, lowered(text).decode("utf-8", "replace"))
        pieces = {piece for part in parts for piece in _pieces(part)}
        rows.update(pieces if count == 1 else dict.fromkeys(pieces, count))
    common = [
        (-count, piece)
        for piece, count in rows.items()
        if count >= LEAST_ROWS and len(piece) <= _LONGEST_TOKEN and piece.isprintable()
    ]
    return {piece: -count for count, piece in sorted(common)[:_MOST_TOKENS]}


def _pieces(text: str) -> Iterator[str]:
    """Words and marks, alone and in twos. Where no spaces part words, runs of up to three."""
    spaced = re.findall(_SPACED_PIECE, text)
    for space, word in spaced:
        yield word
        yield space + word  # Which, unlike the bare word, is not the end of a longer one.
    for (_, first), (space, second) in pairwise(spaced):
        if (both := first + space + second) in text:
            yield both
    for run in re.findall(_UNSPACED_RUN, text):
        yield from re.findall(_WORD, run)
        for size in (1, 2, 3):
            yield from (run[start : start + size] for start in range(len(run) - size + 1))


def is_content_word(token: str) -> bool:
    """Such as "refund", 返品 or サイズ. Hiragana mostly spell the endings between words."""
    word = f"[{_KANJI}]{{2,4}}|[{_KATAKANA}]{{2,}}|{_LETTER}{{2,}}"
    return bool(re.fullmatch(word, token.strip()))


def readability(token: str) -> tuple[bool, bool, bool, bool, int]:
    """Of tokens that tell as much, people would rather read the one for which this is highest."""
    is_stem = bool(re.fullmatch(f"[{_KANJI}]+[{_HIRAGANA}]+", token))
    is_word = bool(re.fullmatch(_WORD, token)) and len(token) > 1
    is_bare = token == token.strip()
    size = len(token) if is_word else -len(token)
    return is_bare and is_content_word(token), is_stem, is_word, is_bare, size


def is_fragment(token: str) -> bool:
    """A scrap of kana, or a lone letter, in which nobody could read a meaning."""
    return bool(re.fullmatch(f"[{_KATAKANA}]{{1,2}}|[{_HIRAGANA}a-z]", token.strip()))
