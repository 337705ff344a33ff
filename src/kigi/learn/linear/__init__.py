"""The linear start: a ridge fit from which a booster may begin."""
