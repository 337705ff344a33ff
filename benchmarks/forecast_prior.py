"""Fits `kigi/forecast/prior.json`: `python -m benchmarks.forecast_prior`, after any change to the
windows. It reads only the odd-numbered series of M1, M3 and Tourism, so the rest stay a fair test.
"""

import json
from pathlib import Path

import numpy as np

import kigi.forecast
from benchmarks.support.competitions import groups
from kigi.forecast.series.calendar import Months
from kigi.forecast.series.histories import Histories
from kigi.forecast.series.timeline import Timeline
from kigi.forecast.windows import baselines, seasons_of
from kigi.kernels.smoothing.window import ALTERNATIVES, BASELINE, SCALE, TRAITS
from kigi.table.dates.column import TimeStyle

HORIZONS_BACK = {0: 3, 0.5: 1, 1: 1, 2: 1}  # Each origin's weight.
PENALTY = 0.004


def rows_of(series, season):
    """Features, scaled errors, and weights under which their mean size is the MASE."""
    horizon, whole = len(series[0][1]), [np.concatenate(both) for both in series]
    sizes, values = np.array([*map(len, whole)]), np.concatenate(whole)
    histories = Histories(sizes, sizes - 1, values, np.zeros((len(values), 0)))
    timeline = Timeline(Months(12 // season, 0, (1,)), TimeStyle("date"), 0)
    chosen = [
        (i, n - 1, weight / np.abs(past[season:n] - past[: n - season]).mean())
        for i, (past, _) in enumerate(series)
        for back, weight in HORIZONS_BACK.items()
        if (n := len(past) - int(back * horizon)) >= max(2 * season + 2, 9)
    ]
    owners, origins, weights = map(np.array, zip(*chosen, strict=True))
    seasons = seasons_of(timeline, sizes.max())
    windows = baselines(histories, values, owners, origins, timeline, seasons, horizon)
    actual = values[(histories.bounds[owners] + origins)[:, None] + np.arange(1, horizon + 1)]
    steps = windows.transpose(0, 2, 1)
    traits = np.insert(steps[..., TRAITS:], 0, 1, axis=2)
    features = traits[..., None] * steps[..., None, ALTERNATIVES:TRAITS]
    scale = windows[:, SCALE]
    weights = np.minimum(scale * weights[:, None], 10).ravel()
    errors = ((actual - windows[:, BASELINE]) / scale).ravel()
    return features.reshape(len(errors), -1), errors, weights / weights.sum() * len(series) ** 0.5


def least_absolute_errors(X, y, weights):
    coefficients = np.zeros(X.shape[1])
    for _ in range(10):
        weighted = X.T * (weights / weights.sum() / np.maximum(np.abs(y - X @ coefficients), 0.3))
        coefficients = np.linalg.solve(weighted @ X + PENALTY * np.eye(X.shape[1]), weighted @ y)
    return coefficients


def main():
    lines = []
    for wanted in (1, 4, 12):
        parts = [rows_of(some[1::2], season) for _, season, some in groups() if season == wanted]
        weights = least_absolute_errors(*map(np.concatenate, zip(*parts, strict=True)))
        rows = (weights.round(3) + 0.0).reshape(-1, TRAITS - ALTERNATIVES).tolist()
        lines.append(f'"{wanted}": [\n  ' + ",\n  ".join(map(json.dumps, rows)) + "\n]")
    Path(kigi.forecast.__file__).with_name("prior.json").write_text("{" + ", ".join(lines) + "}\n")


if __name__ == "__main__":
    main()
