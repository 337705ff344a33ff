"""`kigi trace`: how a model was grown, or how one row walks down it."""

from typing import Annotated, Any

from typer import Option

from kigi.cli.data import DataFile
from kigi.cli.detectors import explain_verdicts, is_detector
from kigi.cli.fitting.validation import as_fitted
from kigi.cli.forecasts import load_trees
from kigi.cli.options import ModelFile
from kigi.cli.output import language, result
from kigi.cli.progress import working
from kigi.errors import InputError

HELP = "trace.help"


def command(
    model: ModelFile,
    data: DataFile,
    node: Annotated[int | None, Option(metavar="N", help="trace.node_help")] = None,
    round_: Annotated[int | None, Option("--round", metavar="N", help="trace.round_help")] = None,
    row: Annotated[int | None, Option(metavar="N", help="trace.row_help")] = None,
    tree: Annotated[int | None, Option(metavar="N", help="trace.tree_help")] = None,
) -> None:
    if [node, round_, row].count(None) < 2:
        raise InputError("trace.one_part")
    if row is None and tree is not None:
        raise InputError("trace.tree_needs_row")
    estimator = load_trees(model, to_refit=row is None)
    if is_detector(estimator):
        if row is None:
            raise InputError("anomalies.no_picture")
        explain_verdicts(estimator, data, row, None)
        return
    with working("trace.working"):
        if row is None:
            text = _growth(estimator, data, node, round_)
        else:
            text = _walk(estimator, data, row, tree)
    result(text)


def _growth(estimator: Any, data: DataFile, node: int | None, round_: int | None) -> str:
    from kigi.estimators.base import inspected
    from kigi.inspection.trace import require_traceable

    require_traceable(inspected(estimator))
    X, y, groups = as_fitted(data, estimator)
    given = data.offsets_for(estimator) | ({} if groups is None else {"groups": groups})
    trace = estimator.trace(X, y, lang=language(), **given)
    trace._number_as_in_file(data.positions, data.sheet_rows)
    if round_ is not None:
        return str(trace.round(round_))
    return str(trace if node is None else trace.node(node))


def _walk(estimator: Any, data: DataFile, row: int, tree: int | None) -> str:
    values = data.row_for(estimator, row).row(0, named=True)
    return str(estimator.path(values, tree, language()))
