"""Compression: a boosted model with few leaves, which predicts nearly as the one that was grown.

Most of a booster's trees repeat one another. A few of them, pruned and with their leaves refitted,
can do the work of all. They are fitted to the grown model's own scores, which are free of noise and
are known for as many rows as one cares to make up (Buciluǎ, Caruana and Niculescu-Mizil, 2006).
"""
