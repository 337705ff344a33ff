"""Run an export for real. Each runner takes a model and raw rows, and gives answers and scores."""

import datetime as dt
import json
import math
import os
import shutil
import sqlite3
import subprocess
from importlib import import_module

import numpy as np
import pytest

from kigi.export import export
from kigi.export.source import c_fields

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]


def absent(what):
    """Skip, except in CI, where everything must be installed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name):
    return shutil.which(name) or absent(name)


def package(name):
    try:
        return import_module(name)
    except ModuleNotFoundError:
        return absent(name)


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == 0, done.stderr[:3000]
    return done.stdout


def python_module(model, **options):
    names = {}
    exec(export(model, "python", **options), names)
    return names


def run_python(model, rows, **options):
    names = python_module(model, **options)
    score = names.get("predict_proba") or names.get("score") or names["predict"]
    return [names["predict"](row) for row in rows], [score(row) for row in rows]


def plain(value):
    """What a language with no type for durations is given."""
    return value.total_seconds() if isinstance(value, dt.timedelta) else value


def node(model, script, folder, **options):
    (folder / "model.mjs").write_text(export(model, "javascript", **options), "utf-8")
    (folder / "main.mjs").write_text(f'import * as model from "./model.mjs";\n{script}', "utf-8")
    zone = {**os.environ, "TZ": "Asia/Tokyo"}
    return json.loads(output_of(program("node"), folder / "main.mjs", env=zone))


def run_javascript(model, rows, folder, **options):
    cells = [[plain(value) for value in row.values()] for row in rows]
    script = f"""
        const names = {json.dumps(model.schema.inputs.names)}, cells = {json.dumps(cells)};
        const rows = cells.map((row) => Object.fromEntries(row.map((x, i) => [names[i], x])));
        const score = model.predictProba ?? model.score ?? model.predict;
        const results = [rows.map((row) => model.predict(row)), rows.map((row) => score(row))];
        const spelled = (key, x) => (x === Infinity || typeof x === "bigint" ? String(x) : x);
        console.log(JSON.stringify(results, spelled));
    """
    answers, scores = node(model, script, folder, **options)
    return answers if model.classes is None else np.array(answers, model.classes.dtype), scores


def c_value(value, column):
    if column.kind in ("text", "words", "date", "datetime"):
        if value is None:
            return "NULL"
        return '"' + "".join(f"\\{byte:03o}" for byte in value.encode()) + '"'
    number = math.nan if value is None else float(plain(value))
    return {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(str(number), number.hex())


def gcc(source, folder, *flags):
    (folder / "main.c").write_text(f"#include <stdio.h>\n{source}\n", "utf-8")
    output_of(program("gcc"), *STRICT_C, *flags, folder / "main.c", "-o", folder / "main", "-lm")
    return output_of(folder / "main").splitlines()


def run_c(model, rows, folder, *flags, **options):
    (folder / "model.h").write_text(export(model, "c", **options), "utf-8")
    fields = list(
        zip(c_fields(model.schema.inputs.names), model.schema.inputs.columns, strict=True)
    )
    listed = ",\n".join(
        "{" + ", ".join(f".{f} = {c_value(row[c.name], c)}" for f, c in fields) + "}"
        for row in rows
    )
    kind = "b" if model.link == "isolation" else "f"
    kind = kind if model.classes is None else model.classes.dtype.kind
    answer, show = {
        "f": ("double", 'printf("%.17g", answer)'),
        "b": ("int", 'printf("%d", answer)'),
        "i": ("long long", 'printf("%lld", answer)'),
        "O": ("const char *", 'while (*answer) printf("%02x", (unsigned char)*answer++)'),
    }[kind]
    score = "score" if model.link == "isolation" else "predict"
    score, count = (score, 1) if model.classes is None else ("predict_proba", len(model.classes))
    call = "kigi_predict(rows + i, &answer) || "
    if model.output_names:
        count, call, show = model.n_outputs, "", 'answer = 0; printf("%g", answer)'
    source = f"""#include "model.h"
        static const kigi_row rows[] = {{{listed}}};
        int main(void) {{
            for (int i = 0; i < {len(rows)}; i++) {{
                {answer} answer;
                double scores[{count}];
                if ({call}kigi_{score}(rows + i, scores)) return 1;
                {show};
                for (int k = 0; k < {count}; k++) printf(" %.17g", scores[k]);
                puts("");
            }}
        }}"""
    lines = [line.split(" ") for line in gcc(source, folder, "-O1", *flags)]
    read = {"O": lambda text: bytes.fromhex(text).decode(), "f": float}.get(kind, int)
    scores = [list(map(float, line[1:])) for line in lines]
    return scores if model.output_names else [read(line[0]) for line in lines], scores


def onnx_session(model):
    content = export(model, "onnx") if package("onnx") else None
    package("onnx").checker.check_model(content)
    runtime = package("onnxruntime")
    settings = runtime.SessionOptions()
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(content, settings)


def onnx_feed(model, rows):
    def column_of(column):
        values = [plain(row[column.name]) for row in rows]
        if column.kind in ("text", "words", "date", "datetime"):
            return np.array([value or "" for value in values], object)
        return np.array(values, np.float64)

    return {column.name: column_of(column) for column in model.schema.inputs.columns}


def run_onnx(model, rows):
    outputs = onnx_session(model).run(None, onnx_feed(model, rows))
    return outputs[0], outputs[-1]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run_sql(model, rows, dialect, connection):
    """Dates are stored as text, which is the harder case; test_sql.py covers the native types."""
    types = dict.fromkeys(("text", "words", "date", "datetime"), "TEXT")
    types |= {"boolean": "BOOLEAN", "duration": "REAL" if dialect == "sqlite" else "INTERVAL"}
    columns = [
        f"{quoted(c.name)} {types.get(c.kind, 'FLOAT8')}" for c in model.schema.inputs.columns
    ]
    table = 'the "rows"'
    connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
    connection.execute(f"CREATE TEMP TABLE {quoted(table)} (row_key INTEGER, {', '.join(columns)})")
    convert = plain if dialect == "sqlite" else lambda value: value
    cells = [[i, *map(convert, row.values())] for i, row in enumerate(rows)]
    marks = ", ".join(["%s" if dialect == "postgresql" else "?"] * (len(columns) + 1))
    insert = f"INSERT INTO {quoted(table)} VALUES ({marks})"
    if dialect == "duckdb":  # It inserts single rows slowly, and turns a lone NaN into NULL.
        arrow = package("pyarrow")
        given = arrow.table({str(i): list(c) for i, c in enumerate(zip(*cells, strict=True))})
        connection.from_arrow(given).insert_into(quoted(table))
    else:
        connection.cursor().executemany(insert, cells)
    query = export(model, "sql", dialect=dialect, table=table, keep="row_key")
    results = sorted(connection.execute(query).fetchall())
    if model.output_names:
        return [[row[1:] for row in results]] * 2
    return [row[1] for row in results], [row[2:] or row[1] for row in results]


def connect(dialect, request):
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        connection = package("duckdb").connect()
    else:
        port = request.getfixturevalue("postgresql_port")
        connection = package("psycopg").connect(
            host="127.0.0.1", port=port, user="kigi", dbname="postgres", autocommit=True
        )
        connection.execute("SET jit = off")  # As docs/embedding.md advises for large models.
    connection.execute("SET TimeZone = 'Asia/Tokyo'")
    return connection
