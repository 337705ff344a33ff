"""Exposures and rankers from the command."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run
from policies import policies
from searches import mean_ndcg, searches

import kigi

QUICK = "-o", "m.kigi", "--set", "n_estimators=5"


def printed(*args):
    done = run(*args)
    assert not done.status, done.err
    return done.out


def test_the_model_remembers_its_exposure():
    X, counts, *_ = policies(300)
    X.assign(claims=counts).to_csv("data.csv", index=False)
    printed("fit", "data.csv", "-t", "claims", "--exposure", "YEARS", "--power", 1.2, *QUICK)
    same = kigi.GradientBoostingRegressor(5, loss="tweedie", power=1.2)
    same.fit(X.drop(columns="years"), counts, offset=np.log(X["years"]))
    found = pd.read_csv(io.StringIO(printed("predict", "m.kigi", "data.csv")))["prediction"]
    np.testing.assert_allclose(found, same.predict(X, np.log(X["years"])))
    assert "offset is added" in printed("trace", "m.kigi", "data.csv")
    X.assign(years=X["years"].mask(X.index == 9)).to_csv("blank.csv", index=False)
    assert "'years' has a missing value" in run("predict", "m.kigi", "blank.csv").err

    same.save("beside.kigi")
    assert "'offset'" in run("predict", "beside.kigi", "data.csv").err
    X.assign(offset=np.log(X["years"])).to_csv("offsets.csv", index=False)
    again = pd.read_csv(io.StringIO(printed("predict", "beside.kigi", "offsets.csv")))
    np.testing.assert_allclose(again["prediction"], found)


def test_a_ranker_is_fitted_judged_and_lists_each_group():
    X, y, groups = searches(40, 10)
    table = pd.DataFrame(X, columns=list("abcdefgh")).assign(query=[f"q{g}" for g in groups], y=y)
    table.to_csv("data.csv", index=False)
    ranking = "--task", "rank", "--group", "query", "--report", "page.html"
    assert "Held-out NDCG@10" in printed("fit", "data.csv", "-t", "y", *ranking, *QUICK)
    assert "NDCG@10" in Path("page.html").read_text("utf-8")
    scores = kigi.load("m.kigi").predict(table)
    assert f"NDCG@10  {mean_ndcg(y, scores, groups):.3f}" in printed(
        "evaluate", "m.kigi", "data.csv"
    )
    listed = pd.read_csv(io.StringIO(printed("predict", "m.kigi", "data.csv", "--top", 1)))
    assert list(listed["query"]) == list(table["query"].unique())
    np.testing.assert_allclose(listed["prediction"], pd.Series(scores).groupby(groups).max())

    table.rename(columns={"query": "Query", "y": "grade"}).to_csv("new.csv", index=False)
    assert len(pd.read_csv(io.StringIO(printed("predict", "m.kigi", "new.csv", "--top", 1)))) == 40
    judged = printed("evaluate", "m.kigi", "new.csv", "-t", "grade")
    assert f"NDCG@10  {mean_ndcg(y, scores, groups):.3f}" in judged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--task", "rank"], "needs --group"),
        (["--loss", "gamma", "--model", "forest"], "--loss is for boosted trees"),
        (["--exposure", "bill_length_mm", "--task", "classify"], "not for --task classify"),
        (["--exposure", "island"], "should hold numbers"),
    ],
)
def test_options_that_do_not_go_together_are_named(options, message):
    assert message in run("fit", "penguins.csv", "-t", "body_mass_g", *options).err
