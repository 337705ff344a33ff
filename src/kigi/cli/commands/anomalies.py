"""`kigi anomalies`: the odd rows of a table, each with its reasons."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import kigi
from kigi.cli.data import DataFile
from kigi.cli.detectors import is_detector, write_verdicts
from kigi.cli.options import Ignored, Kept, Settings, out_option
from kigi.cli.output import language, note, remark, result, save_and_note, tell
from kigi.cli.progress import working
from kigi.cli.settings import configured
from kigi.errors import InputError

HELP = "anomalies.help"
_MOST_SHOWN, _MOST_REPORTED = 20, 100


def command(
    data: DataFile,
    out: Annotated[Path | None, out_option("FILE", "anomalies.out_help")] = None,
    top: Annotated[int | None, Option(metavar="N", min=1, help="anomalies.top_help")] = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="anomalies.save_help")] = None,
    settings: Settings = None,
    ignore: Ignored = None,
    keep: Kept = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="anomalies.time_help")] = None,
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="anomalies.by_help")] = None,
    report: Annotated[Path | None, Option(metavar="PAGE", help="anomalies.report_help")] = None,
    model: Annotated[
        Literal["detector", "isolation"], Option(help="anomalies.model_help")
    ] = "detector",
) -> None:
    from kigi.io.write import check_room

    given = {"--time": time, "--by": by, "--report": report}
    if model == "isolation" and (option := next(filter(given.get, given), None)):
        raise InputError("anomalies.needs_detector", option=option)
    if by and time is None:
        raise InputError("anomalies.by_needs_time")
    series = [] if time is None else [time, *(by or ())]
    table, X = _read(data, ignore or [], [*(keep or ()), *series])
    check_room(out, [len(X)])
    if model == "isolation":
        estimator, options = kigi.IsolationForest(), {}
    else:
        estimator = kigi.AnomalyDetector(keep=_spelled(keep or [], X) or None)  # type: ignore[assignment]
        names = _spelled(series, X)
        options = {"time": names[0], "by": names[1:]} if names else {}
    estimator = configured(estimator, settings)
    with working("anomalies.working"):
        estimator.fit(X, **options).file_habits_ = data.found.dialect_for(X.columns)
        count, shown = _found(estimator, X, top)
        if save is not None:
            save_and_note(estimator, save)
        if out is not None:
            write_verdicts(estimator, data, out, as_prediction=False)
        if report is not None:
            whole = table.with_columns(X)
            page = estimator.report(whole, language(), top or _MOST_REPORTED, data.sheet_rows)
            save_and_note(page, report)
    remark("")
    key, places = "anomalies.found" if count else "anomalies.none", 3 if model == "isolation" else 1
    result(tell(key, count=count, total=len(X), cutoff=f"{estimator.offset_:.{places}f}") + "\n")
    result(
        _listing(
            shown, count, data.sheet_rows, places, list(map(X.get_column, _spelled(series, X)))
        )
    )
    remark("")
    note("anomalies.numbering")
    if count > len(shown):
        note("anomalies.more", count=count - len(shown))


def _read(data: DataFile, ignored: list[str], kept: list[str]) -> tuple[Any, Any]:
    """The whole table, and the columns worth reading."""
    from kigi.cli.fitting.choosing import features_of
    from kigi.cli.fitting.summary import columns_text

    with working("fit.reading"):
        table = data.read(ignored=ignored)
    if table.is_empty():
        raise InputError("table.no_rows")
    X = features_of(table, kept)
    note("fit.read", rows=len(X), count=X.width, path=data.path)
    remark(columns_text(X))
    return table, data.declared(X)


def _found(estimator: Any, X: Any, top: int | None) -> tuple[int, list[Any]]:
    """How many rows are anomalies, and the rows to list."""
    from kigi.explain.anomaly.findings import SHOWN_WHEN_NONE

    if not is_detector(estimator):
        count = int((estimator.predict(X) < 0).sum())
        n_shown = top or min(count, _MOST_SHOWN) or SHOWN_WHEN_NONE
        return count, estimator.anomalies(X, n_shown, language())
    findings = estimator._findings(X)
    rows = findings.oddest(top) if top else findings.worth_showing(_MOST_SHOWN)
    return int(findings.is_flagged.sum()), findings.anomalies_at(rows, language())


def _spelled(names: list[str], X: Any) -> list[str]:
    """As the table spells them."""
    from kigi.io.names import positions_of

    return [X.columns[positions_of([name], X.columns)[0]] for name in names]


def _listing(
    shown: list[Any], flagged: int, sheet_rows: Any, digits: int, series: list[Any]
) -> str:
    """A line for each reason. Where ordinary rows are listed too, anomalies are marked."""
    from kigi.explain.text.document import Row, TextTable, as_text
    from kigi.explain.text.formatting import plain

    places = ["row"] if sheet_rows is None else ["sheet_row", "row"]
    rows = []
    for rank, anomaly in enumerate(shown):
        first, *others = [*map(str, anomaly.reasons)] or [anomaly.text]
        numbers = [anomaly.row] if sheet_rows is None else [sheet_rows[anomaly.row], anomaly.row]
        where = [plain(cells[anomaly.row]) for cells in series]
        cells = [*map(str, numbers), *where, f"{anomaly.score:.{digits}f}"]
        rows.append(Row([*cells, first], rank < flagged < len(shown)))
        rows += [Row([""] * len(cells) + [reason]) for reason in others]
    headings = [tell(f"anomalies.{name}_heading") for name in (*places, "score", "reasons")]
    headings[len(places) : len(places)] = (plain(cells.name) for cells in series)
    return as_text([TextTable(headings, ">" * len(places) + "<" * len(series) + "><", rows)])
