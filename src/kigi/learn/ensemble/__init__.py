"""The default booster: several unlike ones, each stopped by its own fold, and averaged."""
