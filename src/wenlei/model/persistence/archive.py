"""The model file: a zip of a JSON manifest, NumPy arrays and ONNX graphs. It holds no pickle."""

import hashlib
import io
import json
import zipfile

from wenlei.model.artifact import ModelArtifact
from wenlei.model.persistence.codecs import Members
from wenlei.model.persistence.migrations import migrate_manifest
from wenlei.model.persistence.schema import MODEL
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_MODEL_BYTES

FORMAT_VERSION = 3
MANIFEST, CHECKSUM = "manifest.json", "checksum.txt"
MAX_MANIFEST_BYTES = 2**27
MAX_DEFLATED_GRAPH_BYTES = 2**24  # an encoder would take seconds to deflate, and shrink by only a tenth


def serialize_members(artifact: ModelArtifact) -> Members:
    members: Members = {}
    manifest = {"format": "wenlei", "format_version": FORMAT_VERSION} | MODEL.encode(artifact, "", members)
    return {MANIFEST: json.dumps(manifest, ensure_ascii=False).encode("utf-8", "backslashreplace")} | members


def pack(artifact: ModelArtifact) -> bytes:
    members, buffer = serialize_members(artifact), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in (members | {CHECKSUM: compute_checksum(members)}).items():
            is_large_graph = name.endswith("onnx") and len(data) > MAX_DEFLATED_GRAPH_BYTES
            method = zipfile.ZIP_STORED if is_large_graph else zipfile.ZIP_DEFLATED
            # A bare ZipInfo has a fixed timestamp, so one seed gives one file.
            archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=3)
    return buffer.getvalue()


def unpack(data: bytes, name: str) -> tuple[ModelArtifact, int]:
    """Return the model in `data` and its format version. `name` identifies the file in an InputError."""
    not_a_model = InputError(
        _("{name} is not a wenlei model. Pass a file that `wenlei train -o` wrote.", name=name)
    )
    if not data.startswith(b"PK"):
        raise not_a_model
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if MANIFEST not in archive.namelist():
            raise not_a_model
        too_large = sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES
        if too_large or archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
            raise InputError(
                _(
                    "{name} unpacks to more than a model may: {total} GB in all, and {manifest} MB of manifest.",
                    name=name,
                    total=MAX_MODEL_BYTES >> 30,
                    manifest=MAX_MANIFEST_BYTES >> 20,
                )
            )
        manifest = json.loads(_read_member(archive, MANIFEST))
        if manifest.pop("format", None) != "wenlei":
            raise not_a_model
        if (version := manifest.pop("format_version")) > FORMAT_VERSION:
            raise InputError(
                _(
                    "{name} has model format {found}, and this wenlei reads formats up to {newest}. Upgrade wenlei.",
                    name=name,
                    found=version,
                    newest=FORMAT_VERSION,
                )
            )
        members = {member: _read_member(archive, member) for member in archive.namelist()}
        if members.pop(CHECKSUM) != compute_checksum(members):
            raise ValueError(_("it was altered after saving"))
        migrate_manifest(manifest, members, version)
        return MODEL.decode(manifest, "", members), version
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy share no narrower base class
        cause = _("it is cut short or corrupt") if isinstance(error, zipfile.BadZipFile) else error
        raise InputError(
            _("{name} is damaged: {cause}. Copy the model again, or train it again.", name=name, cause=cause)
        ) from None


def compute_checksum(members: Members) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(members[name])
    return digest.hexdigest().encode()


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(
            archive.getinfo(name).file_size + 1
        )  # bounded by the declared size, against zip bombs
