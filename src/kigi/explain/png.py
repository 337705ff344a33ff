"""An SVG picture as PNG, drawn by resvg with this machine's fonts."""

import math
import unicodedata

from markupsafe import escape

from kigi.errors import InputError
from kigi.explain.svg.text_width import FONTS, JAPANESE_FONTS

_ZOOM = 2  # Sharp on a slide.
_MOST_PIXELS = 50_000_000
_UNASSIGNED = "\u0378"  # No font has it, so it shows what a missing glyph looks like.


def png_of(svg: str, width: int, height: int) -> bytes:
    zoom = min(_ZOOM, math.sqrt(_MOST_PIXELS / (width * height)))
    if zoom < 1:
        raise InputError("pictures.png_too_large", width=width, height=height)
    wide = next((own for own in svg if own > "\u3000" and _is_wide_letter(own)), None)
    if wide is not None:
        if _drawn(_sample(wide)) == _drawn(_sample(_UNASSIGNED)):
            raise InputError("pictures.no_font", text=wide)
        # For a glyph that the first font lacks, resvg takes any font, often a Chinese one.
        svg = svg.replace(str(escape(FONTS)), f"{JAPANESE_FONTS}, {escape(FONTS)}")
    return _drawn(svg, zoom)


def _is_wide_letter(character: str) -> bool:
    return character.isalpha() and unicodedata.east_asian_width(character) == "W"


def _sample(character: str) -> str:
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20">'
        f'<text y="16" font-family="{FONTS}">{character}</text></svg>'
    )


def _drawn(svg: str, zoom: float = 1) -> bytes:
    try:
        from resvg_py import svg_to_bytes
    except ImportError:
        raise InputError("pictures.no_png") from None
    from matplotlib import get_data_path

    # Matplotlib's own font serves on a machine that has none.
    fallback = f"{get_data_path()}/fonts/ttf"
    return svg_to_bytes(svg, zoom=zoom, font_dirs=[fallback], sans_serif_family="DejaVu Sans")
