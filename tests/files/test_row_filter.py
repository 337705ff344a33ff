"""In doubt a row is data, and no row with values is left out in silence."""

import random
import warnings

import pytest
from table_files import as_csv

from kigi.io.formats import delimited


def operations(n_rows, seed=0):
    """Types that are named like totals, beside columns that often add up by chance."""
    rng = random.Random(seed)
    types = rng.choices(["Total", "Subtotal", "Radical"], k=n_rows)
    rows = ([kind, rng.randint(20, 70), 2024, *rng.choices([0, 1], k=4)] for kind in types)
    return as_csv([["type", "age", "year", *"abcd"], *rows])


def ledger():
    """Shops within towns within regions, each with its total. The rate is no sum."""
    rng, rows, whole = random.Random(0), [["region", "shop", "sales", "rate"]], 0
    for region in range(5):
        in_region = 0
        for _ in range(3):
            sales = [rng.randint(1, 9999) for _ in range(rng.randint(1, 30))]
            rows += [[f"r{region}", "shop", f"¥{n:,}", rng.randint(1, 9)] for n in sales]
            rows.append(["小計", "", f"¥{sum(sales):,}", 5])
            in_region += sum(sales)
        rows.append([f"r{region} 計", "", f"¥{in_region:,}", 5])
        whole += in_region
    return [*rows, ["合計", "", f"¥{whole:,}", 5]], whole


@pytest.mark.parametrize(
    "text",
    [
        *(operations(60, seed) for seed in range(5)),
        operations(3000),
        "type,age,visits\n" + "Total,63,1\nSubtotal,51,1\nRadical,44,1\n" * 20,
        "company,a,b\nShell,1,2\nBP,3,4\nTotal,5,5\n",
        "company,a,b\nShell,1,2\nBP,3,4\nTotal,4,5\n",
        "company,a\nTotal,9\nShell,1\nBP,3\nEni,4\n",
        "visits,amount\n1,5\n0,3\n0,4\n2,8\n0,1\n3,\n",
        "amount,visits\n5,1\n3,0\n4,0\n8,2\n1,0\n,3\n",
        "product,n\nTea,1\nColgate Total,2\nSoap,4\n体重 計,9\n",
        "grade,n\nGood,3\nPoor,1\nAverage,2\n",
    ],
    ids=lambda text: text[:9],
)
def test_rows_that_only_look_like_totals(read, text):
    with warnings.catch_warnings(action="error"):
        assert len(read(text)) == text.count("\n") - 1


@pytest.mark.parametrize("block", [200, 1 << 20])
def test_totals_within_totals(read, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    rows, whole = ledger()
    with pytest.warns(UserWarning, match="21 rows are totals"):
        table = read(as_csv(rows))
    assert (len(table), table["sales"].sum()) == (len(rows) - 22, whole)
    assert len(read(as_csv(rows), all_rows=True)) == len(rows) - 1


@pytest.mark.parametrize(
    ("text", "n_rows", "row"),
    [
        ("firm,n\nShell,5\nTotal,3\nEni,4\nGrand total,12\n", 3, 5),
        ("県,市,人口\n北,甲,5\n北,乙,3\n北,計,8\n南,丙,4\n", 3, 4),
        ("day,hours\nMon,8:30\nTue,9:45\nTotal,18:15\n", 2, 4),
        ("name;kg\na;1,5\nb;2,25\nSumme;3,75\n", 2, 4),
        ("share,n\na,33.3\nb,33.3\nc,33.3\nTotal,100\n", 3, 5),
        ("a,b\n1,5\n2,3\n3,4\n4,8\n5,1\n\n15,21\n", 5, 8),
        ("a,b\n1,5\na,b\n2,3\n", 2, 3),
        ("a,b\n1,5\n※ provisional,\n", 1, 3),
        ("a,b\nkg,千円\n1,5\n", 1, 2),
        ("a,b,c\n-,(kg),-\nx,5,y\n", 1, 2),
        ("Rows,40,\n\na,b,c\n1,5,2\n", 1, 3),
    ],
)
def test_what_is_left_out_is_named(read, text, n_rows, row):
    with pytest.warns(UserWarning, match=f"table.csv: .*row {row}") as caught:
        assert len(read(text)) == n_rows
    assert caught[0].filename.endswith("conftest.py")


def test_a_title_and_empty_rows_hold_no_values(read):
    with warnings.catch_warnings(action="error"):
        assert len(read("Outings,\n,\na,b\n1,2\n,\n3,4\n" + ",\n" * 50_000)) == 2


@pytest.mark.parametrize("options", [{}, {"header_row": 1}])
def test_words_in_the_first_row_are_data(read, options):
    text = "dose,response\n<LOD,ND\n" + "".join(f"{n},{2 * n}\n" for n in range(30))
    with pytest.raises(ValueError, match="row 2: column 'dose' holds numbers"):
        read(text, **options)
    assert len(read(text, blank=["<LOD", "ND"], **options)) == 31
