"""Boosted trees that put each group's rows in order."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from sklearn.utils import Tags

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.boosting.base import Boosting
from kigi.estimators.other_libraries.refusals import refusing_other_names
from kigi.estimators.parameters import one_of, whole
from kigi.estimators.supervised import EncodedTarget
from kigi.learn.boosting.lambdarank import LambdaRank
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.distributed.communicator import LOCAL, Communicator
from kigi.learn.ensemble.plan import AutomaticParameters
from kigi.learn.relevance import check_order, encode_queries, encode_relevance
from kigi.learn.screening import Screened, screen_weights
from kigi.learn.training import TrainingSet
from kigi.table.inputs import is_dask
from kigi.table.target import encode_weights, one_column

if TYPE_CHECKING:
    from kigi.explain.measures.evaluation import Evaluation

# One fold's NDCG peaks by luck, and early. Waiting longer gains one to three per cent.
_PATIENCE = 2.5


class GradientBoostingRanker(Boosting):
    """LambdaMART: boosted trees whose scores order the rows of each group, most relevant first.

    Args:
        ndcg_at: How many of a group's first places count in NDCG, which decides when to stop.

    The other parameters are those of `GradientBoostingClassifier`, but for `loss`, `class_weight`
    and `threshold`. `scoring` can only be "loss", and there is no linear start.
    `validation_loss_` is 1 - NDCG.
    """

    _fit_depth = 6
    _on_cluster = None  # A group's rows may lie on several workers.
    __metadata_request__score: ClassVar = {"groups": True, "offset": True}

    ndcg_at: Annotated[int, whole(1, 10**9)] = 10
    scoring: Annotated[Any, one_of("loss")] = "loss"  # Scorers know nothing of groups.
    linear_start: Annotated[bool | str, one_of("auto", False)] = "auto"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @refusing_other_names
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, eval_set: Any = None,
        callbacks: Any = None, offset: Any = None,
    ) -> Self:  # fmt: skip
        """Learn to order rows by `y`, their relevance, from 0 up.

        `groups` has one id a row, in any order. `eval_set` is `(X, y, groups)`: rows that decide
        when to stop. Without it, each booster of `n_estimators="auto"` holds out some groups.
        `callbacks` and `offset` are as for the other boosters.
        """
        return super().fit(X, y, sample_weight, groups, eval_set, callbacks, offset)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> float:
        """The mean NDCG of the groups whose rows differ in relevance."""
        if is_dask(X):
            raise InputError("evaluate.on_dask")
        scores, loss = self._scored(X, offset), LambdaRank(self.ndcg_at)
        scores = self.predict(X) if scores is None else scores
        y, queries = one_column(y, "y", len(scores)), encode_queries(groups, len(scores))
        weights = None if sample_weight is None else encode_weights(sample_weight, len(scores))
        check_order(queries, relevance := encode_relevance(y))
        loss.start(targets := LossTargets(relevance, weights, groups=queries))
        return float(1 - loss.mean_values(scores.reshape(1, 1, -1), targets)[0])

    def evaluate(
        self, X: Any, y: Any = None, positive: Any = None, lang: str = "en",
        sample_weight: Any = None, offset: Any = None, groups: Any = None,
    ) -> "Evaluation":  # fmt: skip
        """NDCG within `groups`, beside a random order's, and the columns that have shifted."""
        from kigi.inspection.evaluate import evaluate

        return evaluate(self._inspected(), X, y, positive, lang, sample_weight, offset, groups)

    def _targets(self, y: Any, weights: Array | None, comm: Communicator = LOCAL) -> EncodedTarget:
        return encode_relevance(y), weights, None

    def _groups(self, groups: Any, n_rows: int) -> Array:
        return encode_queries(groups, n_rows)

    def _screen_targets(self, data: TrainingSet) -> Screened:
        """A rare high grade is what a ranker is there to find."""
        return screen_weights(data)

    def _automatic_parameters(self) -> AutomaticParameters:
        return replace(super()._automatic_parameters(), linear=False, patience=_PATIENCE)

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        for rows in filter(None, (data, given)):
            check_order(rows.groups, rows.target, data.target_name)
        return LambdaRank(int(self.ndcg_at))

    def _held_out_set(self, eval_set: Any, data: TrainingSet) -> TrainingSet:
        if len(eval_set) != 3:
            raise InputError("losses.ranking_eval_set")
        rows = super()._held_out_set(eval_set[:2], data)
        return replace(rows, groups=encode_queries(eval_set[2], rows.n_rows))

    def _held_out_targets(
        self, y: Any, weights: Array | None, data: TrainingSet
    ) -> tuple[Array, Array | None]:
        return encode_relevance(y), weights
