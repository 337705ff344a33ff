"""The forecast that one window of a series gives by itself.

`shocks`, `seasons`, `trend` and `window` are also the text of the exports. So they keep to the
Python that `forecast/export/javascript.py` translates: numbers, loops, and indexing one axis at a
time from 0. They never divide by zero or give NaN to `min` or `max`, where the languages differ.
"""
