"""What a model has to say beside its forecasts."""

import numpy as np

from kigi.explain.text.forecast import summary
from kigi.explain.text.formatting import plain
from kigi.forecast.model import ForecastModel
from kigi.model.forecast import Forecast
from kigi.words import say


def summary_of(model: ForecastModel | Forecast, forecast: Forecast, lang: str) -> str:
    return summary(forecast, lang, [] if isinstance(model, Forecast) else notes_of(model, lang))


def notes_of(model: ForecastModel, lang: str) -> list[str]:
    panel, notes = model.groups[0].panel, []
    if panel.timeline.has_periods:
        how = "count" if model.roles.counts else "mean" if panel.is_mean else "sum"
        notes.append(say(f"forecast.by_{how}", lang))
    if panel.has_zeros:
        notes.append(say("forecast.zeros", lang))
    if (unfinished := panel.unfinished) is not None:
        notes.append(say("forecast.unfinished", lang, time=plain(panel.timeline.text(unfinished))))
    if any(np.ptp(group.panel.origins[group.panel.live]) for group in model.groups):
        notes.append(say("forecast.own_ends", lang))
    if model.roles.known:
        names = ", ".join(plain(column.name) for column in model.roles.known)
        notes.append(say("forecast.known", lang, columns=names))
    if (holidays := model.groups[0].learned.effects.dates.holidays) is None:
        pass
    elif holidays.country:
        notes.append(say("forecast.country", lang, country=plain(holidays.country)))
    else:
        notes.append(say("forecast.own_holidays", lang, count=len(holidays.days)))
    return notes + [say("forecast.unused", lang, column=plain(name)) for name in model.unused]
