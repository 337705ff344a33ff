"""Fitting and predicting on Dask. No other package imports it.

The client finds out where the partitions lie (`layout`), puts a `member` on each worker and keeps
`watch`. The members all run the estimator's ordinary `fit` as one `Team`, talking
to each other over a `line`. `fit` starts them, and starts them again if one is lost.
"""

from kigi.errors import InputError

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise InputError("cluster.no_dask") from error
