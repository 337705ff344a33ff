"""Dates and times: `parse` and `periods` read text, and the rest find a series in them."""
