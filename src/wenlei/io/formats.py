"""Detect a file's format, mostly from its content, and dispatch to its reader."""

import io
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from wenlei.corpus.class_lists import find_class_file
from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.table import Table
from wenlei.files.compression import COMPRESSED_SUFFIXES, open_binary
from wenlei.files.decoding import decode_os_string, iter_lines, open_text
from wenlei.files.pipe_reader import PipeReader
from wenlei.io.readers import tagged
from wenlei.io.readers.arrow import is_arrow, read_arrow
from wenlei.io.readers.json_records import is_json, read_json
from wenlei.io.readers.workbook import WORKBOOK_SUFFIXES, is_workbook
from wenlei.io.readers.xml_records import is_xml, read_xml
from wenlei.io.schema.delimiters import read_delimited, read_lines
from wenlei.io.schema.sheets import read_workbook
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

_WEB_PAGE = re.compile(
    r"\s*(<\?xml[^>]*>\s*)*(<(!doctype html|html|head|meta|style|table)\b|MIME-Version:)", re.I
)
_SQL_START = re.compile(r"\s*(--|/\*|(SET|USE|PRAGMA|BEGIN|CREATE|DROP|LOCK|INSERT)\b)", re.I)
_SQL_ROWS = re.compile(r"^(INSERT INTO [^\n]{1,2000}\sVALUES|COPY [^\n]{1,2000} FROM stdin;)", re.I | re.M)
_EXCEL_XML = re.compile(r"\s*(<\?[^>]*>\s*)+<(\w+:)?Workbook\b")


def strip_compression_suffix(name: str | PurePath) -> PurePath:
    path = PurePath(name)
    return PurePath(path.stem) if path.suffix.lower() in COMPRESSED_SUFFIXES else path


def read_file_tables(path: Path, options: ReadOptions, purpose: Purpose) -> Iterator[Table]:
    with open_binary(path) as stream:
        yield from read_stream_tables(
            stream, decode_os_string(str(path)), options, purpose, find_class_file(path)
        )


def read_stream_tables(
    stream: io.BufferedReader,
    source: str,
    options: ReadOptions,
    purpose: Purpose,
    class_file: Path | None = None,
    pipe_reader: PipeReader | None = None,
) -> Iterator[Table]:
    if is_workbook(stream.peek()):
        tables = read_workbook(stream, source, options, purpose)
    elif is_arrow(stream.peek()):
        tables = [read_arrow(stream, source)]
    else:
        table = Table(source, "", iter(()), class_file=class_file)
        table.is_caught_up = pipe_reader.is_caught_up if pipe_reader else None
        _read_text(table, stream, options, purpose, bool(pipe_reader and pipe_reader.is_terminal))
        tables = [table]
    for table in tables:
        table.class_file = class_file
        yield table


def _read_text(
    table: Table, stream: io.BufferedReader, options: ReadOptions, purpose: Purpose, is_terminal: bool
) -> None:
    text, head = open_text(stream, table.source, options.encoding)
    table.encoding, suffix = text.encoding, strip_compression_suffix(stream.name).suffix.lower()
    lines = iter_lines(text)
    if options.delimiter:
        read_delimited(table, lines, suffix, options, purpose)
    elif is_terminal and not options.text_columns:
        read_lines(table, lines, keep_blank=True)
    elif is_json(head, suffix):
        read_json(table, text, head)
    elif tagged.is_sogou(head):
        tagged.read_sogou(table, lines)
    elif tagged.is_fasttext(head):
        tagged.read_fasttext(table, lines)
    else:
        _reject_markup(table.source, head, suffix)
        _reject_sql_dump(table.source, head, suffix)
        if is_xml(head, suffix):
            read_xml(table, text, head)
        else:
            read_delimited(table, lines, suffix, options, purpose)


def _reject_sql_dump(source: str, head: str, suffix: str) -> None:
    if suffix == ".sql" or (_SQL_START.match(head) and _SQL_ROWS.search(head)):
        raise InputError(_("{source} is an SQL dump. Export its table as CSV.", source=source))


def _reject_markup(source: str, head: str, suffix: str) -> None:
    """Reject HTML and XML, which many systems export with a workbook suffix."""
    if _WEB_PAGE.match(head) and (suffix in WORKBOOK_SUFFIXES or re.search(r"<tr\b", head, re.I)):
        raise InputError(
            _(
                "{source} is a web page (HTML), not a workbook. Open it in Excel, and save it as xlsx.",
                source=source,
            )
        )
    if _EXCEL_XML.match(head):
        raise InputError(
            _("{source} is in Excel 2003's XML format. Open it in Excel, and save it as xlsx.", source=source)
        )
