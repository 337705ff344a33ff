"""One booster: bin the columns once, then grow trees on a loss's gradients. See `booster.py`."""
