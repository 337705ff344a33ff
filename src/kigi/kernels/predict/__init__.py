"""Sending rows down trees. `route` is the rule, `plain` follows it, and the rest do so faster."""
