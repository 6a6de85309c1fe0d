import gzip
import inspect
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from server.harness import FINANCE_TEXT, SPORT_TEXT, train_multi_label_model, wait_until

from wenlei.batch.file_tasks import TaskOptions, plan_tasks
from wenlei.batch.ray_runner import _LOOPBACK, run_tasks
from wenlei.utils.errors import InputError

# Changing this makes existing jobs relabel every file.
STORED_OPTIONS = (
    "{'reading': {'encoding': None, 'delimiter': None, 'sheets': (), 'text_columns': (), 'label_column': "
    "None, 'label_separator': None, 'classes': (), 'per_class': None, 'seed': 0, 'remembered': None}, "
    "'top_k': None, 'min_confidence': 0.0, 'keep': ()}"
)


@pytest.fixture
def directories(tmp_path):
    inputs = tmp_path / "新闻 in"
    (inputs / "2024").mkdir(parents=True)
    (inputs / "a.csv").write_text(f"标题,正文\n{SPORT_TEXT},{SPORT_TEXT}\n", "utf-8")
    (inputs / "2024/b.txt.gz").write_bytes(gzip.compress(f"{FINANCE_TEXT}\n\n".encode("gbk")))
    (inputs / "~$a.xlsx").write_bytes(b"a lock file")
    return inputs, tmp_path / "out"


def list_child_processes():
    return psutil.Process().children(recursive=True)


def test_local_cluster_binds_to_loopback_without_api_server(ray_address):
    children = list_child_processes()
    listening = {
        connection.laddr.ip
        for child in children
        for connection in child.net_connections()
        if connection.status == "LISTEN"
    }
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert not any(word.endswith("dashboard.py") for child in children for word in child.cmdline())


def test_patched_ray_internals_are_unchanged(ray_address):
    """Fails if Ray renames or stops using the private names that `connect_ray` patches."""
    from ray._private import node, ray_constants, services

    assert "self.start_api_server(" in inspect.getsource(node.Node.start_head_processes)
    assert "services.start_api_server(" in inspect.getsource(node.Node.start_api_server)
    assert "if not ray_constants.ENABLE_RAY_CLUSTER:" in inspect.getsource(services.get_node_ip_address)
    assert list(_LOOPBACK) == [ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR]


def test_killed_worker_loses_and_duplicates_no_rows(ray_address, model, tmp_path):
    inputs, outputs, rows = tmp_path / "in", tmp_path / "out", 60_000
    inputs.mkdir()
    for part in range(2):
        lines = "".join(f"{part * rows + row},{SPORT_TEXT}\n" for row in range(rows))
        (inputs / f"{part}.csv").write_text(f"id,text\n{lines}", "utf-8")

    def kill_worker_during_write():
        for child in list_child_processes():
            if child.status() != psutil.STATUS_ZOMBIE and child.cmdline()[0].startswith("ray::_label_file"):
                child.suspend()  # Prevent it from finishing between the check and the kill.
                if any("partial-" in file.path and file.position for file in child.open_files()):
                    child.kill()
                    return True
                child.resume()

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(list, run_tasks(model, plan_tasks(inputs, outputs, TaskOptions()), outputs))
        wait_until(kill_worker_during_write)
        assert [result.document_count for result in job.result()] == [rows, rows]
    written = [line for part in range(2) for line in (outputs / f"{part}.csv").read_text("utf-8").split()[1:]]
    assert [int(line.split(",")[0]) for line in written] == list(range(2 * rows))
    assert {path.name for path in outputs.rglob("*") if path.is_file()} == {"0.csv", "1.csv"}


def test_file_tasks_rerun_only_when_fingerprint_changes(model, directories, tmp_path):
    inputs, outputs = directories

    def run_pending(model=model, overwrite=False, **options):
        tasks = plan_tasks(inputs, outputs, TaskOptions(**options), overwrite)
        results = [task.run(model, tmp_path) for task in tasks]
        return [result.error or result.source.name for result in results if not result.skipped]

    both = ["b.txt.gz", "a.csv"]
    assert run_pending() == both and run_pending() == []
    assert "财经" in (outputs / "2024/b.txt.csv").read_text("utf-8")
    (inputs / "a.csv").write_text(f"标题,正文\n{FINANCE_TEXT},{FINANCE_TEXT}\n", "utf-8")
    assert run_pending() == ["a.csv"]
    assert (
        run_pending(top_k=2) == both
        and run_pending(train_multi_label_model(), top_k=2) == both
        and run_pending() == both
    )
    (outputs / "2024/b.txt.csv").unlink()
    (outputs / "a.csv").write_text("someone's corrections")
    assert run_pending() == ["b.txt.gz"]
    assert (
        "overwrite" in run_pending(top_k=1)[1] and (outputs / "a.csv").read_text() == "someone's corrections"
    )
    assert run_pending(overwrite=True) == both


def test_receipt_keeps_stored_option_keys(model, directories, tmp_path):
    task = plan_tasks(*directories, TaskOptions())[0]
    task.run(model, tmp_path)
    assert json.loads(task.receipt.read_bytes())["made_from"]["choices"] == STORED_OPTIONS


def test_plan_tasks_rejects_overlapping_directories_and_output_collisions(directories):
    inputs, outputs = directories
    for pair in (
        (inputs, inputs),
        (inputs, inputs / "out"),
        (inputs / "2024", inputs),
        (inputs / "a.csv", outputs),
    ):
        with pytest.raises(InputError):
            plan_tasks(*pair, TaskOptions())
    (inputs / "2024/b.txt").write_text(SPORT_TEXT, "utf-8")
    with pytest.raises(InputError, match="would both become"):
        plan_tasks(inputs, outputs, TaskOptions())


def test_ray_flag_runs_locally_and_continues_after_bad_file(model_path, directories):
    inputs, outputs = directories
    (inputs / "broken.xlsx").write_bytes(b"PK\x03\x04 not a workbook")
    (inputs / "2024/README.txt").write_text(SPORT_TEXT, "utf-8")
    (inputs / "c.jsonl").write_text(json.dumps({"id": 7, "text": SPORT_TEXT}))
    command = [sys.executable, "-m", "wenlei", "predict", model_path, inputs, "--ray", "-o", outputs]
    result = subprocess.run([*command, "--threads", "1"], capture_output=True, encoding="utf-8")
    assert result.returncode == 2 and "broken.xlsx" in result.stderr and "1 of 4 files" in result.stderr
    assert f"(2): {Path('2024/README.txt')}, ~$a.xlsx" in result.stderr
    assert (
        json.loads((outputs / "c.jsonl").read_bytes()).items() >= {"id": 7, "predicted_label": "体育"}.items()
    )


def test_ray_flag_reports_unreachable_address(model_path, directories):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        flags = ["-o", directories[1], "--ray", f"127.0.0.1:{closed_port.getsockname()[1]}"]
        command = [sys.executable, "-m", "wenlei", "predict", model_path, directories[0], *flags]
        result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 2 and "Cannot join Ray" in result.stderr
