"""Dates and times. `parse` knows how days and periods are written, for all who read them.

`readings` applies it to a column of text, with the time of day. `periods` reads and continues a
series of periods, and `column` a forecast's times. `instants` converts values that have a type.
"""
