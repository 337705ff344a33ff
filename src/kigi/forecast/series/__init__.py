"""From a table's rows to evenly spaced series."""
