"""A threshold decides the class everywhere, and is chosen as a search of all of them would."""

import pickle

import numpy as np
import pytest
from customers import customers
from export_corpus import MODELS, case

import kigi

X, Y = customers(1500, classes=(0, 1))
NEW, NEW_Y = customers(1500, seed=1, classes=(0, 1))
CLASSIFIERS = [
    lambda **own: kigi.DecisionTreeClassifier(max_depth=3, ccp_alpha=0, **own),
    kigi.C45Classifier,
    lambda **own: kigi.RandomForestClassifier(5, **own),
    lambda **own: kigi.GradientBoostingClassifier(20, **own),
]


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_it_decides_the_class_and_is_saved(make, tmp_path):
    model = make(threshold=0.2, n_jobs=1).fit(X, Y)
    shares = model.predict_proba(NEW)[:, 1]
    assert ((shares >= 0.2) != (shares > 0.5)).any()
    assert (model.predict(NEW) == (shares >= 0.2)).all()
    for row in np.flatnonzero(shares > 0)[:20].tolist():  # A row right at the threshold counts.
        model.set_params(threshold=shares[row])
        assert (model.predict(NEW) == (shares >= shares[row])).all()
        assert model.predict_one(NEW.row(row, named=True)) == 1
    model.set_params(threshold=0.1).save(tmp_path / "m.kigi")
    for copy in kigi.load(tmp_path / "m.kigi"), pickle.loads(pickle.dumps(model)):
        assert (copy.predict(NEW) == (shares >= 0.1)).all()
    assert (model.set_params(threshold=None).predict(NEW) == (shares > 0.5)).all()


def test_rules_and_explanations_name_the_class_that_is_predicted():
    tree = CLASSIFIERS[0](threshold=0.15).fit(X, Y)
    shares = tree.predict_proba(NEW)[:, 1]
    row = int(np.argmax((shares > 0.15) & (shares < 0.5)))
    said = f"1 ({shares[row]:.1%})".replace(".0%", "%")
    assert said in tree.rules()
    assert said in tree.explain(NEW[row]).sentence()
    assert str(tree.trace(X, Y))


@pytest.mark.parametrize("name", [name for name in MODELS if "threshold" in name])
def test_the_exports_are_tried_on_rows_that_the_threshold_decides(name):
    model, _, (answers, shares) = case(name)
    assert ((answers == model.classes[1]) == (shares[:, 1] >= model.threshold)).all()
    assert (answers != model.classes[shares.argmax(axis=1)]).any()


def test_it_needs_two_classes_and_a_probability():
    with pytest.raises(ValueError, match="exactly two classes"):
        kigi.DecisionTreeClassifier(threshold=0.3).fit(X, X["plan"])
    with pytest.raises(ValueError, match="threshold"):
        kigi.DecisionTreeClassifier(threshold=30).fit(X, Y)


@pytest.mark.parametrize("make", CLASSIFIERS[::3])
@pytest.mark.parametrize("positive", [0, 1])
def test_a_chosen_threshold_is_the_best_of_all(make, positive):
    model = make(n_jobs=1).fit(X, Y)
    evaluation, actual = model.evaluate(NEW, NEW_Y, positive), NEW_Y.to_numpy() == positive
    shares = model.predict_proba(NEW)[:, positive]
    choices = shares >= np.r_[np.unique(shares[shares > 0]), 1][:, np.newaxis]

    def flagged(**aim):
        return model.set_params(threshold=evaluation.threshold_for(**aim)).predict(NEW) == positive

    def cost(flags):
        return 7 * (actual & ~flags).sum(axis=-1) + 2 * (flags & ~actual).sum(axis=-1)

    assert cost(flagged(costs=(7, 2))) == cost(choices).min()
    enough = choices[choices[:, actual].mean(axis=1) >= 0.8]
    assert (flagged(recall=0.8) == enough[-1]).all()
