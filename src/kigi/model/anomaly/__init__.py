"""A fitted anomaly detector: what it expects of each cell, and how it scores a row."""
