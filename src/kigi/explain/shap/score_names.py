"""What SHAP values move, in words: a quantity, a class's score or its probability."""

from kigi.explain.text.predictions import class_names, class_phrase, score_name, was_given_weights
from kigi.model.model import Model
from kigi.words import say


def measure_name(model: Model, lang: str) -> str:
    """What the values move, such as "the log-odds of yes"."""
    if model.output_names:
        return score_name(model, [], lang)
    if model.n_outputs <= 2:
        return output_name(model, usual_class(model), lang)
    return say(f"explain.class_{'probabilities' if model.link == 'identity' else 'scores'}", lang)


def usual_class(model: Model) -> int:
    """The second of two classes, whose log-odds a booster's one output is. Otherwise 0."""
    return int(len(class_names(model)) == 2)


def probability_name(model: Model, position: int | None, lang: str) -> str:
    """Of one class, or of any."""
    if position is None:
        return say("explain.class_probabilities", lang)
    key = "weighted_probability" if was_given_weights(model) else "probability"
    return say(f"explain.{key}", lang, label=class_phrase(class_names(model)[position], lang))


def output_name(model: Model, position: int, lang: str) -> str:
    if model.task == "anomaly":
        return say("explain.path_length", lang)
    labels = class_names(model)[position : position + 1]
    if labels and model.link == "identity":
        return probability_name(model, position, lang)
    return score_name(model, labels or model.output_names[position : position + 1], lang)
