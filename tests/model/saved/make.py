"""Save and pickle one small model of each kind, with its answers. Run it once for each release.

The folders of earlier releases stay as they are: every later one must open them.
`make.py FOLDER KIND …` saves only those kinds, for a format that has no release yet.
"""

import json
import pickle
import sys
from pathlib import Path
from unittest.mock import patch

import lightgbm
import numpy as np
import polars as pl

import kigi
from kigi.model import file

rng = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "size": np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200).round(2)),
        "天気": rng.choice(["晴れ", "曇り", "雨", ""], 200),
        "day": np.datetime64("2024-01-01") + rng.integers(0, 300, 200),
        "member": rng.random(200) < 0.4,
    }
).fill_nan(None)
amount = (
    X["size"].fill_null(1)
    + (X["天気"] == "雨").cast(int) * 2
    + X["member"].cast(int)
    + X["day"].dt.month() / 4
)
amount += rng.normal(size=200).round(2)
grade = np.array(["low", "mid", "high"])[np.digitize(amount, [1.5, 3])]
numbers = X.select("size", pl.col("member").cast(float)).to_pandas()
peer = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(numbers, amount.to_numpy())
small = {"max_leaf_nodes": 4}
few = {"n_estimators": 3, **small}
both = pl.DataFrame({"amount": amount, "square": amount**2})
insured = X.with_columns(years=0.5 + np.arange(200) % 4 / 2)

MODELS = {
    "tree-classes": kigi.DecisionTreeClassifier(categorical_split="each").fit(X, grade),
    "tree-quantity": kigi.DecisionTreeRegressor(max_depth=4).fit(X, amount),
    "c45": kigi.C45Classifier().fit(X, grade),
    "forest-classes": kigi.RandomForestClassifier(3, oob_score=True, **small).fit(X, grade),
    "forest-quantity": kigi.RandomForestRegressor(3, **small).fit(X, amount),
    "boost-classes": kigi.GradientBoostingClassifier(n_estimators=3, **small).fit(X, grade),
    "boost-binary": kigi.GradientBoostingClassifier(learning_rate=1, **small).fit(X, amount > 2),
    "boost-quantity": kigi.GradientBoostingRegressor(learning_rate=1, **small).fit(X, amount),
    "boost-linear": kigi.GradientBoostingRegressor(
        n_estimators=3, linear_start=True, monotonic_cst={"size": 1}, **small
    ).fit(X, amount),
    "isolation": kigi.IsolationForest(n_estimators=3, max_samples=16).fit(X),
    "converted": kigi.convert(peer),
    "quantiles": kigi.GradientBoostingRegressor(
        loss="quantile", quantile=[0.1, 0.5, 0.9], **few
    ).fit(X, amount),
    "targets-tree": kigi.DecisionTreeRegressor(**small).fit(X, both),
    "targets-boost": kigi.GradientBoostingRegressor(**few).fit(X, both),
    "offset": kigi.GradientBoostingClassifier(offset_column="years", **few).fit(
        insured, amount > 2
    ),
    "exposure": kigi.GradientBoostingRegressor(loss="poisson", exposure_column="years", **few).fit(
        insured, amount.abs().round()
    ),
    "ranker": kigi.GradientBoostingRanker(**few).fit(
        X, np.digitize(amount, [1.5, 3]), groups=np.arange(200) // 10
    ),
    "additive": kigi.GradientBoostingRegressor(interaction_cst=1, **few).fit(X, amount),
    "forest-packed": kigi.RandomForestRegressor(3, max_leaf_nodes=8).fit(X, amount),
    "forest-many-classes": kigi.RandomForestClassifier(3, **small).fit(X, amount.rank() // 17),
}


def keep(name, model):
    # Only large forests are packed, and a large one is not worth keeping here.
    with patch.object(file, "LEAST_NODES", 1 if name == "forest-packed" else file.LEAST_NODES):
        model.save(folder / f"{name}.kigi")
    if not chosen:  # Only a release's pickles must keep opening.
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))


release, *chosen = sys.argv[1:] or [kigi.__version__]
folder = Path(__file__).with_name(release)
folder.mkdir()
rows = insured.head(12).with_columns(pl.col("day").cast(str)).to_dicts()
rows.append({"size": None, "天気": "雪", "day": None, "member": None, "years": 1.0})
answers = {}
for name in chosen or MODELS:
    model = MODELS[name]
    model.predict_one(rows[0])  # A used model holds more.
    model.predict(rows)
    keep(name, model)
    answers[name] = {
        "predict": model.predict(rows).tolist(),
        "raw": model.predict_raw(rows).tolist(),
    }
if not chosen:
    weekly = X.select("day", amount=amount).group_by(pl.col("day").dt.truncate("1w")).sum()
    forecaster = kigi.Forecaster(horizon=3)
    keep("forecaster", forecaster.fit(weekly, time="day", target="amount"))
    answers["forecaster"] = forecaster.predict().drop("day").rows()
document = json.dumps({"rows": rows, "answers": answers}, ensure_ascii=False)
(folder / "answers.json").write_text(document + "\n", "utf-8")
