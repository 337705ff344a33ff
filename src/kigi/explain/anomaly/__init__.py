"""Why rows are anomalies: which cells to blame, in words and on a page."""
