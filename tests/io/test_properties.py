import io
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wenlei.corpus.checks import inspect_corpus
from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.corpus.table import format_cell
from wenlei.io.reading import read_corpus
from wenlei.io.streaming import Upload, stream_batches
from wenlei.io.writers.formats import FORMATS
from wenlei.io.writers.tables import open_table_writer
from wenlei.utils.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
cells = st.text(st.characters(codec="utf-8") | st.sampled_from("\"',;\t\r\n =-文"), max_size=20)
FRAGMENTS = [
    *(
        "label",
        "text",
        "标题",
        "正文",
        "id",
        "corrected_label",
        "predicted_label",
        "体育",
        "国足客场取胜",
        "1",
        "²",
    ),
    *(
        "\n",
        "\n",
        "\n",
        "\r",
        "\t",
        "\t",
        ",",
        ",",
        ";",
        " ",
        '"',
        "|",
        "_!_",
        "__label__",
        "\0",
        "\ufeff",
        "sep=",
    ),
    *(
        "{",
        "}",
        "[",
        "]",
        ":",
        '{"text":',
        '"label":',
        '"\\ud800"',
        "null",
        "NaN",
        "<doc>",
        "</doc>",
        "<content>",
    ),
]
MAGIC = [
    b"\xff\xfe",
    b"\x1f\x8b\x08",
    b"\xfd7zXZ\x00",
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"PAR1\x15",
    b"\xff",
]
files = st.binary() | st.lists(st.sampled_from([*map(str.encode, FRAGMENTS), *MAGIC]), max_size=40).map(
    b"".join
)
json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "体育", "国足客场取胜"]),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["text", "label", "data", "标题", ""]), inner)
    ),
    max_leaves=12,
)


@pytest.mark.parametrize("suffix", FORMATS)
@seeded
@given(st.lists(st.tuples(cells, cells), max_size=6))
def test_written_table_round_trips(suffix, pairs):
    rows = [[f"#{number}", *pair] for number, pair in enumerate(pairs)]
    file = io.BytesIO()
    with open_table_writer(file, f"a{suffix}") as writer:
        writer.write(["id", "text", "备注"], rows)
    batches = stream_batches(Upload(f"a{suffix}", io.BytesIO(file.getvalue())))
    actual_rows = [list(map(format_cell, row)) for batch in batches for row in batch.cells]
    for actual_row, row in zip(actual_rows, rows, strict=True):
        for actual, cell in zip(actual_row, row, strict=True):
            is_escaped = suffix in (".csv", ".tsv") and cell.startswith(tuple("=+-@\t\r"))
            is_number = re.fullmatch(r"[-+]\d+(\.\d+)?([eE][-+]?\d+)?", cell)
            assert actual == (f"'{cell}" if is_escaped and not is_number else cell)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.json"])
@seeded
@given(files | json_values.map(lambda value: format_cell([value])[1:-1].encode()))
def test_read_raises_only_input_error_on_arbitrary_bytes(name, data):
    predicting = ReadOptions(training_schema=TrainingSchema(("体育",), ("text",)))
    for options, purpose in (
        (ReadOptions(), Purpose.TRAIN),
        (ReadOptions(), Purpose.INSPECT),
        (predicting, Purpose.PREDICT),
    ):
        with suppress(InputError):
            corpus = read_corpus(
                Upload(name, io.BytesIO(data)),
                options,
                purpose=purpose,
                keep_all_rows=purpose is Purpose.INSPECT,
            )
            assert inspect_corpus(corpus)["documents"] == len(corpus.label_lists)
            "".join(corpus.texts).encode()
