"""The loop that prunes and refits the trees of a boosted model."""
