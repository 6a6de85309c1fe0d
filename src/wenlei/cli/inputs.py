"""The input of `predict`, `explain` and `drift`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from wenlei.batch.prediction import stream_model_input
from wenlei.cli.console import print_note
from wenlei.corpus.options import ReadOptions
from wenlei.files.decoding import decode_os_string
from wenlei.io.batches import Batch
from wenlei.io.streaming import stream_texts
from wenlei.model.classifier import Classifier
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _


def read_input_batches(
    model: Classifier, source: Path | None, texts: list[str] | None, read_options: ReadOptions
) -> Iterator[Batch]:
    """Stream `texts`, `source` or standard input, printing how each file is read."""
    if texts and source:
        raise InputError(_("Give either an input file or --text, not both."))
    if texts:
        yield from stream_texts(map(decode_os_string, texts), "--text", read_options.prefix)
        return
    if not source and sys.stdin.isatty():
        raise InputError(_("There is nothing to classify. Give a file, --text, or - to type lines."))
    if source and str(source) != "-" and not source.suffix and not os.path.lexists(source):
        raise InputError(
            _(
                "{source} does not exist. To classify it as a text, put --text before it.",
                source=decode_os_string(str(source)),
            )
        )
    origin = None
    for batch in stream_model_input(model, source or Path("-"), read_options):
        if batch.origin is not origin:
            origin = batch.origin
            print_note(origin.note)
        yield batch
