"""The stored directories are released formats, and are never generated again."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from workbench.harness import get_label_names, read_columns, run_in_thread

from wenlei.workbench.storage.project import open_project

FORMAT_1_LABELS = {
    "国足客场两球取胜": "运动",
    "央行下调利率": "财经",
    "银行股午后集体上涨": "财经",
    "喜剧电影票房突破五亿": "娱乐",
}


def copy_stored_directory(name, tmp_path):
    return shutil.copytree(Path(__file__).parent / name, tmp_path / "project")


def test_format_1_migrates_with_its_history(tmp_path):
    directory = copy_stored_directory("format-1", tmp_path)
    with run_in_thread(directory) as client:
        state = client.project.state
        assert get_label_names(client.project) == FORMAT_1_LABELS
        assert state.taxonomy.table.parents == {"运动": "文体", "娱乐": "文体"}
        assert state.taxonomy.table.rules == {"财经": ["央行"]}
        assert state.pending.tolist() == [False, False, False, False, False, True]
        assert (state.checks[2].predicted, state.get_label(4).source) == ((1,), "skip")
        assert state.pool.files[1].versions[0].columns == {"text": ["文本"], "label": ["类别"]}
        assert client.wait_until_idle()["learned"] == 4
        answers = read_columns(client.download("files/1", accuracy=1))["answer"]
        assert answers == ["运动", "财经", "财经", "娱乐", None, None, "运动"]
        kinds = [entry.operation or entry.kind for entry in client.project.get_history("all", 100)[::-1]]
        assert kinds == ["file", "add", "rename", "edit", "edit", *["label"] * 4, "undo", "merge"]
    with open_project(directory) as project:
        project.undo(3)
        project.undo(11)
        project.undo(9, redo=True)
        changed = {"国足客场两球取胜": "体育", "喜剧电影票房突破五亿": "电影", "女排连扳三局取胜": "财经"}
        assert get_label_names(project) == FORMAT_1_LABELS | changed
        assert project.state.taxonomy.table.parents == {"娱乐": "文体"}


def test_format_1_recovers_file_labels_that_it_did_not_store(tmp_path):
    directory = copy_stored_directory("format-1", tmp_path)
    with closing(sqlite3.connect(directory / "workbench.sqlite")) as database, database:
        database.execute(
            "INSERT INTO changes VALUES (12, '2027-01-06T00:00:00+00:00', 'file', '副本.xlsx', NULL)"
        )
        database.execute(
            "INSERT INTO files SELECT 12, '副本.xlsx', stored, reading, rows, documents FROM files"
        )
    with run_in_thread(directory) as client:
        client.post("undo", change=1).raise_for_status()
        assert get_label_names(client.project) == FORMAT_1_LABELS


def test_format_1_migrates_without_its_files_and_atomically(tmp_path):
    directory = copy_stored_directory("format-1", tmp_path)
    original = (directory / "workbench.sqlite").read_bytes()

    def interrupt(*_arguments):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), open_project(directory, interrupt):
        pass
    assert (directory / "workbench.sqlite").read_bytes() == original
    shutil.rmtree(directory / "files")
    with run_in_thread(directory) as client:
        assert get_label_names(client.project) == FORMAT_1_LABELS


def test_format_2_opens_with_recorded_state(tmp_path):
    with run_in_thread(copy_stored_directory("format-2", tmp_path)) as client:
        state = client.project.state
        assert state.taxonomy.table.parents == {"运动": "文体"} and state.taxonomy.multi_label
        assert [state.get_label(document).source for document in range(8)] == [
            *("file", "correction", "person", "review", "skip", "override", "bulk", "file")
        ]
        assert state.checks[2] == ((1,), 3, {1: (5, 0.25)})
        assert [len(file.versions) for file in state.pool.files.values()] == [2]
        assert [file.name for file in state.pool.removed_files.values()] == ["取出.csv"]
        answers = read_columns(client.download("files/1", accuracy=1))["answer"]
        assert answers == ["运动", "娱乐", "财经", "娱乐", None, "运动", "财经", "财经|娱乐"]
        merge = next(entry for entry in client.project.get_history("classes", 100) if entry.kind == "merge")
        client.post("undo", change=merge.change).raise_for_status()
        assert get_label_names(client.project)["喜剧电影票房突破五亿"] == "电影"
        assert "Deleted permanently" in client.get_screen("history")
