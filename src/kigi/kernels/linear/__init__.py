"""The algebra of a ridge fit."""
