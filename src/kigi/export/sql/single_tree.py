"""A small single tree as SQL that reads like its rules: one CASE for each column of the result."""

from collections.abc import Iterator
from functools import partial

from kigi.export.branches import is_small, threshold_note
from kigi.export.languages import PYTHON
from kigi.export.program import Program
from kigi.export.sql.dialects import Dialect
from kigi.export.sql.trees import case_lines
from kigi.model.serving.predict import answers


def is_small_single_tree(program: Program) -> bool:
    model = program.model
    is_alone = len(model.trees) == 1 and model.linear is None and not program.scoring
    if not is_alone or model.link != "identity" or model.quantiles or program.blends:
        return False
    return model.trees[0].value.shape[1] == model.n_outputs and is_small(program)


def single_tree_cases(program: Program, dialect: Dialect, names: dict[int, str]) -> Iterator[str]:
    """Any class and each class's probability, or else each target."""
    model, tree, syntax = program.model, program.model.trees[0], dialect.syntax

    def condition(node: int, side: int) -> str:
        predicate = program.condition(tree, node, side)
        test = syntax.condition(predicate, names[predicate.input.index])
        note = threshold_note(predicate, PYTHON.literal)  # Which escapes the marks of a comment.
        return f"{test} /* {note} */" if note else test

    case, raw = partial(case_lines, tree, condition=condition), model.base + tree.scale * tree.value
    if program.classes:
        yield "\n  ".join(case(answers(model, raw).tolist(), leaf=syntax.literal))
    for values in raw.T.tolist():
        yield "\n  ".join(case(values, leaf=dialect.decimal or syntax.number))
