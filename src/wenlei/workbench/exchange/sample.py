"""Imports the bundled sample, for practice."""

import io
import random

from wenlei.demo import load_sample
from wenlei.io.writers.tables import open_table_writer
from wenlei.workbench.exchange.importing import Importer
from wenlei.workbench.exchange.upload_tasks import ImportSettings

FILE_NAME = "sample.xlsx"
LABELS_PER_CLASS = 3  # So that the first document has a suggestion.


def add_sample(importer: Importer) -> None:
    corpus, workbook = load_sample(), io.BytesIO()
    rows = list(zip(corpus.texts, corpus.labels, strict=True))
    random.Random(0).shuffle(rows)
    labelled = {
        row for name in corpus.classes for row in [row for row in rows if row[1] == name][:LABELS_PER_CLASS]
    }
    with open_table_writer(workbook, FILE_NAME, corpus.classes) as writer:
        writer.write(["文本", "类别"], [row if row in labelled else (row[0], None) for row in rows])
    workbook.seek(0)
    ticket = importer.receive([(FILE_NAME, workbook)])
    importer.parse(ticket, ImportSettings(("文本",), ("类别",)))
    importer.accept(ticket)
