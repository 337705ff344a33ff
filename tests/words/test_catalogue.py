"""Everything is said in both languages, from the same values."""

import re
from importlib.resources import files
from pathlib import Path
from string import Formatter

import pytest

import kigi
from kigi.learn.boosting.losses import REGRESSION_LOSSES
from kigi.words import topic

TOPICS = sorted(p.name[:-5] for p in files("kigi.words").iterdir() if p.name.endswith(".toml"))
# scikit-learn's checks want the estimator's name in this message, which is no help in Japanese.
ENGLISH_ONLY = {"table.width": {"owner"}}


def fields(text):
    return {name.partition("[")[0] for _, name, _, _ in Formatter().parse(text) if name}


@pytest.mark.parametrize("name", TOPICS)
def test_every_entry_has_both_languages_with_the_same_values(name):
    for key, entry in topic(name).items():
        assert {"en", "ja"} <= entry.keys() <= {"en", "en_one", "ja"}, key
        english = fields(entry["en"])
        assert fields(entry["ja"]) == english - ENGLISH_ONLY.get(f"{name}.{key}", set()), key
        assert fields(entry.get("en_one", "")) <= english, key


def test_every_key_that_the_source_spells_out_is_in_the_catalogue():
    call = re.compile(r"""\b(?:say|tell|note|working|Input\w*Error)\(\s*["'](\w+)\.(\w+)["']""")
    sources = Path(kigi.__file__).parent.rglob("*.py")
    keys = {found for path in sources for found in call.findall(path.read_text("utf-8"))}
    assert len(keys) > 100
    assert [(name, key) for name, key in keys if key not in topic(name)] == []


@pytest.mark.parametrize("name", REGRESSION_LOSSES)
def test_the_trace_has_sentences_for_every_loss(name):
    link = REGRESSION_LOSSES[name].link
    assert f"about_{name}" in topic("rounds")
    assert f"start_{name if link == 'identity' else link}" in topic("rounds")
