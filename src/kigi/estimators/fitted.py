"""What needs only a fitted model. With this alone, the command starts without scikit-learn."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kigi.arrays import Array
from kigi.estimators.dask_support import by_partition
from kigi.estimators.saving import estimator_from, habits_from, saved_model
from kigi.features.encode import encode, encode_row
from kigi.kernels.runtime.threads import thread_count
from kigi.model.checks import require
from kigi.model.file import read_file
from kigi.model.model import Model
from kigi.model.offsets import with_own_offset
from kigi.model.outputs import with_sorted_quantiles
from kigi.model.serving.intervals import intervals
from kigi.model.serving.predict import answer, answers, linked, predict_input, score_row, unchanged
from kigi.model.serving.predictor import Finish, predictor_of
from kigi.model.tree import Tree
from kigi.table.atomic import PathLike
from kigi.table.table import Table
from kigi.words.shown import shown_as_text

if TYPE_CHECKING:
    import polars as pl

    from kigi.explain.attribution import Explanation
    from kigi.explain.measures.evaluation import Evaluation
    from kigi.explain.picture import Picture


class Fitted:
    """What every fitted model can do."""

    model_: Model
    n_jobs: int | None

    @property
    def _model(self) -> Model:
        return self.model_

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _encode(self, X: Any) -> Table:
        return encode(X, self._model.schema, type(self).__name__, threads=self._threads)

    def _raw(self, X: Any, finish: Finish = unchanged) -> Array:
        return predict_input(self._model, X, finish, self._threads, type(self).__name__)

    def _raw_one(self, row: Any) -> Array:
        model = self._model
        if not model.schema.features:
            return score_row(model, encode_row(row, model.schema))
        predictor = predictor_of(model)
        return score_row(model, encode_row(row, predictor.encoded, predictor.unused))

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the total gain."""
        return self._model.importances()

    @by_partition
    def predict(self, X: Any) -> Array:
        """The class or number predicted for each row of `X`."""
        return self._raw(X, answers)

    @by_partition
    def predict_raw(self, X: Any) -> Array:
        """The score before the link: one number a row, or rows × outputs if there are several."""
        raw = self._raw(X)
        return raw[:, 0] if raw.shape[1] == 1 else raw

    def predict_one(self, row: Any) -> Any:
        """`predict` for one dict or sequence of raw values."""
        return answer(self._model, self._raw_one(row))

    # The readers of a model are imported on first use, which keeps fitting quick to start.

    @shown_as_text
    def rules(
        self,
        tree: int | None = None,
        lang: str = "en",
        max_depth: int | None = None,
        max_labels: int | None = 12,
        positive: Any = None,
    ) -> str:
        """One tree as text, folding levels below `max_depth` and categories past `max_labels`.

        Every node shows the rate and lift of the class `positive`, or by default of a rare class.
        An additive model gives all of its tables, unless a tree or a depth is asked for.
        """
        from kigi.explain.additive.text import additive_rules
        from kigi.explain.text.rules import rules

        if (shown := self._shown_tree(tree, max_depth)) is None:
            return additive_rules(self._model, lang, positive)
        return rules(self._model, shown, lang, max_depth, max_labels, positive)

    @shown_as_text
    def path(self, row: Any, tree: int | None = None, lang: str = "en") -> str:
        """One row's walk down a tree, or its points in each table of an additive model."""
        from kigi.explain.additive.text import additive_path
        from kigi.explain.text.path import path

        if (shown := self._shown_tree(tree)) is None:
            return additive_path(self._model, row, lang)
        return path(self._model, shown, row, lang)

    def plot(
        self, tree: int | None = None, row: Any = None, lang: str = "en",
        max_depth: int | None = None, positive: Any = None,
    ) -> "Picture":  # fmt: skip
        """One tree as an SVG picture, with the path of `row` marked and deeper levels folded.

        An additive model gives a chart of each table, unless a tree or a depth is asked for.
        """
        if (shown := self._shown_tree(tree, max_depth)) is None:
            from kigi.explain.additive.picture import additive_plot

            return additive_plot(self._model, row, lang, positive)
        from kigi.explain.svg.plot import plot

        return plot(self._model, shown, row, lang, max_depth, positive)

    def _shown_tree(self, tree: int | None, max_depth: int | None = None) -> Tree | None:
        if tree is None and max_depth is None and self._model.additive is not None:
            return None
        return self._model.tree_at(0 if tree is None else tree)

    def segments(self, positive: Any = None, lang: str = "en") -> "pl.DataFrame":
        """A single tree's leaves, best first: their conditions, estimates, intervals and lifts."""
        from kigi.explain.segments.table import frame_of, segments_by_target

        return frame_of(segments_by_target(self._model, positive, lang))

    def explain(self, X: Any, lang: str = "en", interactions: bool = False) -> "Explanation":
        """Exact SHAP values of a table or of one row, which add up to `predict_raw`.

        With `interactions`, also those of each pair of columns.
        """
        from kigi.explain.attribution import explain

        return explain(self._model, X, lang, self._threads, interactions)

    def export(self, target: str, **options: Any) -> str | bytes:
        """The model as "python", "javascript", "c", "sql" or "excel" text, or as "onnx" bytes.

        For an additive model, "excel" with `workbook=True` gives the bytes of an .xlsx file.
        """
        from kigi.export import export

        if target == "excel" and options.pop("workbook", False):
            from kigi.inspection.workbook import workbook

            return workbook(self._model, **options)
        return export(self._model, target, **options)


class Opened(Fitted):
    """The trees in a model file, without the estimator that could fit them again."""

    def __init__(self, document: Mapping[str, Any]) -> None:
        self.model_ = with_own_offset(saved_model(document))
        self.file_habits_ = habits_from(document)
        self.classes_, self.n_jobs = self.model_.classes, document["parameters"].get("n_jobs")
        require(isinstance(self.n_jobs, int | None), "unknown number of threads")
        self.outlier_rows_ = dict(document["fitted"]).get("outlier_rows_", ())

    def predict_proba(self, X: Any) -> Array:
        return self._raw(X, linked)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Array, Array]:
        return intervals(self._model, X, coverage, self._threads, type(self).__name__)

    def evaluate(
        self, X: Any, y: Any, positive: Any, lang: str, groups: Any = None
    ) -> "Evaluation":
        from kigi.inspection.evaluate import evaluate
        from kigi.inspection.interface import Inspected

        model = with_sorted_quantiles(self._model)
        known = Inspected(self, model, self._threads, self.outlier_rows_)
        return evaluate(known, X, y, positive, lang, groups=groups)


def open_fitted(path: PathLike) -> Any:
    """An `Opened`, or a forecaster, which has no trees."""
    return read_file(path, lambda held: (Opened if "model" in held else estimator_from)(held))
