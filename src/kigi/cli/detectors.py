"""What the commands do with an anomaly detector, fitted or saved."""

from collections import Counter
from pathlib import Path
from typing import Any

from kigi.cli.data import DataFile, NewColumns, write_frames
from kigi.cli.flags import refuse_flags_except
from kigi.cli.output import language, note, result, tell
from kigi.cli.progress import working
from kigi.errors import InputError

_ROWS_EXPLAINED = 2_000


def is_detector(estimator: Any) -> bool:
    return hasattr(getattr(estimator, "model_", None), "checks")


def verdicts(estimator: Any, X: Any, lang: str, as_prediction: bool) -> dict[str, Any]:
    """The columns to write beside some rows. An isolation forest serves too."""
    import numpy as np

    if is_detector(estimator):  # Scored once, for both.
        findings = estimator._findings(X)
        scores, anomalies = 0.0 - findings.outlier_score, findings.anomalies(None, lang)
    else:
        scores, anomalies = estimator.score_samples(X), estimator.anomalies(X, lang=lang)
    flagged, reasons = np.zeros(len(X), bool), np.full(len(X), "", object)
    for anomaly in anomalies:
        flagged[anomaly.row], reasons[anomaly.row] = True, anomaly.text
    verdict = {"prediction": np.where(flagged, -1, 1)} if as_prediction else {"anomaly": flagged}
    return {**verdict, "anomaly_score": scores, "reasons": reasons}


def write_verdicts(
    estimator: Any, data: DataFile, out: Path | None, as_prediction: bool = True,
    scheduler: str | None = None, oddest: slice | None = None,
) -> None:  # fmt: skip
    """With `oddest`, that part of the rows in order of their scores."""
    lang = language()

    def of_batch(X: Any) -> dict[str, Any]:
        return verdicts(estimator, X, lang, as_prediction)

    in_time = getattr(estimator.model_, "timeline", None)
    if scheduler is None:
        # A row's neighbours may be in any batch.
        columns = _handed_out(of_batch(data.read_for(estimator))) if in_time else of_batch
        if oddest is None:
            data.write_with(estimator, columns, out)
        else:
            _write_oddest(estimator, data, columns, out, oddest)
    elif in_time:
        raise InputError("anomalies.series_on_cluster")
    elif oddest is not None:
        raise InputError("validation.not_on_cluster", option="--sort")
    else:
        from kigi.cli.on_cluster import write_with
        from kigi.cluster.monitor import connected

        with connected(scheduler):
            write_with(data, estimator, of_batch, out)


def _write_oddest(
    estimator: Any, data: DataFile, columns: NewColumns, out: Path | None, oddest: slice
) -> None:
    import polars as pl

    with data.appended(estimator, columns, out, False, False) as joined:
        table, score = pl.concat(joined.frames(), how="vertical_relaxed"), pl.nth(-2)
        table = table.filter(score.is_not_null()).sort(score, maintain_order=True)
        write_frames([table[oddest]], out, joined.style)


def predict_verdicts(
    detector: Any, data: DataFile, out: Path | None, scheduler: str | None, sort: bool,
    top: int | None,
) -> None:  # fmt: skip
    refuse_flags_except("anomalies.not_for_detector", "--out", "--scheduler", "--sort", "--top")
    if top is not None and top < 1:
        raise InputError("ranked.too_few", option="--top", value=top)
    with working("command.predicting"):
        oddest = slice(top) if sort or top else None
        write_verdicts(detector, data, out, scheduler=scheduler, oddest=oddest)


def _handed_out(columns: dict[str, Any]) -> NewColumns:
    done = 0

    def next_rows(X: Any) -> dict[str, Any]:
        nonlocal done
        done += len(X)
        return {name: values[done - len(X) : done] for name, values in columns.items()}

    return next_rows


def explain_verdicts(detector: Any, data: DataFile, row: int | None, out: Path | None) -> None:
    """One row against what was expected, every row's reasons as a file, or the columns blamed."""
    from kigi.explain.anomaly.summary import row_text
    from kigi.explain.text.document import Row, TextTable, as_text

    refuse_flags_except("anomalies.not_for_detector", "--out", "--row")
    if row is not None:
        if out is not None:
            raise InputError("anomalies.no_picture")
        X, place = data.row_for(detector, row), 0
        if detector.model_.timeline:
            X, place = data.read_for(detector), row
        result(row_text(detector._findings(X), place, language()))
    elif out is not None:
        with working("anomalies.working"):
            write_verdicts(detector, data, out)
    else:
        with working("anomalies.working"):
            findings = detector._findings(data.read_for(detector))
            found = findings.anomalies_at(findings.oddest(None)[:_ROWS_EXPLAINED], language())
        counts = Counter(own.reasons[0].column for own in found if own.reasons)
        rows = [Row([name, f"{count:,}"]) for name, count in counts.most_common()]
        headings = [tell("anomalies.column_heading"), tell("anomalies.blamed_heading")]
        result(as_text([TextTable(headings, "<>", rows)]) if rows else tell("anomalies.no_blame"))
        note("explain.row_hint")


def show_detector(detector: Any, out: Path | None) -> None:
    refuse_flags_except("anomalies.not_for_detector", "--out")
    if out is not None:
        raise InputError("anomalies.no_picture")
    result(detector.summary(language()))
