"""Random forests: unpruned CART trees on resampled rows, each node trying some of the columns."""
