"""A worker's partitions of X, read as they would have been in one piece with everyone else's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.features.encode import encode
from kigi.learn.distributed.communicator import Communicator, stacked
from kigi.learn.duplicates import row_hashes
from kigi.learn.training import with_shared_blanks
from kigi.table.cells import Factors
from kigi.table.columns import infer_column
from kigi.table.encode import checked, distinct_values, infer_schema
from kigi.table.limits import MAX_CLASSES
from kigi.table.names import column_positions
from kigi.table.order import Orders
from kigi.table.schema import Column, Schema
from kigi.table.table import Table


@dataclass(eq=False)
class Partitions:
    """There is at least one part, if only an empty one. They are let go as they are encoded."""

    parts: list[Any]
    comm: Communicator

    def encode_new(self, categorical_features: Any, orders: Orders | None = None) -> Table:
        own = [part for part in self.parts if length_of(part)]
        schemas = [(infer_schema(part, categorical_features, orders), set[int]()) for part in own]
        schema, mixed = self.comm.on_root(_merged, _merged(schemas))
        marked = column_positions(categorical_features, schema.names, "categorical_features")
        columns = list(schema.columns)
        for index in sorted(mixed):  # Such a column's kind depends on all of its values at once.
            name = schema.names[index]
            values = [value for part in own for value in distinct_values(part, index, name)]
            columns[index] = self.comm.on_root(partial(_column_of, name, index in marked), values)
        del own
        table = self.encode(replace(schema, columns=tuple(columns)))
        if self.comm.is_local:
            return table.noting_blanks()
        self.comm.connection.set_digest(_digest(table, self.comm))
        return with_shared_blanks(table, self.comm)

    def encode(self, schema: Schema, owner: str = "the model") -> Table:
        first = encode(self.parts[0], schema, owner)
        if len(self.parts) == 1 or first.is_sparse:
            rest = [encode(part, schema, owner).values for part in self.parts[1:]]
            self.parts.clear()
            return Table(schema, stacked([first.values, *rest]))
        n_rows, end = int(self.comm.lengths[self.comm.is_own].sum()), 0
        order: Any = "C" if first.values.flags.c_contiguous else "F"
        whole, rows = np.empty((n_rows, len(schema)), first.values.dtype, order), first.dense()
        del first
        while True:
            whole = whole.astype(np.result_type(whole, rows), copy=False)
            whole[end : end + len(rows)], end = rows, end + len(rows)
            del self.parts[0]
            if not self.parts:
                return Table(schema, whole)
            rows = encode(self.parts[0], schema, owner).dense()


def shared_classes(classes: Array, codes: Array, comm: Communicator) -> tuple[Array, Array]:
    """The classes of all the workers, and this one's codes as positions among those."""
    if comm.is_local:
        return classes, codes
    everyones = comm.on_root(lambda parts: np.unique(stacked(parts)), classes)
    if len(everyones) > MAX_CLASSES:
        raise InputError(
            "table.too_many_classes", column="y", found=len(everyones), limit=MAX_CLASSES
        )
    position = {label: code for code, label in enumerate(everyones.tolist())}
    return everyones, np.array([position[label] for label in classes.tolist()], np.int32)[codes]


def length_of(part: Any) -> int:
    return int(part.shape[0]) if hasattr(part, "shape") else len(part)


def _merged(found: Sequence[Any]) -> Any:
    """One schema from several, and the columns on whose kind they disagree. None from none."""
    found = [item for item in found if item is not None]
    if not found:
        return None
    schemas, mixed = [schema for schema, _ in found], set().union(*(own for _, own in found))
    for schema in schemas:
        if schema.names != schemas[0].names:
            odd = set(schema.names) ^ set(schemas[0].names)
            raise InputError("cluster.columns_differ", column=min(odd, default=schema.names[0]))
    columns = []
    for index, versions in enumerate(zip(*(schema.columns for schema in schemas), strict=True)):
        kinds = {column.kind for column in versions} - {"blank"} or {"blank"}
        kinds = {"datetime"} if kinds == {"date", "datetime"} else kinds
        orders = {own.ordered and own.labels for own in versions if own.kind != "blank"}
        if len(kinds) == len(orders) == 1 and any(orders) and index not in mixed:
            columns.append(next(own for own in versions if own.ordered))
            continue
        if len(kinds) > 1 or any(orders):
            mixed.add(index)
        labels = () if index in mixed else sorted({x for own in versions for x in own.labels})
        zone = next((own.zone for own in versions if own.zoned), None)
        column = Column(versions[0].name, min(kinds), tuple(labels), zoned=bool(zone), zone=zone)
        columns.append(checked(column))
    return replace(schemas[0], columns=tuple(columns)), mixed


def _column_of(name: str, is_marked: bool, parts: list[list[Any]]) -> Column:
    values = [value for own in parts for value in own]
    return checked(infer_column(name, Factors([*values, None], np.arange(len(values))), is_marked))


def _digest(table: Table, comm: Communicator) -> int:
    """Of the rows that choose the bins, and of where they stand."""
    sample = comm.sample(table.n_rows)
    places = comm.global_rows(np.arange(table.n_rows)[sample]).astype(np.uint64)
    own = row_hashes(table.values[sample]) * (2 * places + 1)
    return comm.allreduce(add, int(own.sum())) % 2**64
