"""A model in words: conditions, rules and paths."""
