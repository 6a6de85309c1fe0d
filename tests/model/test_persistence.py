import io
import json
import os
import random
import sys
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import onnx
import pytest

import wenlei
from wenlei.model.persistence import archive, codecs, schema


def zip_members(members, checksum=True):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, data in (
            members | ({archive.CHECKSUM: archive.compute_checksum(members)} if checksum else {})
        ).items():
            file.writestr(name, data)
    return buffer.getvalue()


def serialize_array(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.fixture
def members(model):
    return archive.serialize_members(model.artifact)


def assert_rejected(data, message):
    with pytest.raises(wenlei.InputError, match=message):
        wenlei.Classifier.from_bytes(data, "news.wenlei")


def test_load_rejects_other_files():
    for data in (
        b"",
        "体育\t国足".encode(),
        zip_members({"xl/workbook.xml": b""}),
        zip_members({"manifest.json": b"{}"}),
    ):
        assert_rejected(data, "news.wenlei is not a wenlei model")


def test_load_rejects_a_truncated_file(model):
    assert_rejected(model.to_bytes()[:-100], "cut short")


def test_load_rejects_corruption_of_any_member(model):
    data = model.to_bytes()
    for member in zipfile.ZipFile(io.BytesIO(data)).infolist():
        corrupt = bytearray(data)
        corrupt[member.header_offset + len(member.FileHeader()) + member.compress_size // 2] ^= 0xFF
        assert_rejected(bytes(corrupt), "news.wenlei is damaged")


def test_corrupt_zip_directory_never_loads_a_different_model(model):
    """The reader ignores some zip fields, such as timestamps, so a change to those must not alter the model."""
    data, rng = model.to_bytes(), random.Random(0)
    loaded_contents, error_subjects = set(), set()
    for _ in range(30):
        corrupt = bytearray(data)
        corrupt[-rng.randrange(1, 1000)] ^= 0xFF
        try:
            loaded_contents.add(archive.pack(wenlei.Classifier.from_bytes(bytes(corrupt)).artifact))
        except wenlei.InputError as error:
            error_subjects.add(str(error)[:9])
    assert (loaded_contents, error_subjects) == ({data}, {"The model"})


def test_load_rejects_a_checksum_mismatch(members):
    checksum = {archive.CHECKSUM: archive.compute_checksum(members)}
    members["manifest.json"] = members["manifest.json"].replace("体育".encode(), "运动".encode())
    assert_rejected(zip_members(members | checksum, checksum=False), "altered")


def test_load_rejects_a_newer_format(members):
    members["manifest.json"] = json.dumps(
        json.loads(members["manifest.json"]) | {"format_version": 4}
    ).encode()
    assert_rejected(zip_members(members), "format 4.*Upgrade")


def test_load_rejects_a_zip_bomb(model, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 1000)
    assert_rejected(model.to_bytes(), "unpacks to more")


def test_load_never_unpickles(members, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    name = "ensemble.stacker.decision_rule.priors.npy"
    assert name in members
    assert_rejected(zip_members(members | {name: serialize_array(np.array([Payload()]))}), "damaged")
    assert not (tmp_path / "ran").exists()


def test_load_validates_every_array(members):
    for name in (name for name in members if name.endswith(".npy")):
        for invalid in (np.zeros((1, 1, 1), np.float32), np.array(["text"])):
            assert_rejected(zip_members(members | {name: serialize_array(invalid)}), "damaged")


def test_load_rejects_a_graph_with_external_data(members):
    graph = onnx.load_from_string(members["ensemble.second_stage.0.scorer.graph.onnx"])
    onnx.external_data_helper.set_external_data(graph.graph.initializer[0], "secret.bin")
    assert_rejected(
        zip_members(members | {"ensemble.second_stage.0.scorer.graph.onnx": graph.SerializeToString()}),
        "another file",
    )


def test_model_file_holds_no_local_path(members):
    directories = (os.fsencode(sys.prefix), os.fsencode(Path(wenlei.__file__).parent))
    assert [
        name for name, data in members.items() if any(directory in data for directory in directories)
    ] == []


@pytest.fixture(params=[1, 2, 3], ids="format-{}".format)
def versioned_members(request):
    if request.param == archive.FORMAT_VERSION:
        return request.getfixturevalue("members")
    with zipfile.ZipFile(Path(__file__).parent / f"format-{request.param}/hybrid.wenlei") as file:
        return {name: file.read(name) for name in file.namelist() if name != archive.CHECKSUM}


def iter_records(entry):
    """Yield every JSON object of a manifest that has fixed keys."""
    free_form = {"settings", "recipe", "scores", "strongest_words", "ids", "aliases", "parents"}
    if isinstance(entry, list):
        for item in entry:
            yield from iter_records(item)
    elif isinstance(entry, dict) and entry:
        yield entry
        yield from iter_records([value for key, value in entry.items() if key not in free_form])


def zip_manifest(members, manifest):
    return zip_members(members | {archive.MANIFEST: json.dumps(manifest).encode()})


def test_load_rejects_an_unknown_key_in_any_record(versioned_members):
    manifest = json.loads(versioned_members[archive.MANIFEST])
    wenlei.Classifier.from_bytes(zip_manifest(versioned_members, manifest))
    for record in iter_records(manifest):
        record["surplus"] = 1
        assert_rejected(zip_manifest(versioned_members, manifest), "unknown key .*surplus")
        del record["surplus"]


def test_load_rejects_a_missing_key_in_any_record(versioned_members):
    manifest = json.loads(versioned_members[archive.MANIFEST])
    # The migrations supply defaults for these keys, which some released files lack.
    optional = {1: {"end_units", "end_count"}, 2: {"guessed"}, 3: set()}[manifest["format_version"]]
    for record in iter_records(manifest):
        for key in sorted(record.keys() - optional - {"format"}):
            value = record.pop(key)
            assert_rejected(zip_manifest(versioned_members, manifest), "news.wenlei is damaged")
            record[key] = value


def iter_record_codecs(codec):
    if isinstance(codec, codecs.Record):
        yield codec
        for _attribute, child in codec.fields.values():
            yield from iter_record_codecs(child)
    elif isinstance(codec, codecs.TaggedUnion):
        for child in codec.records.values():
            yield from iter_record_codecs(child)
    elif isinstance(codec, codecs.ListOf):
        yield from iter_record_codecs(codec.item_codec)


def test_schema_stores_every_field_of_every_class():
    for record in iter_record_codecs(schema.MODEL):
        names = getattr(record.factory, "_fields", None) or [field.name for field in fields(record.factory)]
        assert {attribute for attribute, _codec in record.fields.values()} == set(names), record.factory
