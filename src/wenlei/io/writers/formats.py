"""Output formats, chosen by file name or by the piped input's format."""

import gzip
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, BinaryIO, Self

from wenlei.corpus.origin import Origin
from wenlei.files.compression import zstd
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

TEXT_FORMATS = (".csv", ".tsv", ".jsonl")
FORMATS = (*TEXT_FORMATS, ".xlsx")  # These need no optional dependency.
PARQUET = ".parquet"
_COMPRESSION_SUFFIXES = (".gz", ".zst", ".zstd")
_GZIP_LEVEL = 3  # Higher levels are slower than inference, and save little.


@dataclass(frozen=True)
class OutputFormat:
    suffix: str
    compression: str | None = None
    delimiter: str = ","
    has_header: bool = True
    byte_order_mark: bool = False
    piped: bool = False  # Flush each batch, use LF, and add no correction column.

    @classmethod
    def match_name(cls, name: str | PurePath) -> Self | None:
        path = PurePath(name)
        compression = path.suffix.lower() if path.suffix.lower() in _COMPRESSION_SUFFIXES else None
        suffix = (path.with_suffix("") if compression else path).suffix.lower()
        if suffix not in (TEXT_FORMATS if compression else (*FORMATS, PARQUET)):
            return None
        # Without a BOM, Excel assumes the system code page.
        return cls(suffix, compression, "\t" if suffix == ".tsv" else ",", byte_order_mark=suffix == ".csv")

    @classmethod
    def from_name(cls, name: str | PurePath) -> Self:
        if output_format := cls.match_name(name):
            return output_format
        raise InputError(
            _(
                "Cannot tell which format to write {name} in. End its name in {formats}. "
                "The first three may be followed by .gz or .zst.",
                name=name,
                formats=[*FORMATS, PARQUET],
            )
        )

    @classmethod
    def from_piped_input(cls, origin: Origin) -> Self:
        if origin.arrow_schema is not None:
            return cls(PARQUET, piped=True)
        if origin.sheet is not None:
            return cls(".csv", piped=True)
        if origin.has_records or origin.row_unit != "line" or (origin.has_header and not origin.delimiter):
            return cls(".jsonl", piped=True)
        delimiter = origin.delimiter if origin.delimiter and len(origin.delimiter) == 1 else "\t"
        return cls(".csv", None, delimiter, origin.has_header, origin.encoding == "utf-8-sig", piped=True)

    def open_compressed(self, file: BinaryIO) -> AbstractContextManager[Any]:
        if self.compression == ".gz":  # No file name or mtime, so the output is reproducible.
            return gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)
        if self.compression:
            return zstd.ZstdFile(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
        return nullcontext(file)
