"""`kigi explain`: how much each column adds to one row's prediction, or to all of them."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kigi.cli.data import DataFile, prediction_columns
from kigi.cli.detectors import explain_verdicts, is_detector
from kigi.cli.forecasts import answer_rows, is_forecaster
from kigi.cli.options import ModelFile, out_option
from kigi.cli.output import language, note, result
from kigi.cli.progress import working
from kigi.errors import InputError

HELP = "explain.help"
_RANKED_ROWS = 2_000  # Enough to settle a mean to within a few percent.
_RANKED_INTERACTIONS = 50_000_000  # 400 MB.


def command(
    model: ModelFile,
    data: DataFile,
    row: Annotated[int | None, Option(metavar="N", help="explain.row_help")] = None,
    label: Annotated[
        str | None, Option("--class", "--output", metavar="LABEL", help="explain.class_help")
    ] = None,
    out: Annotated[Path | None, out_option("FILE", "explain.out_help")] = None,
    interactions: Annotated[
        bool, Option("--interactions", help="explain.interactions_help")
    ] = False,
) -> None:
    from kigi.estimators.fitted import open_fitted

    if is_forecaster(estimator := open_fitted(model)):
        answer_rows(estimator, data, out, with_parts=True)
    elif is_detector(estimator):
        explain_verdicts(estimator, data, row, out)
    elif row is not None:
        _explain_row(estimator, data, row, label, out, interactions)
    elif label is not None:
        raise InputError("explain.class_needs_row")
    elif out is None:
        _rank_columns(estimator, data, interactions)
    else:
        _write_values(estimator, data, out, interactions)


def _explain_row(
    estimator: Any, data: DataFile, row: int, label: Any, out: Path | None, interactions: bool
) -> None:
    table = data.row_for(estimator, row)
    with working("explain.working"):
        explanation = estimator.explain(table, language(), interactions)
        text = explanation.text(0, label)
    if out is not None:
        explanation.plot(0, label).save(out)
    result(text)
    if out is not None:
        note("command.wrote", path=out)


def _rank_columns(estimator: Any, data: DataFile, interactions: bool) -> None:
    from kigi.explain.shap.interactions import values_per_row

    table, most = data.read_for(estimator), _RANKED_ROWS
    if interactions:
        most = min(most, 1 + _RANKED_INTERACTIONS // values_per_row(estimator.model_))
    ranked = table.sample(most, seed=0) if len(table) > most else table
    with working("explain.working"):
        text = estimator.explain(ranked, language(), interactions).ranking()
    result(text)
    if len(ranked) < len(table):
        note("explain.sampled", count=len(ranked), total=len(table))
    note("explain.row_hint")


def _write_values(estimator: Any, data: DataFile, out: Path, interactions: bool) -> None:
    from kigi.explain.shap.score_names import measure_name

    with working("explain.working"):
        data.write_with(estimator, lambda X: _shap_columns(estimator, X, interactions), out)
    if estimator.model_.n_outputs == 1:  # With several, each heading names its class.
        note("explain.written", score=measure_name(estimator.model_, language()))


def _shap_columns(estimator: Any, X: Any, interactions: bool) -> dict[str, Any]:
    from kigi.explain.shap.pairs import pair_columns

    explanation = estimator.explain(X, interactions=interactions)
    values, bases = explanation.values, explanation.base_values
    if values.ndim == 2:
        outputs = {"": (values, bases)}
    else:
        labels = enumerate(estimator.model_.output_names or estimator.classes_.tolist())
        outputs = {f"[{label}]": (values[:, :, k], bases[:, k]) for k, label in labels}
    columns = prediction_columns(estimator, X)
    for output, (tag, (shap, base)) in enumerate(outputs.items()):
        columns[f"base_value{tag}"] = base
        names = [f"shap{tag}_{name}" for name in explanation.feature_names]
        columns.update(zip(names, shap.T, strict=True))
        if interactions:
            columns |= pair_columns(estimator.model_, explanation._pairs[..., output], tag)
    return columns
