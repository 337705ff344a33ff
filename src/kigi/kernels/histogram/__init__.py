"""Growing a booster's trees from histograms. `grower.py` is the way in, `grow.py` the algorithm.

Each stage has a file, with its own record of arrays and the function that allocates it.
"""
