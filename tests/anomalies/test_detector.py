"""Values that are wrong for their row are found and blamed, and clean rows are left alone."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from anomaly_tables import expenses, orders, people
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import kigi
from kigi.errors import InputError
from kigi.model.file import read_file, write_file


def fitted(table, **parameters):
    return kigi.AnomalyDetector(n_estimators=100, n_jobs=1, **parameters).fit(table)


def first_reasons(detector, table, lang="en"):
    return {own.row: own.reasons[0] for own in detector.anomalies(table, lang=lang)}


@pytest.fixture(scope="module")
def of_expenses():
    return fitted(expenses())


@pytest.fixture(scope="module")
def of_orders():
    return fitted(orders())


@pytest.mark.parametrize("count", [1, 10, 30])
def test_fares_that_would_be_ordinary_for_equipment(count):
    table = expenses()
    wrong = np.flatnonzero(table["科目"] == "交通費")[:count]
    table.loc[wrong, "金額"] = np.linspace(42_000, 20_000, count).round()
    found = first_reasons(detector := fitted(table), table)
    assert set(wrong) <= set(found)
    assert len(found) <= count + 5
    assert {(found[row].column, found[row].given) for row in wrong} == {("金額", ("科目",))}
    reason = found[wrong[0]]
    assert str(reason) == f"金額 is 42,000; where 科目 is 交通費 it is usually {reason.usual}"
    low, high = (float(end.replace(",", "")) for end in reason.usual.split(" to "))
    assert 0.8 < table["金額"][table["科目"] == "交通費"].between(low, high).mean() < 0.98
    japanese = str(first_reasons(detector, table, "ja")[wrong[0]])
    assert japanese == f"金額 が 42,000（科目 が 交通費 の場合、通常は {low:,.0f}〜{high:,.0f}）"


def test_a_three_year_old_of_178_cm():
    table = people()
    table.loc[7] = [3, "M", 178.0, 14.5]
    assert first_reasons(fitted(table), table)[7].column == "cm"


@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize("mistake", [lambda x: x + 9, lambda x: x * 1.1, lambda x: x * 10])
def test_a_total_that_is_not_quantity_times_price(count, mistake):
    table = orders()[["product", "quantity", "price", "total"]]
    right = table["total"].copy()
    table.loc[: count - 1, "total"] = mistake(right[:count]).round()
    found = first_reasons(fitted(table), table)
    assert set(range(count)) <= set(found)
    assert len(found) <= count + 3
    blamed = [row for row in range(count) if found[row].column == "total"]
    assert len(blamed) >= 0.8 * count
    assert all(found[row].usual == f"{right[row]:,.0f}" for row in blamed)


def test_an_exception_that_a_column_accounts_for_is_no_mistake():
    table = orders()[["quantity", "price", "total"]].assign(terms="list")
    table.loc[:49, "terms"] = "sale"
    table.loc[:50, "total"] *= np.random.default_rng(0).uniform(0.5, 0.9, 51)
    found = first_reasons(fitted(table), table)
    assert 50 in found
    assert len(found) <= 4


@pytest.mark.parametrize(
    ("change", "column", "usual"),
    [
        (lambda row: {"price": row.price * 3, "total": row.total * 3}, "price", None),
        (lambda row: {"title": "品1" if row.title != "品1" else "品2"}, "title", "title"),
        (lambda row: {"kind": "toys" if row.kind != "toys" else "pens"}, "kind", "kind"),
        (lambda row: {"kind": "pnes"}, "kind", None),
        (lambda row: {"shipped": row.ordered - pd.Timedelta(days=30)}, "shipped", None),
    ],
)
def test_a_new_record_is_checked(of_orders, change, column, usual):
    row = orders(seed=1).iloc[0]
    record = row.to_dict() | change(row)
    assert (of_orders.predict_one(row.to_dict()), of_orders.predict_one(record)) == (1, -1)
    reason = of_orders.anomalies(record)[0].reasons[0]
    assert reason.column == column
    assert usual is None or reason.usual == row[usual]


def test_a_record_that_is_half_filled_in_is_not_blamed_for_it(of_orders):
    record = orders(seed=1).iloc[0].to_dict()
    for count in range(len(record)):
        assert of_orders.predict_one(record | dict.fromkeys(list(record)[count:])) == 1


def test_a_rare_combination_of_common_categories():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 5, 3_000)
    second = (first + rng.integers(1, 5, 3_000)) % 5
    second[:4] = first[:4]
    table = pl.DataFrame({"a": first, "b": second, "c": rng.integers(0, 3, 3_000)}).cast(str)
    found = first_reasons(fitted(table), table)
    assert set(found) == {0, 1, 2, 3}
    assert all({own.column, *own.given} == {"a", "b"} for own in found.values())


def test_rows_that_are_odd_as_a_whole_and_values_far_out():
    table = np.random.default_rng(0).normal(size=(1_000, 8))
    table[0], table[1, 3] = 3.2, 40
    found = first_reasons(fitted(table), table)
    assert set(found) == {0, 1}
    assert (found[1].column, found[1].value, found[1].given) == ("x3", "40", ())


@pytest.mark.parametrize("make", [expenses, people, orders])
def test_clean_rows_are_seldom_flagged(make):
    detector = fitted(table := make())
    assert (detector.predict(table) < 0).mean() <= 0.005
    assert (detector.predict(make(4_000, seed=1)) < 0).mean() <= 0.005


def test_later_dates_new_staff_and_new_text_are_not_odd(of_expenses):
    later = expenses(seed=1, start="2027-01-01", staff=range(30, 60))
    assert (of_expenses.predict(later) < 0).mean() <= 0.005
    oddest = of_expenses.anomalies(later, top=100)
    assert {reason.column for own in oddest for reason in own.reasons} <= {"金額", "科目"}


@pytest.mark.parametrize("kind", [kigi.AnomalyDetector, kigi.IsolationForest])
def test_time_that_only_passes_is_never_odd(kind):
    def log(first):
        rng, minutes = np.random.default_rng(first), first + np.arange(600)
        return pd.DataFrame({
            "at": pd.Timestamp("2025-01-01") + pd.to_timedelta(minutes, "min"),
            "seconds": 1.7e9 + 60 * minutes,
            "meter": 5.0 * minutes + rng.normal(0, 30, 600),
            **{name: rng.normal(size=600) for name in ("load", "heat", "noise")},
        })  # fmt: skip

    model = kind().fit(log(0))
    for minutes in (1_000, 50_000, 5_000_000):
        assert (model.predict(log(minutes)) < 0).mean() <= 0.01
    assert model.predict_one(log(0).iloc[0].to_dict() | {"at": "2205-01-01"}) == -1


def test_contamination_sets_the_share_flagged():
    table = people()
    assert (fitted(table, contamination=0.1).predict(table) < 0).sum() == 150


def test_the_result_is_the_same_on_any_threads_and_for_any_kind_of_table(of_orders):
    table = orders()
    other = kigi.AnomalyDetector(n_estimators=100, n_jobs=3).fit(pl.from_pandas(table))
    assert np.array_equal(other.score_samples(table), of_orders.score_samples(table))


def test_a_sparse_table_is_judged_by_whole_rows():
    table = sparse.random_array((300, 40), density=0.3, rng=0).tolil()
    table[5, 7] = 100
    assert first_reasons(fitted(table.tocsr()), table.tocsr())[5].column == "x7"


def test_a_saved_detector_is_the_same_and_holds_no_rows(of_expenses, tmp_path):
    of_expenses.save(path := tmp_path / "m.kigi")
    table = expenses(200, seed=1)
    for twin in (kigi.load(path), pickle.loads(pickle.dumps(of_expenses))):
        assert twin.anomalies(table, top=20) == of_expenses.anomalies(table, top=20)
    with zipfile.ZipFile(path) as archive:
        text = archive.read("model.json").decode("unicode_escape")
    assert "交通費" in text
    assert "用件" not in text
    assert "D0-" not in text


@pytest.mark.parametrize(
    "damage",
    [
        lambda own: own["checks"][0].update(column=99),
        lambda own: own["checks"][0].update(bounds=[[-1, 0, 1]]),
        lambda own: own["checks"][0]["model"].update(base=[]),
        lambda own: own["checks"][0]["model"].update(n_trees=10**6),
        lambda own: own["checks"][-1]["model"].update(linear={"features": [99]}),
        lambda own: own["usual"][2].update(typical=1e9),
        lambda own: own.update(median_length=-5.0),
    ],
)
def test_a_damaged_file_is_refused(of_orders, tmp_path, damage):
    of_orders.save(path := tmp_path / "m.kigi")
    document = read_file(path, dict)
    damage(document["detector"])
    write_file(path, document)
    with pytest.raises(InputError, match="damaged"):
        kigi.load(path)


@pytest.mark.parametrize(
    "table",
    [
        {"a": [1.0]},
        {"a": [1.0] * 50, "b": ["x"] * 50, "c": [None] * 50},
        {"id": [f"k{row}" for row in range(50)]},
        {"a": [1e308, -1e308, np.inf, 0.0, 1.0] * 20, "b": [1e308, -1e308, -np.inf, 1.0, 2.0] * 20},
        {"a": np.arange(100) * 1e-300, "b": np.arange(100) % 50 * 1e300},
        {"at": pd.date_range("2025-01-01", periods=60)},
    ],
)
def test_tables_with_little_to_learn(table):
    detector = fitted(table := pd.DataFrame(table))
    assert np.isfinite(detector.score_samples(table)).all()
    assert len(detector.anomalies(table, top=1)) == 1
    assert "</html>" in str(detector.report(table))
    assert len(detector.predict(table[:0])) == 0


def expected_failures(estimator):
    reason = "Repeated and weighted rows are drawn with equal chances, but by other dice."
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@parametrize_with_checks(
    [kigi.AnomalyDetector(0.1, n_estimators=10)], expected_failed_checks=expected_failures
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_parts", [2, 5, 12])
def test_a_total_that_is_not_the_sum_of_its_parts(n_parts):
    table = pd.DataFrame(np.random.default_rng(1).normal(50, 10, (500, n_parts)).round())
    table = table.add_prefix("part ").assign(total=table.sum(axis=1))
    right = table["total"].copy()
    table.loc[:2, "total"] += [10, -9, 27]
    table.loc[9, "part 1"] = 9_999
    found = first_reasons(fitted(table), table)
    assert {0, 1, 2, 9} <= set(found)
    assert found[9].column == "part 1"
    assert (found[0].column, found[0].usual) == ("total", f"{right[0]:.0f}")
    assert found[0].given == tuple(table.columns[:-1])
