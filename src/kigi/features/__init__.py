"""What is derived from columns: a small closed set of operations, each with its value and wording.

`kigi.learn.features` chooses them, and `encode` appends their values to the user's columns.
"""

from kigi.features.calendar import CalendarPart, DaysBetween
from kigi.features.feature import Feature
from kigi.features.labels import LabelStatistic
from kigi.features.offset import Offset
from kigi.features.pairs import Pair
from kigi.features.text import Contains, TextLength, TextScore

__all__ = [
    "CalendarPart",
    "Contains",
    "DaysBetween",
    "Feature",
    "LabelStatistic",
    "Offset",
    "Pair",
    "TextLength",
    "TextScore",
]
