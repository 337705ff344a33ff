"""Forecasting. Trees cannot follow a trend, so they only correct a baseline that can.

A table's rows become evenly spaced series (`histories`, `calendar`).
Many past dates each get a window of the values up to them (`windows`). From its window alone,
each gets a seasonal profile (`seasons`), a smoothed trend (`baseline`) and features (`features`).
A ridge fit and a booster learn how those baselines missed (`correction`), and the errors that are
left give the intervals (`intervals`). `fit` runs these steps and the backtest.
"""
