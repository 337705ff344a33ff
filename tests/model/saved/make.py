"""Save and pickle one small model of each kind, with its answers. Run it once for each release.

The folders of earlier releases stay as they are: every later one must open them.
"""

import json
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import kigi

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
}


def keep(name, model):
    model.save(folder / f"{name}.kigi")
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))


folder = Path(__file__).with_name(kigi.__version__)
folder.mkdir()
rows = X.head(12).with_columns(pl.col("day").cast(str)).to_dicts()
rows.append({"size": None, "天気": "雪", "day": None, "member": None})
answers = {}
for name, model in MODELS.items():
    model.predict_one(rows[0])  # A used model holds more.
    model.predict(rows)
    keep(name, model)
    answers[name] = {
        "predict": model.predict(rows).tolist(),
        "raw": model.predict_raw(rows).tolist(),
    }
weekly = X.select("day", amount=amount).group_by(pl.col("day").dt.truncate("1w")).sum()
forecaster = kigi.Forecaster(horizon=3)
keep("forecaster", forecaster.fit(weekly, time="day", target="amount"))
answers["forecaster"] = forecaster.predict().drop("day").rows()
document = json.dumps({"rows": rows, "answers": answers}, ensure_ascii=False)
(folder / "answers.json").write_text(document + "\n", "utf-8")
