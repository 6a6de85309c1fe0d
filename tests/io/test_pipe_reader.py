"""Standard input is streamed without waiting for EOF."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from wenlei.corpus.options import ReadOptions, TrainingSchema
from wenlei.io.streaming import stream_batches

OPTIONS = ReadOptions(training_schema=TrainingSchema(("体育", "财经")))


@contextmanager
def open_stdin(monkeypatch, read_fd, write_fd):
    """Yield a function that writes to stdin and returns the next batch's texts."""
    with (
        os.fdopen(read_fd, encoding="utf-8") as stdin,
        ThreadPoolExecutor(1) as pool,
        os.fdopen(write_fd, "wb", 0) as sender,
    ):
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = stream_batches("-", OPTIONS)

        def send(text):
            sender.write(text.encode())
            return pool.submit(next, batches).result(timeout=60).texts

        yield send


@pytest.mark.parametrize(
    ("header", "template"),
    [("", "{}\n"), ("", '{{"text": "{}"}}\n'), ("id,text\n", "7,{}\n"), ("", "体育\t{}\n")],
)
def test_stream_yields_each_piped_line_immediately(monkeypatch, news, header, template):
    with open_stdin(monkeypatch, *os.pipe()) as send:
        for number, (_, text) in enumerate(news[:3]):
            assert send(header * (number == 0) + template.format(text)) == [text]


def test_stream_buffers_partial_line(monkeypatch):
    with open_stdin(monkeypatch, *os.pipe()) as send:
        assert send("国足取胜\n央行") == ["国足取胜"]
        assert send("宣布降准\n") == ["央行宣布降准"]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_stream_reads_terminal_lines_as_plain_documents(monkeypatch):
    with open_stdin(monkeypatch, *os.openpty()[::-1]) as send:
        for line in ("标题", "体育,今天有比赛"):
            assert send(f"{line}\n") == [line]
