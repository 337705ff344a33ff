"""The algorithms in plain Python, to be read. Start with `cart`, then `c45` or `boosting`.

Each file runs a small example: `python -m kigi.textbook.cart`. They share no code with the
estimators, and the tests check the fast code against them. They are slow, and check no input.
"""
