"""The feature stage: from a training set, the same rows with features after their columns."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from kigi.features.encode import values_of
from kigi.features.feature import with_features
from kigi.features.words import is_free_text
from kigi.learn.features.cross_fitting import CrossFitting
from kigi.learn.features.dates import date_features
from kigi.learn.features.labels import label_features
from kigi.learn.features.settings import Derived, FeatureSettings
from kigi.learn.features.text import phrase_columns, text_features, texts_of
from kigi.learn.training import TrainingSet, with_shared_blanks
from kigi.table.schema import Column
from kigi.table.table import Table


def derive(data: TrainingSet, settings: FeatureSettings, threads: int) -> TrainingSet:
    if data.table.is_sparse or not settings.families:
        return data
    folds, families = CrossFitting(data, settings), settings.families
    texts = cache(partial(texts_of, data.table))
    derived: list[Derived] = []
    free_text: list[int] = []
    if "calendar" in families:
        derived += date_features(data, settings)
    if "words" in families:
        free_text = phrase_columns(data, settings, is_free_text)
        derived += text_features(data, texts, folds, settings, threads)
    if "labels" in families and settings.for_boosting:
        derived += label_features(data, folds, free_text)
    if not (derived or free_text):
        return data

    inputs, columns = data.table.values, list(data.table.schema.columns)
    values = np.empty((data.n_rows, len(columns) + len(derived)), order="F")
    values[:, : len(columns)] = inputs
    for index, (feature, out_of_fold) in enumerate(derived, len(columns)):
        values[:, index] = values_of(feature, inputs, texts) if out_of_fold is None else out_of_fold
    for index in free_text:  # The model keeps none of its sentences.
        columns[index], values[:, index] = Column(columns[index].name, "words"), np.nan
    schema = replace(data.table.schema, columns=tuple(columns))
    table = Table(with_features(schema, [own.feature for own in derived]), values)
    table = table.noting_blanks() if data.comm.is_local else with_shared_blanks(table, data.comm)
    return replace(data, table=table)
