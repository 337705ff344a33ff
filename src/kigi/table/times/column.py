"""Where pickled forecasters look for this class."""

from kigi.table.dates.column import TimeStyle as TimeStyle
