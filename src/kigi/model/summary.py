"""What a model remembers of its training columns, so that it can tell when new rows differ."""

from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.table.schema import Schema


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """Each column on its own, from a sample of the rows. Nothing here links one to another.

    A column of categories has the codes of its commonest labels as `values`. Any other has evenly
    spaced quantiles, each of which stands for an equal share of the cells that are not blank.
    """

    rows: int  # In the sample.
    columns: Array  # Positions among the user's columns.
    values: Array  # Columns × points.
    shares: Array  # Columns × points, of all the rows.
    blank: Array  # Each column's share of blanks.
    novel: Array  # At most this share of more such rows would have a label never seen.
    class_shares: Array | None = None

    def is_sound(self, inputs: Schema, n_classes: int) -> bool:
        columns, shares = self.columns, [self.shares, self.blank, self.novel]
        if self.class_shares is not None:
            shares.append(self.class_shares)
        return bool(
            type(self.rows) is int
            and 0 < self.rows < 2**63
            and self.values.ndim == 2
            and self.values.shape[1]
            and self.values.shape == self.shares.shape
            and columns.shape == self.blank.shape == self.novel.shape == self.values.shape[:1]
            and ((columns >= 0) & (columns < len(inputs))).all()
            and all(((own >= 0) & (own <= 1)).all() for own in shares)
            and (self.class_shares is None or self.class_shares.shape == (n_classes,))
            and all(map(_are_codes, self.values, inputs.unseen_codes[columns]))
        )


def _are_codes(values: Array, n_labels: int) -> bool:
    return n_labels < 0 or bool(np.isin(values, np.arange(max(1, n_labels))).all())
