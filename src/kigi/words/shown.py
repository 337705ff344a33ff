"""Text that a notebook shows as it is, and not as one escaped string."""

import html
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

_Arguments = ParamSpec("_Arguments")


class ShownText(str):
    __slots__ = ()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        opening = '<pre class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap">'
        return f"{opening}{html.escape(self)}</pre>"


def shown_as_text(method: Callable[_Arguments, str]) -> Callable[_Arguments, str]:
    @wraps(method)
    def shown(*args: _Arguments.args, **options: _Arguments.kwargs) -> str:
        return ShownText(method(*args, **options))

    return shown
