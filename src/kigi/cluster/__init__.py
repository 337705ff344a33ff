"""Fitting and predicting on Dask. No other package imports it.

The client finds out where the partitions lie (`placement`), puts an `actor` on each worker and
`monitor`s the cluster. Each actor runs the estimator's ordinary `fit`, with a `Communicator` whose
`connection` reaches the others. `fit` starts them, and starts them again if one is lost.
"""

from kigi.errors import InputError

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise InputError("cluster.no_dask") from error
