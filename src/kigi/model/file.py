"""The model file: a zip of one JSON document and `.npy` arrays (see docs/model-format.md)."""

import io
import json
import os
import re
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from kigi.arrays import Array
from kigi.errors import InputError, InputTypeError
from kigi.features.document import features_document, with_saved_features
from kigi.kernels.predict.sparse_leaves import LeafEntries
from kigi.kernels.runtime.threads import run, thread_count
from kigi.model.checks import require
from kigi.model.forest import INDEX_TYPES, OPTIONAL_TYPES, Forest
from kigi.model.model import Curve, ErrorQuantiles, LinearTerm, Model
from kigi.model.packing import LEAST_NODES, packed_nodes, unpacked_nodes
from kigi.model.sparse_forest import ENTRIES, ENTRY_TYPES, SparseForest
from kigi.model.summary import TrainingSummary
from kigi.model.terms import Additive
from kigi.model.tree import ARRAY_TYPES
from kigi.table.atomic import PathLike, replacing
from kigi.table.blanks import Blanks
from kigi.table.schema import Column, Schema

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 8 << 30
MAX_DOCUMENT_BYTES = 256 << 20
_DOCUMENT = "model.json"
_STORED, _DEFLATED = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
_BYTES_WORTH_A_THREAD = 1 << 19
_ARRAY_HEADER = re.compile(
    rb"(?s)\x93NUMPY\x01\x00..\{'descr': '([<>|][fiub]\d)', 'fortran_order': (True|False), "
    rb"'shape': \(([\d, ]*)\), \} *\n"
)


def write_file(path: PathLike, document: Mapping[str, Any]) -> None:
    text, arrays = _members_of(document)
    _check_size(path, len(text), len(text) + sum(array.nbytes + 128 for array in arrays.values()))
    text, arrays = _members_of(_packed(document))
    with replacing(path) as file:
        _write_zip(file, _DEFLATED, text, arrays)


def read_file(path: PathLike, build: Any) -> Any:
    """`build(document)`, where whatever fails on the way is reported as damage to the file."""
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(info.file_size for info in archive.infolist())
                _check_size(path, archive.getinfo(_DOCUMENT).file_size, size)
                return build(_read_document(archive, path))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zipfile, json and NumPy each raise many kinds.
            detail = str(error).partition("\n")[0][:120] or type(error).__name__
            raise InputError("model.damaged", path=os.fspath(path), detail=detail) from error


def to_bytes(document: Mapping[str, Any]) -> bytes:
    """The file for a pickle. Most pickles only go to another process, so it is not deflated."""
    _write_zip(file := io.BytesIO(), _STORED, *_members_of(document))
    return file.getvalue()


def from_bytes(content: bytes) -> dict[str, Any]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return _read_document(archive, "pickle")


def _packed(part: Any) -> Any:
    """The document, with the nodes of its large forests packed."""
    if not isinstance(part, dict):
        return part
    if isinstance(nodes := part.get("nodes"), dict) and len(nodes["feature"]) >= LEAST_NODES:
        return {**part, "nodes": packed_nodes(nodes, part["trees"]) or nodes}
    return {key: _packed(value) for key, value in part.items()}


def _check_size(path: PathLike, document: int, whole: int) -> None:
    if whole > MAX_UNPACKED_BYTES or document > MAX_DOCUMENT_BYTES:
        raise InputError("model.too_large", path=os.fspath(path), limit=MAX_UNPACKED_BYTES >> 30)


def _members_of(document: Mapping[str, Any]) -> tuple[bytes, dict[str, Array]]:
    """JSON in which any numeric array stands for a member of its own, and those arrays."""
    arrays: dict[str, Array] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"{type(value).__name__} cannot be saved in a model file.")
        name = f"{len(arrays)}.npy"
        arrays[name] = value
        return {"$array": name}

    header = {"format": "kigi", "version": FORMAT_VERSION, **document}
    return json.dumps(header, default=set_aside).encode(), arrays


def _write_zip(file: BinaryIO, compression: int, text: bytes, arrays: dict[str, Array]) -> None:
    with zipfile.ZipFile(file, "w", compression, compresslevel=1) as archive:
        with archive.open(_DOCUMENT, "w") as member:
            member.write(text)
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=array.nbytes > 1 << 30) as member:
                if compression == _DEFLATED:
                    # zipfile has no setting for this, and zlib saves a forest four times as
                    # slowly. Should the attribute go, zlib takes over and the file is as good.
                    vars(member)["_compressor"] = isal_zlib.compressobj(1, wbits=-15)
                np.save(member, array, allow_pickle=False)


def _read_document(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Any]:
    def unpack(info: zipfile.ZipInfo) -> tuple[str, bytes]:
        require(info.compress_type in (_STORED, _DEFLATED), "unknown compression")
        with archive.open(info) as member:  # Asked for all, zipfile would unpack past the size.
            return info.filename, member.read(info.file_size)

    is_large = sum(info.file_size for info in archive.infolist()) > _BYTES_WORTH_A_THREAD
    members = dict(run(unpack, archive.infolist(), thread_count(None) if is_large else 1))

    def fetch_arrays(item: dict[str, Any]) -> Any:
        # A member is taken once, so naming it many times cannot multiply its size.
        return _read_array(members.pop(item["$array"])) if "$array" in item else item

    document = json.loads(members.pop(_DOCUMENT), object_hook=fetch_arrays)
    require(document["format"] == "kigi", "not a kigi model")
    if document["version"] > FORMAT_VERSION:
        raise InputError("model.newer", path=os.fspath(path), version=document["version"])
    return document


def _read_array(content: bytes) -> Array:
    """Unlike `np.load`, this never allocates what a header claims."""
    if not (header := _ARRAY_HEADER.match(content)):
        raise ValueError("an array is not numeric, or its header is unknown")
    dtype, fortran, shape = header.groups()
    array = np.frombuffer(content, dtype.decode(), offset=header.end())
    sizes = tuple(map(int, shape.replace(b",", b" ").split()))
    return array.reshape(sizes, order="F" if fortran == b"True" else "C")


def model_document(model: Model) -> dict[str, Any]:
    """The model as plain values and a fixed number of arrays, however many trees it has."""
    forest, classes = model.trees, model.classes
    if classes is not None and not _fits_json(classes.dtype):
        raise InputTypeError("model.unsavable_classes", kind=classes.dtype.name)
    return {
        "columns": [
            {"name": column.name, "kind": column.kind, "labels": column.labels}
            for column in model.schema.inputs.columns
        ],
        **features_document(model.schema.features),
        "named": model.schema.named,
        "bare_codes": [i for i, column in enumerate(model.schema.columns) if column.bare_codes],
        "zoned": [i for i, column in enumerate(model.schema.columns) if column.zoned],
        "ordered": [i for i, column in enumerate(model.schema.columns) if column.ordered],
        "underscored": model.schema.underscored,
        "rounds_integers": model.schema.rounds_integers,
        "often_blank": model.schema.often_blank,
        "target": model.target,
        "targets": model.targets,
        "quantiles": model.quantiles,
        "ndcg_at": model.ndcg_at,
        "takes_offset": model.takes_offset,
        "grown_leaves": model.grown_leaves,
        "blanks": asdict(model.schema.blanks),
        "classes": None if classes is None else classes.tolist(),
        "class_type": None if classes is None else classes.dtype.name,
        "link": model.link,
        "criterion": model.criterion,
        "cutoff": model.cutoff,
        "base": model.base,
        "linear": model.linear and asdict(model.linear),
        "curve": model.curve and asdict(model.curve),
        "error_quantiles": model.error_quantiles and asdict(model.error_quantiles),
        "spread": _forest_document(model.spread) if model.spread else None,
        "never_negative": model.never_negative,
        **_forest_document(forest),
        "threshold": model.threshold,
        "summary": model.summary and vars(model.summary),
        "additive": model.additive and model.additive.document(),
        "weighted": model.weighted,
        "fingerprint": model.fingerprint,
        "uncorrected": model.uncorrected,
        "objective": model.objective,
        **{name: getattr(forest, name) for name in OPTIONAL_TYPES},
    }


def _forest_document(forest: Forest) -> dict[str, Any]:
    index = {name: getattr(forest, name) for name in INDEX_TYPES}
    entries = {name: own._asdict() for name in ENTRIES if (own := getattr(forest, name, None))}
    return {"trees": index, "nodes": forest.arrays, **entries}


def model_from(document: Mapping[str, Any]) -> Model:
    """The model that `model_document` described. One from outside must then pass `check_model`."""
    classes, linear, curve = document["classes"], document["linear"], document["curve"]
    if classes is not None:
        require(_fits_json(np.dtype(document["class_type"])), "unknown type of class")
        classes = np.array(classes, document["class_type"])
    if linear is not None:
        linear = LinearTerm(**{
            name: _as(array, np.int64 if name == "features" else np.float64)
            for name, array in linear.items() if array is not None
        })  # fmt: skip
    if (errors := document.get("error_quantiles")) is not None:
        errors = ErrorQuantiles(**{name: _as(array, np.float64) for name, array in errors.items()})
    if (spread := document.get("spread")) is not None:
        spread = _forest_from(spread["trees"], spread["nodes"], spread)
    return Model(
        schema=with_saved_features(_schema_from(document), document),
        base=_as(document["base"], np.float64),
        trees=_forest_from(document["trees"], document["nodes"], document),
        link=document["link"],
        criterion=document["criterion"],
        classes=classes,
        target=document["target"],
        targets=tuple(document.get("targets", ())),
        quantiles=tuple(document.get("quantiles", ())),
        takes_offset=bool(document.get("takes_offset")),
        ndcg_at=document.get("ndcg_at"),
        grown_leaves=document.get("grown_leaves"),
        linear=linear,
        cutoff=document["cutoff"],
        curve=None if curve is None else Curve(**curve),
        error_quantiles=errors,
        spread=spread,
        never_negative=bool(document.get("never_negative")),
        threshold=document.get("threshold"),
        summary=_summary_from(**summary) if (summary := document.get("summary")) else None,
        additive=Additive.of_document(own) if (own := document.get("additive")) else None,
        weighted=document.get("weighted"),
        fingerprint=document.get("fingerprint"),
        uncorrected=(float(own[0]), int(own[1])) if (own := document.get("uncorrected")) else None,
        objective=(str(own[0]), own[1]) if (own := document.get("objective")) else None,
    )


def _summary_from(rows: int, columns: Array, **rest: Array | None) -> TrainingSummary:
    floats = {name: _as(array, np.float64) for name, array in rest.items() if array is not None}
    return TrainingSummary(rows, _as(columns, np.int64), **floats)


def _fits_json(dtype: np.dtype) -> bool:
    return dtype.kind in "Ofiub" and dtype.itemsize <= 8


def _schema_from(document: Mapping[str, Any]) -> Schema:
    columns = [Column(c["name"], c["kind"], tuple(c["labels"])) for c in document["columns"]]
    for index in document.get("bare_codes", ()):
        require(columns[index].kind == "code", "bare codes in a column of another kind")
        columns[index] = replace(columns[index], bare_codes=True)
    for index in document.get("zoned", ()):
        columns[index] = replace(columns[index], zoned=True)
    for index in document.get("ordered", ()):
        columns[index] = replace(columns[index], ordered=True)
    return Schema(
        tuple(columns),
        named=bool(document["named"]),
        blanks=_blanks_from(**document.get("blanks", {})),
        often_blank=tuple(document.get("often_blank", ())),
        underscored=bool(document.get("underscored")),
        rounds_integers=bool(document.get("rounds_integers")),
    )


def _blanks_from(absent: bool = False, stand_ins: Any = None) -> Blanks:
    if stand_ins is None:
        return Blanks(bool(absent))
    low, high = map(float, stand_ins)
    require(low <= high, "bad stand-ins for a blank")
    return Blanks(bool(absent), (low, high))


def _as(array: Array, dtype: Any) -> Array:
    return array.astype(dtype, order="C", casting="safe", copy=not array.flags.aligned)


def _forest_from(
    index: Mapping[str, Array], nodes: Mapping[str, Array], document: Mapping[str, Any]
) -> Forest:
    if "is_split" in nodes:
        nodes = unpacked_nodes(nodes, index["nodes"], MAX_UNPACKED_BYTES)
    entries: dict[str, Any] = {
        name: LeafEntries(*map(_as, LeafEntries(**document[name]), ENTRY_TYPES))
        for name in ENTRIES
        if name in document
    }
    kind: Any = SparseForest if entries else Forest
    return kind(
        {name: _as(nodes[name], dtype) for name, dtype in ARRAY_TYPES.items()},
        **entries,
        **{name: _as(index[name], dtype) for name, dtype in INDEX_TYPES.items()},
        **{
            name: _as(document[name], dtype)
            for name, dtype in OPTIONAL_TYPES.items()
            if document.get(name) is not None
        },
    )
