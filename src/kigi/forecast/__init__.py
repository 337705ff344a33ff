"""Forecasting: forecast = (smoothed baseline + correction) × effects.

A table's rows become evenly spaced series (`series`). What known columns, holidays and the calendar
do to them is learned across series and taken out (`effects`). What is left is smoothed from many
past dates (`windows`). A ridge fit and trees learn how those baselines missed (`correction`), and
the errors that remain give the intervals (`intervals`). `fit` runs these steps and `backtest`, and
makes a `model`, which `predict`, `update`, `file` and `export` work on.
"""
