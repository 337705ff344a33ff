"""Finding tokens in text. A token is any substring, matched after ASCII lower-casing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.text.trie import Trie, find_tokens, new_trie

_MATCHES_PER_CALL = 1 << 20


def lowered(text: str) -> bytes:
    """In UTF-8 a run of bytes matches only where the characters do."""
    return text.encode("utf-8", "surrogatepass").lower()


class Matches(NamedTuple):
    """Text `i` holds the tokens `tokens[starts[i] : starts[i + 1]]`, each listed once."""

    starts: Array
    tokens: Array


@dataclass(frozen=True, eq=False)
class Vocabulary:
    tokens: tuple[str, ...]  # Distinct, in lower case, and none empty.

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.tokens,)

    @cached_property
    def _trie(self) -> Trie:
        return new_trie(*_joined(list(map(lowered, self.tokens))))

    def matches(self, texts: Sequence[bytes]) -> Matches:
        content, ends = _joined(texts)
        counts, last_seen = np.empty(len(texts), np.int64), np.full(len(self.tokens), -1, np.int32)
        room = np.empty(len(self.tokens) + min(_MATCHES_PER_CALL, 8 * len(content)), np.int32)
        done, found = 0, [room[:0]]
        while done < len(texts):
            done, filled = find_tokens(*self._trie, content, ends, done, last_seen, counts, room)
            found.append(room[:filled].copy())
        return Matches(np.append(0, counts.cumsum()), np.concatenate(found))


def _joined(texts: Sequence[bytes]) -> tuple[Array, Array]:
    ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
    return frozen(np.frombuffer(b"".join(texts), np.uint8)), ends


@dataclass(frozen=True, eq=False)
class Texts:
    """A column of text: row `i` holds `distinct[codes[i]]`, where "" is a blank."""

    distinct: Sequence[str]
    codes: Array
    _matches: dict[Vocabulary, Matches] = field(default_factory=dict)

    @cached_property
    def lengths(self) -> Array:
        return np.fromiter(map(len, self.distinct), np.int64, len(self.distinct))

    @cached_property
    def _lowered(self) -> list[bytes]:
        return list(map(lowered, self.distinct))

    @cached_property
    def in_lower_case(self) -> list[str]:
        return [text.decode("utf-8", "surrogatepass") for text in self._lowered]

    def matches(self, vocabulary: Vocabulary) -> Matches:
        """Of the distinct texts. The scores of several classes share them."""
        if vocabulary not in self._matches:
            self._matches[vocabulary] = vocabulary.matches(self._lowered)
        return self._matches[vocabulary]

    def take(self, rows: Array | slice) -> "Texts":
        used, codes = np.unique(self.codes[rows] % len(self.distinct), return_inverse=True)
        return Texts([self.distinct[code] for code in used], codes)

    def by_row(self, values: Array) -> Array:
        """From a value for each distinct text, a float for each row."""
        return np.where(self.lengths > 0, values, np.nan)[self.codes]
