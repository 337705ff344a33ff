"""Every command numbers rows in one way, and says where a spreadsheet shows them."""

import re

from command_line import run


def test_the_row_that_anomalies_names_is_the_one_that_others_take(save):
    body = [[f"佐藤{i % 70}", str(1000 + i % 7), "ab"[i % 2]] for i in range(100)]
    body[60][1] = "99999"
    top = [["顧客一覧", "", ""], ["氏名", "料金", "区分"]]
    path = save([*top, *body[:50], ["", "", ""], *body[50:]])
    found = run("anomalies", path, "--save", "m")
    assert re.search(r"60 +64 +\S+ +料金 is 99,999", found.out)
    assert "--keep '氏名'" in found.err
    assert "料金 is 99,999" in run("explain", "m", path, "--row", 60).out
    for command in ("explain", "trace"):
        assert "Row 60 is spreadsheet row 64" in run(command, "m", path, "--row", 60).err
        assert "has 100, numbered from 0" in run(command, "m", path, "--row", 100).err


def test_blank_targets_do_not_renumber_the_rows(save):
    path = save([["x", "y"], [5, ""], [6, 1.5], [7, "inf"]])
    assert "'y' is inf in row 2" in run("fit", path, "-t", "y").err
