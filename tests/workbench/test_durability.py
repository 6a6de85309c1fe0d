import sqlite3
import sys
import threading
from contextlib import closing, suppress

import httpx
import psutil
import pytest
from server.harness import wait_until
from workbench.harness import CLASSES, TRUTH, import_rows, run_in_process

from wenlei.utils.errors import InputError
from wenlei.workbench.storage.class_edits import add_classes
from wenlei.workbench.storage.database import DATABASE_FILE_NAME, open_database
from wenlei.workbench.storage.project import open_project

PAGE_SIZE = 4096


def reload_state(directory):
    with open_project(directory) as project:
        return project.state


@pytest.fixture
def directory(tmp_path):
    with open_project(tmp_path / "project") as project:
        import_rows(project, dict.fromkeys(TRUTH))
        project.edit_classes(0, lambda state: add_classes(state, CLASSES))
    return tmp_path / "project"


def test_kill_preserves_acknowledged_labels(directory):
    acknowledged = []

    def keep_labelling():
        with suppress(httpx.TransportError):
            for document in range(len(TRUTH)):
                client.post("labels", documents={document: 0}, classes=[1]).raise_for_status()
                acknowledged.append(document)

    with run_in_process(directory) as (client, process):
        labeller = threading.Thread(target=keep_labelling)
        labeller.start()
        wait_until(lambda: len(acknowledged) >= 10)
        process.kill()
        labeller.join()
    answers = reload_state(directory).answers
    assert [answers[document] for document in acknowledged] == [(1,)] * len(acknowledged)
    assert len(answers) <= len(acknowledged) + 1


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the size of another process's files")
def test_full_disk_and_killed_import_preserve_state(directory):
    with run_in_process(directory) as (client, process):
        assert client.post("labels", documents={0: 0}, classes=[0]).status_code == 200
        limited = psutil.Process(process.pid)
        original_limit = limited.rlimit(psutil.RLIMIT_FSIZE)
        limited.rlimit(psutil.RLIMIT_FSIZE, (2_000, original_limit[1]))
        refused = client.post("labels", documents={1: 0}, classes=[0])
        assert refused.status_code == 507 and "not saved" in refused.json()["detail"]
        assert client.http.post("/api/files", files={"file": ("a.txt", "长" * 5_000)}).status_code == 507
        assert client.get("state")["labelled"] == 1
        limited.rlimit(psutil.RLIMIT_FSIZE, original_limit)
        assert client.post("labels", documents={2: 0}, classes=[0]).status_code == 200

        ticket = client.upload(
            "more.csv", "text,label\n" + "".join(f"第{n}条新闻,新类\n" for n in range(300))
        )["ticket"]

        def accept():
            with suppress(httpx.TransportError):
                client.post(f"files/{ticket}/accept")

        # A reader keeps the import from committing, so that the kill surely comes in the middle of it.
        with closing(sqlite3.connect(directory / DATABASE_FILE_NAME, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM documents").fetchall()
            importer = threading.Thread(target=accept)
            importer.start()
            wait_until((directory / f"{DATABASE_FILE_NAME}-journal").exists)
            process.kill()
            importer.join()
    state = reload_state(directory)
    assert state.answers == {0: (0,), 2: (0,)}
    assert (state.pool.texts, list(state.taxonomy.ids)) == (list(TRUTH), CLASSES)


def test_tabs_get_distinct_documents_and_conflict(client):
    client.fill()
    first, second = client.get("next", tab="a"), client.get("next", tab="b")
    assert first["document"] != second["document"]
    assert client.get("next", tab="a")["document"] == first["document"]
    assert client.label(first, CLASSES[0], tab="a").status_code == 200
    both = {first["document"]: first["version"], second["document"]: second["version"]}
    assert client.post("bulk", documents=both, classes=[1], tab="b").status_code == 409
    assert client.workbench.project.state.answers == {first["document"]: (0,)}
    assert client.post("classes/0", version=0, name="别的").status_code == 409
    assert list(client.ids) == CLASSES


def test_second_workbench_is_rejected(client, run_cli):
    finished = run_cli("workbench", client.workbench.project.directory, "--port", "0")
    assert finished.returncode == 2 and "Another workbench" in finished.stderr


def test_newer_format_is_rejected_unmodified(directory, run_cli):
    with closing(sqlite3.connect(directory / DATABASE_FILE_NAME)) as database:
        database.execute("PRAGMA user_version = 3")
    before = (directory / DATABASE_FILE_NAME).read_bytes()
    finished = run_cli("workbench", directory)
    assert finished.returncode == 2 and "has format 3" in finished.stderr
    assert (directory / DATABASE_FILE_NAME).read_bytes() == before


@pytest.mark.parametrize(
    ("name", "message"), [("model.wenlei", "holds other files"), (DATABASE_FILE_NAME, "is damaged")]
)
def test_foreign_directory_is_rejected(tmp_path, run_cli, name, message):
    (tmp_path / name).write_text("someone's work")
    finished = run_cli("workbench", tmp_path)
    assert finished.returncode == 2 and message in finished.stderr
    assert (tmp_path / name).read_text() == "someone's work"


def test_any_zeroed_page_or_truncation_is_rejected_unmodified(directory):
    with open_project(directory) as project:
        import_rows(project, {"很长的文章。" * 1000: "体育"})
    path = directory / DATABASE_FILE_NAME
    intact = path.read_bytes()
    starts = range(0, len(intact), PAGE_SIZE)
    variants = [intact[:start] + bytes(PAGE_SIZE) + intact[start + PAGE_SIZE :] for start in starts]
    for damaged in (*variants, b"", intact[:1], intact[:PAGE_SIZE], intact[:-100]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="is damaged, empty or missing"):
            reload_state(directory)
        assert path.read_bytes() == damaged


def test_commits_flush_the_drive_cache(directory):
    with open_database(directory) as database:
        assert database.execute("PRAGMA fullfsync").fetchone() == (1,)
