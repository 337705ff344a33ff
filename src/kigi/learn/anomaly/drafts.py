"""Which columns get a check, of which kind, and from which other columns."""

from collections.abc import Container

import numpy as np

from kigi.arrays import Array
from kigi.features import CalendarPart
from kigi.kernels.runtime.threads import run
from kigi.learn.anomaly.boosters import Predictors, is_wide
from kigi.learn.anomaly.context import FEWEST_KNOWN, MOST_LABELS, Draft, LabelDraft, NumberDraft
from kigi.learn.anomaly.lookups import LookupDraft
from kigi.learn.anomaly.passing import dates_of
from kigi.learn.anomaly.related import relations
from kigi.learn.progress import progress_listener
from kigi.table.roles import names_people
from kigi.table.table import Table

_MOST_COLUMNS = 2_000  # Every pair is tested, so only so many get a context.
_PREDICTORS, _PREDICTORS_IF_WIDE = 16, 6


class Drafts:
    """`sample` is dense, and its rows are in a random order. Columns go by place among `read`."""

    def __init__(self, sample: Table, weights: Array | None, time: int | None) -> None:
        self.sample, self.weights, schema = sample, weights, sample.schema
        self.most = _PREDICTORS_IF_WIDE if is_wide(sample) else _PREDICTORS
        is_known = np.isfinite(sample.values)
        filled = np.flatnonzero(is_known.sum(axis=0) >= FEWEST_KNOWN)[:_MOST_COLUMNS].tolist()
        self.n_values = {i: len(np.unique(sample.values[is_known[:, i], i])) for i in filled}
        self.read = [i for i in filled if self.n_values[i] > 1 and i != time]
        columns = [schema.columns[index] for index in self.read]
        self.is_label = [schema.columns[i].has_labels or self.n_values[i] == 2 for i in self.read]
        self.calendar = {i for i in self.read if isinstance(schema.feature_at(i), CalendarPart)}
        self.terms = {
            index
            for index, column in zip(self.read, columns, strict=True)
            if column.kind in ("number", "duration") and index not in self.calendar
        }

    def useful(self, by: Container[int], wandering: Container[int], threads: int) -> list[Draft]:
        """Dates and the columns `by` are only context. One that wanders needs a formula."""
        if len(self.read) < 2:
            return []
        self.relations = relations(self.sample.values[:, self.read], self.is_label)
        schema, report, done = self.sample.schema, progress_listener.get(), []
        context = self.calendar.union(dates_of(schema))

        def of_column(place: int) -> list[Draft | None]:
            column = self.read[place]
            done.append(place)
            report(len(done), len(self.read))
            is_name = self.is_label[place] and names_people(schema.names[column])
            if is_name or column in context or column in by:
                return []
            with np.errstate(all="ignore"):
                if (first := self._draft(place)) and first.is_exact:
                    # A wrong price passes the formula, if the total was worked out from it.
                    return [first, self._draft(place, first.formula.sources)]
            return [first]

        made = (own for pair in run(of_column, range(len(self.read)), threads) for own in pair)
        useful = [own for own in made if own and own.is_useful]
        return [own for own in useful if own.formula.terms or own.column not in wandering]

    def _draft(self, place: int, unread: Container[int] = ()) -> Draft | None:
        sample, column = self.sample, self.read[place]
        strength, is_significant = (own[place] for own in self.relations)
        order = np.argsort(-strength, kind="stable").tolist()
        order = [k for k in order if k != place and self.read[k] not in unread]
        if not (related := [self.read[k] for k in order if is_significant[k]][: self.most]):
            return None
        has_many = self.n_values[column] > MOST_LABELS and sample.schema.columns[column].is_category
        if has_many and (lookup := LookupDraft(sample, column, related)).is_useful:
            return lookup
        predictors = Predictors(sample, related, self.weights)
        if self.is_label[place]:
            return LabelDraft(sample, column, predictors)
        # A term of a difference may say nothing by itself.
        terms = [self.read[k] for k in order if self.read[k] in self.terms][: self.most]
        return NumberDraft(sample, column, predictors, terms)
