"""Colours that stay apart for colour-blind readers. Words always say what a colour says."""

from functools import lru_cache

INK, MUTED, LINE, FAINT = "#1c2430", "#586271", "#c5ccd6", "#e9edf2"
# Matthew Petroff's ten, from "Accessible Color Sequences for Data Visualization" (2021).
CLASSES = (
    "#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#92dadd",
    "#a96b59", "#e76300", "#b9ac70", "#717581", "#94a4a2",
)  # fmt: skip
OTHER = "#d5d9df"
SLATE = "#5b6f8c"  # For what is no class, on a page that has classes.
BLUE, ORANGE = "#3f90da", "#e76300"
BELOW_BASE = "#a3adba"
LOW_TO_HIGH = ("#f2c744", "#7cc47f", "#2a9d9f", "#2f66a8", "#3b2f80")  # Light to dark.
BELOW_TO_ABOVE = ("#2166ac", "#6aa7d8", "#c5ccd6", "#f2a15f", "#d95702")


def shade(scale: tuple[str, ...], position: float) -> str:
    """The colour at `position`, from 0 to 1, along evenly spaced colours."""
    place = min(max(position, 0), 1) * (len(scale) - 1)
    below = min(int(place), len(scale) - 2)
    ends = zip(bytes.fromhex(scale[below][1:]), bytes.fromhex(scale[below + 1][1:]), strict=True)
    return "#" + bytes([round(low + (high - low) * (place - below)) for low, high in ends]).hex()


@lru_cache(maxsize=1024)
def tint(colour: str, strength: float) -> str:
    """A colour thinned with white."""
    return shade(("#ffffff", colour), strength)
