"""How each target spells values and conditions. All of the user's text passes through here."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kigi.export.program import InputColumn, Predicate

# What could end a string, a comment or a <script> element, or start a C trigraph; and whatever
# is outside printable ASCII, which stays as it is only if it can be seen.
_DELICATE = re.compile(r'["\\]|(?<=[*<])/|(?<=/)\*|(?<=<)!|(?<=\?)\?|[^ -~]')
_MARKS = re.compile(r'["\\/*!?]')  # Far quicker to look for.


@dataclass(frozen=True)
class Syntax:
    """Conditions are templates of `x`, the value, and `y`, what it is compared with.

    `tests` are false of a blank. A key that starts with "text " takes precedence for text.
    """

    text: Callable[[str], str]
    number: Callable[[float], str]
    truth: tuple[str, str]
    either: str
    tests: dict[str, str]
    # In a language with no sets: the comparison with one member, and what joins those.
    members: dict[str, tuple[str, str]] | None = None
    big_integer: Callable[[int], str] = str
    nothing: str = "null"

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bool):
            return self.truth[value]
        if isinstance(value, int):
            return str(value) if abs(value) < 2**53 else self.big_integer(value)
        return self.number(value)

    def nested(self, value: Any) -> str:
        """Lists and dicts too, which Python and JavaScript write alike."""
        if isinstance(value, dict):
            return (
                "{" + ", ".join(f"{self.text(k)}: {self.nested(v)}" for k, v in value.items()) + "}"
            )
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.nested, value))}]"
        return self.nothing if value is None else self.literal(value)

    def condition(self, condition: Predicate, x: str) -> str:
        is_blank = self._form(self.tests, "blank", condition.input).format(x=x)
        if condition.test == "none":
            return is_blank if condition.blank else self.truth[False]
        if condition.test == "any" and condition.blank:
            return self.truth[True]
        form = self._form(self.tests, condition.test, condition.input)
        passes = form.format(x=x, y=self._operand(condition, x))
        return self.either.format(is_blank, passes) if condition.blank else passes

    def _operand(self, condition: Predicate, x: str) -> str:
        if condition.test == "any":
            return ""
        if not isinstance(condition.operand, list):
            return self.number(condition.operand)
        labels = map(self.literal, condition.operand)
        if self.members is None:
            return ", ".join(labels)
        form, joint = self._form(self.members, condition.test, condition.input)
        return joint.join(form.format(x=x, y=label) for label in labels)

    @staticmethod
    def _form(forms: dict[str, Any], test: str, item: InputColumn) -> Any:
        return forms.get(f"text {test}" if item.is_text else test, forms[test])


def _quoting(escape: Callable[[str], str], only_ascii: bool = False) -> Callable[[str], str]:
    def is_legible(text: str) -> bool:
        return text.isprintable() and (text.isascii() or not only_ascii)

    def replace(match: re.Match[str]) -> str:
        character = match[0]
        if character in '"\\':
            return "\\" + character
        return character if character > "~" and is_legible(character) else escape(character)

    def quoted(text: str) -> str:
        is_plain = is_legible(text) and not _MARKS.search(text)
        return f'"{text if is_plain else _DELICATE.sub(replace, text)}"'

    return quoted


def _numbers(infinity: str, bare_integers: bool = False) -> Callable[[float], str]:
    def spell(value: float) -> str:
        if math.isinf(value):
            return infinity if value > 0 else f"-{infinity}"
        return repr(value).removesuffix(".0" if bare_integers else "")

    return spell


PYTHON = Syntax(
    text=_quoting(lambda c: f"\\u{ord(c):04x}" if c <= "\uffff" else f"\\U{ord(c):08x}"),
    number=_numbers("math.inf"),
    truth=("False", "True"),
    nothing="None",
    either="{} or {}",
    tests={
        "blank": "{x} is BLANK",
        "any": "{x} is not BLANK",
        "<=": "{x} <= {y}",
        ">": "{x} > {y}",
        "in": "{x} in {{{y}}}",
        "not in": "{x} not in {{{y}, BLANK}}",
    },
)
JAVASCRIPT = Syntax(
    text=_quoting(lambda c: f"\\u{{{ord(c):x}}}"),
    number=_numbers("Infinity", bare_integers=True),
    truth=("false", "true"),
    either="{} || {}",
    tests={
        "blank": "isBlank({x})",
        "any": "!isBlank({x})",
        "<=": "{x} <= {y}",
        ">": "{x} > {y}",
        "in": "[{y}].includes({x})",
        "not in": "![{y}, BLANK].includes({x})",
    },
    big_integer="{}n".format,
)
C = Syntax(
    # A compiler reads source in its machine's encoding, such as cp932, so only bytes are safe.
    text=_quoting(lambda c: "".join(f"\\{byte:03o}" for byte in c.encode()), only_ascii=True),
    number=_numbers("HUGE_VAL"),
    truth=("0", "1"),
    either="{} || ({})",
    tests={
        "blank": "isnan({x})",
        "text blank": "!*{x}",
        "any": "!isnan({x})",
        "text any": "*{x}",
        "<=": "{x} <= {y}",
        ">": "{x} > {y}",
        "in": "{y}",
        "not in": "!isnan({x}) && {y}",
        "text not in": "*{x} && {y}",
    },
    members={
        "in": ("{x} == {y}", " || "),
        "not in": ("{x} != {y}", " && "),
        "text in": ("strcmp({x}, {y}) == 0", " || "),
        "text not in": ("strcmp({x}, {y}) != 0", " && "),
    },
    big_integer=lambda n: f"{n}U" if n >= 2**63 else str(n) if n > 0 else f"({n + 1} - 1)",
)
