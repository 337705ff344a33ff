"""An export adds a row's offset, and refuses a row without one."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from export_runners import python_module
from policies import policies

import kigi
from kigi.model.offsets import with_own_offset

TABLE, COUNTS, *_ = policies(300, rate=2)
TABLE["since"] = pd.date_range("2024-01-01", periods=300).astype(str)
COUNTS = COUNTS * (1 + 3 * (pd.to_datetime(TABLE["since"]).dt.weekday > 4))
X, OFFSET = TABLE.drop(columns="years"), np.log(TABLE["years"])


@cache
def fitted(column):
    model = kigi.GradientBoostingRegressor(
        4, loss="tweedie", exposure_column=column, linear_start="clipped"
    )
    return model.fit(TABLE, COUNTS) if column else model.fit(X, COUNTS, offset=OFFSET)


@pytest.mark.parametrize("column", ["years", None])
def test_an_export_needs_the_offset_and_adds_it(column, run_export):
    model = fitted(column)
    wanted = model.predict(TABLE) if column else model.predict(X, OFFSET)
    rows = (TABLE if column else X.assign(offset=OFFSET))[:20].to_dict("records")
    whole = with_own_offset(model.model_)
    assert len(whole.schema.features) > 1
    np.testing.assert_allclose(run_export(whole, rows)[0], wanted[:20], rtol=1e-12)
    rows[3][column or "offset"] = None
    with pytest.raises(Exception, match=r"years|offset|^$"):  # C returns only a code.
        run_export(whole, rows)


def test_the_offset_may_be_named_or_fixed():
    model, row = fitted(None), X.iloc[0].to_dict()
    wanted = pytest.approx(model.predict_one(row, offset=0.5))
    assert python_module(model.model_)["predict"]({**row, "offset": 0.5}) == wanted
    assert python_module(model.model_, offset="base")["predict"]({**row, "base": 0.5}) == wanted
    assert python_module(model.model_, offset=0.5)["predict"](row) == wanted
    with pytest.raises(ValueError, match="of that name already"):
        model.export("c", offset="age")
