"""Sending rows down trees. `route` is the plain rule, which the others follow faster."""
