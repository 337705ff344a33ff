"""Additive models: choosing their pairs, and adding their trees up into a table for each term."""
