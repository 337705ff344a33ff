"""The stopwatch and the tables that the cases share."""
