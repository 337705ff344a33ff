"""CART, as Breiman, Friedman, Olshen and Stone describe it. `fit` runs these steps:

1. `rows`: get the training rows ready, and sort each column.
2. `grow`: put all the rows in the root. Try every cut of every column in a node, make the one that
   lowers impurity most, and do the same in both children, until a node is pure or a limit stops it.
3. `tree`: turn each cut between two rows into a threshold or a set of labels.
4. `prune`: remove the splits that gain less than alpha a leaf.
5. `shrink`: pull each node's estimate toward its ancestors'.

`choose` finds alpha and the strength of step 5 on held-out rows.

`kigi.textbook.cart` does the same in plain Python. Here the loop of step 2 is compiled, in
`kigi.kernels.exact.grow`, and a split's gain is computed in `kigi.kernels.exact.gains`.
`record` watches, for the trace.
"""
