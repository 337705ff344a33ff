"""C4.5, release 8. It differs from CART in four ways:

- It chooses by gain ratio, the gain in entropy ÷ the entropy of the branches' sizes, among the
  columns with at least the mean gain (`kigi.kernels.c45.scan`).
- A column of labels gets a branch for each.
- A row with a blank goes down every branch, with a share of its weight.
- It prunes by a pessimistic estimate of errors, without held-out rows (`kigi.kernels.c45.prune`).

`fit` grows and prunes with `kigi.kernels.c45`, and has `tree` lay out the result. `record` watches,
for the trace. `kigi.textbook.c45` does the same in plain Python.
"""
