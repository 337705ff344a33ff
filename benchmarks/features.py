"""Raw tables given as they are, beside pipelines that a careful user would make by hand."""

from typing import Any

import kigi
from benchmarks.support.harness import THREADS, case
from benchmarks.support.raw_tables import FURTHER_RAW_TABLES, RAW_TABLES, RawTable


def booster(has_classes: bool, threads: int = THREADS, **parameters: Any) -> Any:
    kind = kigi.GradientBoostingClassifier if has_classes else kigi.GradientBoostingRegressor
    return kind(n_jobs=threads, **parameters)


def skrub_and_catboost(table: RawTable, threads: int = THREADS) -> Any:
    import catboost
    from sklearn.pipeline import make_pipeline
    from skrub import DatetimeEncoder, StringEncoder, TableVectorizer

    kind = catboost.CatBoostClassifier if table.has_classes else catboost.CatBoostRegressor
    vectorizer = TableVectorizer(
        datetime=DatetimeEncoder(add_weekday=True, add_day_of_year=True),
        high_cardinality=StringEncoder(random_state=0),
    )
    model = kind(thread_count=threads, verbose=0, allow_writing_files=False)
    return make_pipeline(vectorizer, model)


def tfidf(column: str, has_classes: bool, by_character: bool = False) -> Any:
    """Of words and pairs of words or, for Japanese, of up to three characters."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegressionCV, Ridge
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    grams = {"analyzer": "char", "ngram_range": (1, 3)} if by_character else {"ngram_range": (1, 2)}
    model = GridSearchCV(Ridge(), {"alpha": [0.3, 1, 3, 10]})
    if has_classes:
        model = LogisticRegressionCV(Cs=[1, 4, 16, 64], scoring="neg_log_loss", max_iter=300)
    text = FunctionTransformer(lambda X: X[column].fillna(""))
    return make_pipeline(text, TfidfVectorizer(min_df=2, sublinear_tf=True, **grams), model)


def peers(table: RawTable, threads: int = THREADS) -> dict[str, Any]:
    models = {"skrub": skrub_and_catboost(table, threads)}
    if table.text:
        models["TF-IDF"] = tfidf(table.text, table.has_classes, table.name.startswith("messages"))
    return models


@case("features/loss", RAW_TABLES)
@case("features/further", FURTHER_RAW_TABLES)
def losses(tables: list[RawTable]) -> None:
    for table in tables:
        X, y, *later = table.split()
        ours = {
            "kigi": booster(table.has_classes),
            "no features": booster(table.has_classes, derive=False),
        }
        found = {
            name: table.loss(model.fit(X, y), *later)
            for name, model in (ours | peers(table)).items()
        }
        best = min(loss for name, loss in found.items() if name not in ours)
        told = ", ".join(f"{name} {loss:.5g}" for name, loss in found.items())
        print(f"  {table.name}: {found['kigi'] / best:.3f} of the best peer's ({told})", flush=True)
