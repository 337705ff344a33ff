"""`kigi anomalies`: the odd rows of a table, each with its reasons."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kigi
from kigi.cli.data import DataFile
from kigi.cli.options import Ignored, Kept, Settings, out_option
from kigi.cli.output import language, note, remark, result, save_and_note, tell
from kigi.cli.progress import working
from kigi.cli.settings import configured
from kigi.errors import InputError

HELP = "anomalies.help"
_MOST_SHOWN, _SHOWN_WHEN_NONE = 20, 3


def command(
    data: DataFile,
    out: Annotated[Path | None, out_option("FILE", "anomalies.out_help")] = None,
    top: Annotated[int | None, Option(metavar="N", min=1, help="anomalies.top_help")] = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="anomalies.save_help")] = None,
    settings: Settings = None,
    ignore: Ignored = None,
    keep: Kept = None,
) -> None:
    from kigi.io.write import check_room

    X = _features(data, ignore or [], keep or [])
    check_room(out, [len(X)])
    forest = configured(kigi.IsolationForest(), settings)
    with working("anomalies.working"):
        forest.fit(X).file_habits_ = data.found.dialect_for(X.columns)
        count = int((forest.predict(X) < 0).sum())
        shown = forest.anomalies(X, top or min(count, _MOST_SHOWN) or _SHOWN_WHEN_NONE, language())
        if save is not None:
            save_and_note(forest, save)
        if out is not None:
            data.write_with(forest, lambda batch: _anomaly_columns(forest, batch), out)
    remark("")
    key = "anomalies.found" if count else "anomalies.none"
    result(tell(key, count=count, total=len(X), cutoff=f"{forest.offset_:.3f}") + "\n")
    result(_listing(shown, count, data.sheet_rows))
    remark("")
    note("anomalies.numbering")
    if count > len(shown):
        note("anomalies.more", count=count - len(shown))


def _features(data: DataFile, ignored: list[str], kept: list[str]) -> Any:
    from kigi.cli.choosing import features_of
    from kigi.cli.summary import columns_text

    with working("fit.reading"):
        table = data.read(ignored=ignored)
    if table.is_empty():
        raise InputError("table.no_rows")
    X = features_of(table, kept)
    note("fit.read", rows=len(X), count=X.width, path=data.path)
    remark(columns_text(X))
    return data.declared(X)


def _listing(shown: list[Any], flagged: int, sheet_rows: Any) -> str:
    """A line for each reason. Where ordinary rows are listed too, anomalies are marked."""
    from kigi.explain.text.document import Row, TextTable, as_text

    places = ["row"] if sheet_rows is None else ["row", "sheet_row"]
    rows = []
    for rank, anomaly in enumerate(shown):
        first, *others = [*map(str, anomaly.reasons)] or [""]
        numbers = [anomaly.row] if sheet_rows is None else [anomaly.row, sheet_rows[anomaly.row]]
        cells = [*map(str, numbers), f"{anomaly.score:.3f}"]
        rows.append(Row([*cells, first], rank < flagged < len(shown)))
        rows += [Row([""] * len(cells) + [reason]) for reason in others]
    headings = [tell(f"anomalies.{name}_heading") for name in (*places, "score", "reasons")]
    return as_text([TextTable(headings, ">" * len(places) + "><", rows)])


def _anomaly_columns(forest: Any, X: Any) -> dict[str, Any]:
    import numpy as np

    flagged, reasons = np.zeros(len(X), bool), np.full(len(X), "", object)
    for anomaly in forest.anomalies(X, lang=language()):
        flagged[anomaly.row], reasons[anomaly.row] = True, anomaly.text
    return {"anomaly": flagged, "anomaly_score": forest.score_samples(X), "reasons": reasons}
