"""What every learner takes and gives, so that an estimator calls them all in one way."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.records import Recorder


class Learned(NamedTuple):
    model: Model
    attributes: Mapping[str, Any] = {}  # What else the estimator shows, such as `ccp_alpha_`.


class Learner(Protocol):
    """An algorithm with its settings bound. It writes its steps into any `recorder`."""

    def __call__(
        self, data: TrainingSet, *, threads: int, recorder: Recorder | None
    ) -> Learned: ...
