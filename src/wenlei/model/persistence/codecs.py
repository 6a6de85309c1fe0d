"""The building blocks of the file schema. Each codec converts a value to and from its manifest entry."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np

from wenlei.utils.i18n import _

Members = dict[str, bytes]  # the zip members beside the manifest, by name


class Codec:
    """Stores a JSON value unchanged. `path` is the value's dotted key in the manifest."""

    def encode(self, value: Any, path: str, members: Members) -> Any:
        return value

    def decode(self, entry: Any, path: str, members: Members) -> Any:
        return entry


class Blob(Codec):
    """Stores bytes as a zip member, and the member's name in the manifest."""

    def __init__(self, extension: str) -> None:
        self.extension = extension

    def encode(self, value: Any, path: str, members: Members) -> str:
        members[path + self.extension] = value
        return path + self.extension

    def decode(self, entry: Any, path: str, members: Members) -> Any:
        return members[entry]


class Array(Blob):
    def encode(self, value: Any, path: str, members: Members) -> str:
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
        return super().encode(buffer.getvalue(), path, members)

    def decode(self, entry: Any, path: str, members: Members) -> np.ndarray:
        return np.lib.format.read_array(io.BytesIO(members[entry]), allow_pickle=False)


class ListOf(Codec):
    def __init__(self, item_codec: Codec) -> None:
        self.item_codec = item_codec

    def encode(self, value: Any, path: str, members: Members) -> list[Any]:
        return [self.item_codec.encode(item, f"{path}{index}.", members) for index, item in enumerate(value)]

    def decode(self, entry: Any, path: str, members: Members) -> list[Any]:
        return [self.item_codec.decode(item, f"{path}{index}.", members) for index, item in enumerate(entry)]


class Nullable(ListOf):
    def encode(self, value: Any, path: str, members: Members) -> Any:
        return None if value is None else self.item_codec.encode(value, path, members)

    def decode(self, entry: Any, path: str, members: Members) -> Any:
        return None if entry is None else self.item_codec.decode(entry, path, members)


class Record(Codec):
    """Stores an object under exactly the keys of `fields`.

    Each field is a codec, or `(attribute, codec)` where the attribute's name differs from the stored key.
    """

    def __init__(self, factory: Callable[..., Any], /, **fields: Codec | tuple[str, Codec]) -> None:
        self.factory = factory
        self.fields = {
            key: field if isinstance(field, tuple) else (key, field) for key, field in fields.items()
        }

    def encode(self, value: Any, path: str, members: Members) -> dict[str, Any]:
        return {
            key: codec.encode(getattr(value, attribute), f"{path}{key}.", members)
            for key, (attribute, codec) in self.fields.items()
        }

    def decode(self, entry: Any, path: str, members: Members) -> Any:
        if unknown := entry.keys() - self.fields.keys():
            raise ValueError(_("its manifest has the unknown key {key}", key=path + min(unknown)))
        if missing := self.fields.keys() - entry.keys():
            raise ValueError(_("its manifest lacks the key {key}", key=path + min(missing)))
        attributes = {
            attribute: codec.decode(entry[key], f"{path}{key}.", members)
            for key, (attribute, codec) in self.fields.items()
        }
        return self.factory(**attributes)


class TaggedUnion(Codec):
    """Stores one of several records, with its tag under `kind`."""

    def __init__(self, **records: Record) -> None:
        self.records = records

    def encode(self, value: Any, path: str, members: Members) -> dict[str, Any]:
        kind = next(kind for kind, record in self.records.items() if type(value) is record.factory)
        return {"kind": kind} | self.records[kind].encode(value, path, members)

    def decode(self, entry: Any, path: str, members: Members) -> Any:
        fields = dict(entry)
        if (kind := fields.pop("kind", None)) not in self.records:
            raise ValueError(_("{key} has the unknown value {value!r}", key=path + "kind", value=kind))
        return self.records[kind].decode(fields, path, members)
