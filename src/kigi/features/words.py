"""Which columns hold free text, and which tokens read as words."""

import re
from collections.abc import Sequence

import numpy as np

from kigi.arrays import Array

# The patterns are slow to compile, so that is left until a table has text.
_KANJI, _HIRAGANA, _KATAKANA = "々\u3400-\u9fff", "ぁ-ゟ", "ァ-ヺー-ヿｦ-ﾟ"
# Scripts without spaces between words. Thai, Lao, Myanmar and Khmer follow Japanese and Chinese.
UNSPACED = f"{_KANJI}{_HIRAGANA}{_KATAKANA}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
LETTER = f"(?:[^\\W\\d_{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])"  # With combining marks.
WORD = f"[{_KANJI}]{{1,4}}|[{_HIRAGANA}]+|[{_KATAKANA}]+|[{UNSPACED}]{{1,6}}|{LETTER}{{2,}}"
_TEXTS_SAMPLED, _FEWEST_TEXTS = 200, 10
_PHRASE, _MORE_THAN_A_NAME, _MORE_THAN_A_TITLE = 1.5, 3, 5  # Words in the average text.
_MOST_CHOICES = 30  # In a questionnaire, whose answers may well be sentences.
_OFTEN = 0.02


def holds_phrases(texts: Sequence[str]) -> bool:
    """Whether these distinct texts are made of words that they might share."""
    return len(texts) >= _FEWEST_TEXTS and _mean_words(texts) >= _PHRASE


def is_free_text(texts: Sequence[str], counts: Array) -> bool:
    """Whether new rows will bring new phrases, so that these are of no use as categories."""
    if not holds_phrases(texts):
        return False
    are_remarks = len(texts) > _MOST_CHOICES and _mean_words(texts) >= _MORE_THAN_A_TITLE
    return _chance_of_new(counts) > (0 if are_remarks else 0.5)


def has_tokens(texts: Sequence[str], counts: Array) -> bool:
    """Free text does, and so do categories whose words may tell more than their names."""
    least = _MORE_THAN_A_NAME if len(texts) > _MOST_CHOICES else _MORE_THAN_A_TITLE
    return _mean_words(texts) >= least or _chance_of_new(counts) > _OFTEN


def _chance_of_new(counts: Array) -> float:
    """Good and Turing's estimate: the share of the rows whose text occurs once."""
    return np.count_nonzero(counts == 1) / max(1, int(counts.sum()))


def are_sentences(texts: Sequence[str]) -> bool:
    """Longer than names, and unlike codes and e-mail addresses in having spaces or needing none."""
    sample = texts[:: 1 + len(texts) // _TEXTS_SAMPLED]
    is_prose = [bool(re.search(rf"\S\s+\S|[{UNSPACED}]", text[:1000])) for text in sample]
    return 2 * sum(is_prose) > len(sample) and _mean_words(sample) >= _MORE_THAN_A_NAME


def _mean_words(texts: Sequence[str]) -> float:
    sample = texts[:: 1 + len(texts) // _TEXTS_SAMPLED]
    starts = [text[:1000] for text in sample]
    return sum(max(len(re.findall(WORD, own)), len(own.split())) for own in starts) / len(sample)


def is_content_word(token: str) -> bool:
    """Such as "refund", 返品 or サイズ. Hiragana mostly spell the endings between words."""
    word = f"[{_KANJI}]{{2,4}}|[{_KATAKANA}]{{2,}}|{LETTER}{{2,}}"
    return bool(re.fullmatch(word, token.strip()))


def readability(token: str) -> tuple[bool, bool, bool, bool, int]:
    """Of tokens that tell as much, people would rather read the one for which this is highest."""
    is_stem = bool(re.fullmatch(f"[{_KANJI}]+[{_HIRAGANA}]+", token))
    is_word = bool(re.fullmatch(WORD, token)) and len(token) > 1
    is_bare = token == token.strip()
    size = len(token) if is_word else -len(token)
    return is_bare and is_content_word(token), is_stem, is_word, is_bare, size


def is_fragment(token: str) -> bool:
    """A scrap of kana, or a lone letter, in which nobody could read a meaning."""
    return bool(re.fullmatch(f"[{_KATAKANA}]{{1,2}}|[{_HIRAGANA}a-z]", token.strip()))
