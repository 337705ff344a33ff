"""A finished SVG picture, and the templates that pictures and pages are written with."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kigi.errors import InputError
from kigi.explain.svg.text_width import FONTS
from kigi.table.atomic import PathLike, replacing

if TYPE_CHECKING:
    from jinja2 import Environment

# A notebook shrinks a wide picture to fit, but not past this: it scrolls instead.
_SMALLEST_SCALE = 0.7


@dataclass(frozen=True)
class Picture:
    """`str()` is the SVG. It shows itself in notebooks."""

    svg: str = field(repr=False)
    width: int
    height: int

    def __str__(self) -> str:
        return self.svg

    def __html__(self) -> str:
        """Tells a template that this is markup already."""
        return self.svg

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        return render("notebook.html", picture=self, least=round(self.width * _SMALLEST_SCALE))

    def save(self, path: PathLike) -> None:
        """Write the SVG file, or a PNG if the name ends so. An existing file is replaced whole."""
        if Path(path).suffix.lower() == ".png":
            from kigi.explain.png import png_of

            with replacing(path) as file:
                file.write(png_of(self.svg, self.width, self.height))
            return
        save_text(self.svg, path, "svg", ".svg")


def save_text(text: str, path: PathLike, kind: str, *suffixes: str) -> None:
    """Write UTF-8, unless the file's name promises a format that this is not."""
    suffix = Path(path).suffix.lower()
    if suffix and suffix not in suffixes:
        raise InputError(f"pictures.not_{kind}", path=os.fspath(path))
    with replacing(path) as file:
        file.write(text.encode())


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("kigi.explain"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            f"{value:.1f}".removesuffix(".0") if isinstance(value, float) else value
        ),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals["fonts"] = FONTS
    return environment
