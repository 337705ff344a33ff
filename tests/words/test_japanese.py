"""The Japanese has one term for each concept, in messages and in the manual."""

import re
from pathlib import Path

import pytest
from command_line import run
from rich.cells import cell_len

from kigi import words

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.ja.md", *sorted((ROOT / "docs").rglob("*.ja.md"))]
TOPICS = sorted(path.stem for path in Path(words.__file__).parent.glob("*.toml"))

# The term to use, and the ones that it stands in for.
TERMS = {
    "検証データ": "未学習データ|検証用の行|検証用データ|テストデータ|ホールドアウト",
    "学習データ": "訓練|トレーニング",
    "空欄": "(?<!空欄（)欠損|欠測",
    "カテゴリ": "ラベル|カテゴリー|未知の値",
    "しきい値": "閾値|スレッショルド",
    "目的変数": "ターゲット",
    "数値": "数量(?!×)",
    "精度": "成績",
    "分割": "分岐",
    "枝刈り": "剪定",
    "利得": "ゲイン",
    "外れ値": "異常値",
    "パラメータ": "パラメーター",
    "ヘッシアン": "ヘシアン",
    "カンマ": "コンマ",
    "N 行目 for Excel's row, インデックス N from 0": r"行番号|(?<!\w)行 \{(row|numbers)",
    "分かる": "わか[っらりる]",
}


def rejected_in(text):
    return {found[0]: term for term, others in TERMS.items() if (found := re.search(others, text))}


@pytest.mark.parametrize("name", TOPICS)
def test_messages_keep_to_the_terms(name):
    for key, entry in words.topic(name).items():
        assert rejected_in(entry["ja"]) == {}, key
        if re.search(r"\brows?\b", entry["en"]):
            counter = re.search("(?<!条)件", entry["ja"])
            assert not counter or name == "forecast", f"{key}: rows are counted in 行"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_keeps_to_the_terms(page):
    assert rejected_in(page.read_text("utf-8")) == {}


def test_help_fits_the_terminal_and_breaks_no_word(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = run("fit", "--help", "--lang", "ja").out
    assert max(map(cell_len, shown.splitlines())) <= 80
    assert not re.search("^ *[、。）]", shown, re.MULTILINE)
    assert {"huber", "absolute_error", "calendar"} <= set(re.findall("[a-z_]+", shown))
    assert "".join(words.say("fit.derive_help", "ja").split()) in "".join(shown.split())
