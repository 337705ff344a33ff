"""Several boosters as one model: the mean of their raw scores is still a sum of trees."""

import math
from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.features import Pair
from kigi.features.feature import with_features
from kigi.kernels.predict.route import LEAF
from kigi.learn.boosting.lambdarank import LambdaRank
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.record import tree_record
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.ensemble.inputs import Inputs
from kigi.learn.ensemble.members import FittedMember, Members
from kigi.learn.features.pairs import with_pairs
from kigi.learn.linear.start import blended
from kigi.learn.offsets import without_offsets
from kigi.learn.training import TrainingSet
from kigi.learn.vector.totals import shifts_to_keep_totals
from kigi.model.forest import Forest
from kigi.model.model import LinearTerm, Model
from kigi.model.records import MemberRecord, Recorder
from kigi.model.serving.predict import raw_scores
from kigi.table.schema import Schema

_ROWS_FOR_BLANKS = 1000


def averaged(fitted: list[FittedMember], inputs: Inputs, threads: int) -> Model:
    data, loss, share = inputs.data, inputs.loss, 1 / len(fitted)
    width, forests, terms = len(data.table.schema), [], []
    # The first member's pairs keep the numbers that they have in its logs for the trace.
    position = {pair: width + number for number, pair in enumerate(fitted[0].pairs)}

    def renumbered(features: Array, pairs: list[Pair]) -> Array:
        new = np.append(np.arange(width + len(pairs)), LEAF)
        for old in np.unique(features[features >= width]).tolist():
            new[old] = position.setdefault(pairs[old - width], width + len(position))
        return new[features]

    for own in fitted:
        trees = own.boosted.trees(share)
        if own.pairs:
            feature = renumbered(trees.arrays["feature"], own.pairs)
            trees = replace(trees, arrays={**trees.arrays, "feature": feature})
        forests.append(trees)
        if own.start is not None:
            weight = trees.arrays["weight"][trees.roots[-1]]
            term = _with_whole_gain(own.start.term, own, weight)
            terms.append((share, replace(term, features=renumbered(term.features, inputs.sums))))
    trees = Forest.joined(forests)
    bases = np.array([own.boosted.base if own.start is None else own.start.base for own in fitted])
    curve = fitted[0].monitor.curve(fitted[0].boosted.rounds, threads)
    base = bases.mean(axis=0).clip(bases.min(axis=0), bases.max(axis=0))
    return Model(
        schema_with(list(position), data), base, trees, loss.link, "loss", data.classes,
        data.target_name, blended(terms), curve=curve, weighted=data.weights is not None,
        ndcg_at=loss.ndcg_at if isinstance(loss, LambdaRank) else None,
        targets=data.target_names, quantiles=loss.quantiles,
    )  # fmt: skip


def schema_with(pairs: list[Pair], data: TrainingSet) -> Schema:
    schema = data.table.schema
    if not pairs:
        return schema

    def noted(rows: TrainingSet) -> tuple[int, ...]:
        return with_pairs(rows, pairs).table.noting_blanks(1).schema.often_blank

    blank = (own for own in data.on_sample(noted, _ROWS_FOR_BLANKS) if own >= len(schema))
    return replace(with_features(schema, pairs), often_blank=(*schema.often_blank, *blank))


def shift_to_keep_total(
    model: Model, fitted: list[FittedMember], data: TrainingSet, loss: Loss, threads: int
) -> float | Array:
    """What to add to every raw score, for an average's predictions to add up to the target's total.

    Nothing, if what is missing belongs to a few extreme rows.
    """
    if len(fitted) == 1 or data.is_extreme is not None:
        return 0.0
    if data.target_names:
        return shifts_to_keep_totals(model, data, loss, threads)
    if loss.name == "squared_error":  # The trees' own sums tell, without predicting any row.
        missed = _missed_by_folds(fitted, without_offsets(data, loss), loss)
        return missed.item() - _mean_output(model.trees)
    if loss.link == "exp":
        raw = raw_scores(model, data.table, threads)
        predicted = np.exp(raw if data.offsets is None else raw + data.offsets)[:, 0]
        wanted, found = data.comm.means(np.array([data.target, predicted]), data.weights)
        return math.log(wanted / found) if wanted else 0.0
    return 0.0


def _missed_by_folds(fitted: list[FittedMember], data: TrainingSet, loss: Loss) -> Array:
    """The mean target less the members' own, who hold out some large rows oftener than others."""

    def mean(rows: Array | slice) -> Array:
        return loss.start(LossTargets(data.target, data.weights, data.comm, rows))

    return np.mean(mean(slice(None)) - [mean(own.fold.training) for own in fitted], axis=0)


def _mean_output(trees: Forest) -> float:
    """What the trees together add to the average row that they were trained on.

    It is not 0, since the L2 penalty shrinks a small leaf of large targets more than its sibling.
    """
    weights, values, left = (trees.arrays[name] for name in ("weight", "value", "left"))
    totals = weights[trees.roots]
    factors = (trees.scale / np.where(totals, totals, 1.0)).repeat(trees.nodes)
    return math.fsum((weights * factors * values)[left == LEAF])


def _with_whole_gain(term: LinearTerm, own: FittedMember, weight: float) -> LinearTerm:
    """Trees that take short steps meet the same gain again and again, and count it each time."""
    assert term.gain is not None
    rate = min(1.0, own.member.settings.learning_rate)
    return replace(term, gain=term.gain * weight / (rate * (2 - rate)))


def held_out_scores(fitted: list[FittedMember], members: Members) -> Array | None:
    """Each row's mean raw score from the members that held it out, or NaN if none did."""
    if not len(fitted[0].held_out_losses):
        return None
    given, parts = members.inputs.given, [(o.fold.held_out, o.boosted.held_out_raw) for o in fitted]
    total, count = np.zeros((2, (given or members.data).n_rows))
    for rows, raw in parts + members.scores_of_lines:
        held_out = slice(None) if given else rows
        total[held_out] += raw[0]
        count[held_out] += 1
    return total / np.where(count, count, np.nan)


def record_members(
    recorder: Recorder, fitted: list[FittedMember], model: Model, loss: Loss
) -> None:
    """Number the rounds and trees as the model does. The first member's growth is spelled out."""
    first = fitted[0].boosted
    recorder.loss_name, recorder.starting_loss = loss.name, first.starting_loss
    recorder.l1 = fitted[0].member.settings.l1_regularization * loss.gradient_scale
    for number, (log, tree) in enumerate(zip(first.logs, model.trees, strict=False)):
        position, output = divmod(number, loss.trees_per_round)
        if position < first.rounds and output == 0:  # The trace tells a round's first tree.
            first.records[position].growth.append(tree_record(log, tree, model.schema))
    for number, own in enumerate(fitted):
        settings = own.member.settings
        recorder.members.append(
            MemberRecord(
                own.boosted.rounds, settings.learning_rate, settings.max_leaf_nodes,
                settings.column_share, settings.random_cuts, own.member.linear * bool(own.start),
            )
        )  # fmt: skip
        before = len(recorder.rounds) * loss.trees_per_round
        recorder.rounds += [
            replace(record, member=number, trees=[before + tree for tree in record.trees])
            for record in own.boosted.records
        ]
