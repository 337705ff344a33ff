"""How a model was grown, from the records that its learner kept."""

from kigi.explain.trace.trace import Trace

__all__ = ["Trace"]
