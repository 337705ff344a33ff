"""The grower and pruner of C4.5, over the sorted cells of `kigi.kernels.exact`.

`scan` has the gain ratio, `grow` the loop over nodes, and `scheduler` shares that out between
threads. `kigi.textbook.c45` is the same algorithm without the tricks.
"""
