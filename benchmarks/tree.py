"""One tree beside scikit-learn's, which has one thread whatever it is given."""

import itertools
import tracemalloc
from collections import defaultdict

import numpy as np
import sklearn.tree

import kigi
from benchmarks.support.data import flights, generated
from benchmarks.support.harness import THREADS, case, fastest, race
from benchmarks.support.tasks import FURTHER_TASKS, TASKS, as_codes

TARGETS = {"2 classes": 2, "10 classes": 10, "regression": 0}


def fit_beside_peer(label, X, y, is_regression, peer_X=None, default=False, **settings):
    name = "DecisionTreeRegressor" if is_regression else "DecisionTreeClassifier"
    ours = getattr(kigi, name)(n_jobs=THREADS, ccp_alpha="cv" if default else 0, **settings)
    peer = getattr(sklearn.tree, name)(random_state=0, **settings)
    peer_X = X if peer_X is None else peer_X
    race(label, lambda: ours.fit(X, y), {"scikit-learn": lambda: peer.fit(peer_X, y)})


def continuous(n_rows, target, dtype):
    X, y = generated(n_rows, classes=TARGETS[target], dtype=dtype)
    for depth in (8, None):
        fit_beside_peer(f"depth {depth}", X, y, target == "regression", max_depth=depth)


for n_rows, target, dtype in itertools.product(
    (1_000, 10_000, 100_000, 1_000_000), TARGETS, ("float32", "float64")
):
    case(f"tree/{n_rows}/{target.replace(' ', '-')}/{dtype}", n_rows, target, dtype)(continuous)


def flight_tables(n_rows):
    """The frame, the same with text as ordinal codes (scikit-learn takes no text), and targets."""
    frame, delay = flights()
    frame = frame.sample(n_rows, random_state=0).sort_index() if n_rows else frame
    delay = delay[frame.index].to_numpy()
    deciles = np.searchsorted(np.quantile(delay, np.arange(1, 10) / 10), delay)
    targets = dict(zip(TARGETS, [(delay > 15).astype(int), deciles, delay], strict=True))
    return frame, np.ascontiguousarray(as_codes(frame), np.float32), targets


@case("tree/flights/10000", 10_000)
@case("tree/flights/all", None)
def tied(n_rows):
    _, X, targets = flight_tables(n_rows)
    for (target, y), depth in itertools.product(targets.items(), (8, None)):
        fit_beside_peer(f"{target}, depth {depth}", X, y, target == "regression", max_depth=depth)


@case("tree/frames")
def frames():
    """kigi reads the text as categories; scikit-learn is handed ready-made codes."""
    import polars as pl

    frame, codes, targets = flight_tables(None)
    for library, X in (("pandas", frame), ("Polars", pl.from_pandas(frame))):
        fit_beside_peer(library, X, targets["2 classes"], False, peer_X=codes)


@case("tree/default")
def cross_validated():
    """The folds' trees, the pruning and the shrinkage, beside scikit-learn's one unpruned tree."""
    for n_rows, (target, classes) in itertools.product((10_000, 100_000), TARGETS.items()):
        X, y = generated(n_rows, classes=classes)
        fit_beside_peer(f"{n_rows} rows, {target}", X, y, not classes, default=True)
    for n_rows in (10_000, 100_000, None):
        _, X, targets = flight_tables(n_rows)
        for target, y in targets.items():
            fit_beside_peer(
                f"{len(y)} flights, {target}", X, y, target == "regression", default=True
            )


@case("tree/settings")
def other_settings():
    (X, y), (_, quantity) = generated(30_000, classes=10), generated(30_000, classes=0)
    fit_beside_peer("entropy", X, y, False, criterion="entropy")
    fit_beside_peer("absolute error", X, quantity, True, criterion="absolute_error", max_depth=8)
    fit_beside_peer("31 leaves", X, y, False, max_leaf_nodes=31)
    fit_beside_peer("class weights", X, y, False, class_weight="balanced")
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    fit_beside_peer("20% blank", X, y, False)


@case("tree/growth")
def growth():
    """Time for each n log n, and the peak of allocated memory over the table's float64 size."""
    for n_rows, classes in itertools.product((10_000, 100_000, 1_000_000), (2, 0)):
        X, y = generated(n_rows, classes=classes, dtype=np.float64)
        kind = kigi.DecisionTreeClassifier if classes else kigi.DecisionTreeRegressor
        kind().fit(X[:100], y[:100])
        tracemalloc.start()
        seconds, _ = fastest(lambda: kind(n_jobs=THREADS).fit(X, y))  # noqa: B023
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        each = seconds / (n_rows * np.log2(n_rows)) * 1e9
        print(f"  {n_rows} rows, {kind.__name__}: {each:.0f} ns, memory {peak / X.nbytes:.1f}x")


@case("tree/accuracy")
def accuracy():
    """Held-out loss of the default tree, beside scikit-learn's default tree and a constant."""
    from sklearn.dummy import DummyClassifier, DummyRegressor

    wins, shares = 0, []
    for task in TASKS:
        X, y = task.load()
        kind = "Regressor" if task.is_regression else "Classifier"
        ours = getattr(kigi, f"DecisionTree{kind}")(n_jobs=THREADS)
        peer = getattr(sklearn.tree, f"DecisionTree{kind}")(random_state=0)
        constant = DummyRegressor() if task.is_regression else DummyClassifier()
        codes = as_codes(X)
        losses = [task.loss(*pair, y) for pair in ((ours, X), (peer, codes), (constant, codes))]
        wins += losses[0] < min(losses[1:])
        shares.append(ours.get_n_leaves() / peer.get_n_leaves())
        print(
            "  {}: kigi {:.4f}, scikit-learn {:.4f}, constant {:.4f};".format(task.name, *losses),
            f"{ours.get_n_leaves()} leaves against {peer.get_n_leaves()}",
        )
    print(
        f"  lowest on {wins} of {len(TASKS)}, with a median {np.median(shares):.1%} of the leaves"
    )


@case("tree/shrinkage")
def shrinkage():
    """Brier score or squared error, and accuracy or R², beside two plainer trees."""
    from sklearn.model_selection import train_test_split

    def judged(task, X, y, seed, **settings):
        kind = "Regressor" if task.is_regression else "Classifier"
        strata = None if task.is_regression else y
        X, new, y, truth = train_test_split(X, y, random_state=seed, stratify=strata)
        model = getattr(kigi, f"DecisionTree{kind}")(n_jobs=THREADS, **settings).fit(X, y)
        if task.is_regression:
            loss = np.square(model.predict(new) - truth).mean()
        else:
            shares = model.predict_proba(new)
            loss = np.square(shares - np.eye(shares.shape[1])[truth]).sum(axis=1).mean()
        return loss, model.get_n_leaves(), 100 * model.score(new, truth)

    rivals, ratios, leads = [{}, {"shrinkage": 0}, {"ccp_alpha": 0, "max_leaf_nodes": 16}], [], []
    for task in TASKS:
        X, y = task.load()
        default, plain, small = (
            np.mean([judged(task, X, y, seed, **own) for seed in range(3)], axis=0)
            for own in rivals
        )
        ratios.append(default[:2] / plain[:2])
        leads.append(default[2] - small[2])
    loss, leaves = np.transpose(ratios)
    print(f"  over shrinkage=0: loss {loss.mean():.3f}, at worst {loss.max():.3f};", end=" ")
    print(f"median leaves {np.median(leaves):.2f}; least lead on 16 leaves {min(leads):+.1f}")


def added_labels(y, n_labels, noise):
    """Labels that band the target under so much noise, or without `noise` are drawn at random."""
    rng, n_rows = np.random.default_rng(1), len(y)
    keys = rng.normal(size=n_rows) if noise is None else y / y.std() + rng.normal(0, noise, n_rows)
    bands = keys.argsort().argsort() * n_labels // n_rows
    return [f"k{code}" for code in rng.permutation(n_labels)[bands]]


@case("tree/labels")
def many_labels():
    """Points of accuracy or R² gained by an added text column, on up to 2,500 rows of a table."""
    from sklearn.model_selection import KFold, cross_val_score

    def score(model, X, y):
        return 100 * cross_val_score(model, X, y, cv=KFold(4, shuffle=True, random_state=0)).mean()

    gains = defaultdict(list)
    for task in TASKS + FURTHER_TASKS:
        X, y = task.load()
        if X.shape[1] > 35:
            continue
        X = X.sample(min(len(X), 2500), random_state=0)
        y, kind = y[X.index], "Regressor" if task.is_regression else "Classifier"
        models = {
            "tree": getattr(kigi, f"DecisionTree{kind}")(),
            "forest": getattr(kigi, f"RandomForest{kind}")(25),
        } | ({} if task.is_regression else {"C4.5": kigi.C45Classifier()})
        for name, model in models.items():
            without = score(model, X, y)
            for n_labels, noise in itertools.product((100, 1000, None), (None, 1)):
                with_it = X.assign(added=added_labels(y, n_labels or len(y), noise))
                gains[name, n_labels, noise].append(score(model, with_it, y) - without)
    for (name, n_labels, noise), own in gains.items():
        print(
            f"  {name}, {n_labels or 'distinct'} labels, {'signal' if noise else 'noise'}:",
            f"{np.mean(own):+.1f} on {len(own)} tables, at worst {min(own):+.1f}",
        )
