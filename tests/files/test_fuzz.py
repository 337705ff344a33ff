"""Damaged files give a table or a clear error. KIGI_FUZZ sets how many of each kind are tried."""

import io
import os
import random
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_files import as_csv, rows_of, sample, save_workbook

import kigi
from kigi.errors import KigiError

ROUNDS = int(os.environ.get("KIGI_FUZZ", 40))
PIECES = [
    *'",;\t\n\r\0 .-%()<>/', "NA", "合計", "令和", "1e999", "99999999999999999999", "٣", "24:61",
    "0000-00-00", "1/2/3", "\ufeff", '="', "Total,1,2\n", "ZZZZ",
]  # fmt: skip


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 10])):
        at = rng.randrange(1 + min(len(content), rng.choice([100, 1 << 30, 1 << 30])))
        match rng.randrange(8):
            case 0:
                del content[at:]
            case 1:
                del content[at : at + rng.randrange(30)]
            case 2 | 3:
                content[at : at + 1] = rng.randbytes(1)
            case _:
                content[at : at + rng.randrange(3)] = rng.choice(PIECES).encode()
    return bytes(content)


def damaged_inside(content, rng):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        victim = rng.choice([name for name in old.namelist() if name.startswith("xl/")])
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name == victim else old.read(name))
    return packed.getvalue()


@pytest.mark.parametrize("kind", ["utf-8", "cp932", "utf-16", "xlsx", "inside xlsx", "parquet"])
def test_damaged_files(kind, tmp_path):
    table, path = sample("ja", 12), tmp_path / "table"
    if "xlsx" in kind:
        content = save_workbook(path, {"s": [table.columns, *table.rows()]}).read_bytes()
    elif kind == "parquet":
        table.write_parquet(path, compression="uncompressed")
        content = path.read_bytes()
    else:
        content = as_csv(rows_of(table, sales="{:,}円".format)).encode(kind)
    damage, refusals = damaged_inside if kind == "inside xlsx" else damaged, []
    for seed in range(ROUNDS):
        path.write_bytes(damage(content, random.Random(seed)))
        try:
            kigi.read_table(path)
        except KigiError as error:
            refusals.append(error)
    assert refusals
    assert all(error.text("en") != error.text("ja") for error in refusals)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False),
            st.integers(-(2**63), 2**63 - 1),
            st.dates().filter(lambda day: day.year >= 1000),
            st.text('ab晴,;"\n\t|').map("x{}x".format),
        ),
        min_size=1,
    )
)
def test_what_python_writes_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    path.write_bytes(as_csv([["real", "whole", "day", "label"], *rows]).encode())
    assert kigi.read_table(path).rows() == rows
