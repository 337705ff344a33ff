"""Encoded rows made ready for the small trees that a report or an evaluation grows on them."""

import numpy as np

from kigi.arrays import Array
from kigi.features import LabelStatistic, Pair, TextScore
from kigi.table.table import Table


def without_learned_features(table: Table) -> Table:
    """Features that were fitted to the target are hard to read, and on the training rows they
    hold each row's own answer."""
    schema = table.schema
    features = enumerate(schema.features, len(schema.inputs))
    learned = [i for i, own in features if isinstance(own, LabelStatistic | TextScore | Pair)]
    if not learned:
        return table
    values = np.array(table.dense())
    values[:, learned] = np.nan
    return Table(schema, values)


def unseen_as_missing(table: Table) -> Array:
    """A dense copy. A grower knows no unseen labels."""
    values, unseen = np.array(table.dense()), table.schema.unseen_codes
    values[(values == unseen) & (unseen >= 0)] = np.nan
    return values
