"""A real workbench process, and a labeller that uses its routes. For the workbench's benchmarks."""

import io
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import orjson
import psutil

DATA = Path(__file__).parents[2] / "shared/data"


class Driver:
    def __init__(self, http: httpx.Client, process: psutil.Process) -> None:
        self.http, self.process = http, process
        self.ids: dict[str, int] = {}

    def get(self, route: str, **query: object) -> httpx.Response:
        return self.http.get(route, params=query).raise_for_status()

    def post(self, route: str, **body: object) -> httpx.Response:
        return self.http.post(route, json=body).raise_for_status()

    def import_records(self, records: list[dict], classes: list[str]) -> None:
        self.post("/api/classes", version=0, names=classes)
        lines = io.BytesIO(b"\n".join(map(orjson.dumps, records)))
        ticket = self.http.post("/api/files", files={"file": ("pool.jsonl", lines)}).json()["ticket"]
        self.post(f"/api/files/{ticket}/accept")
        self.ids = {item["name"]: item["id"] for item in self.wait_until_idle()["classes"]}

    def label(self, card: dict, name: str) -> None:
        self.post("/api/labels", documents={card["document"]: card["version"]}, classes=[self.ids[name]])

    def wait_until_idle(self) -> dict:
        """Return the state, once the models have learned every label."""
        while (state := self.get("/api/state").json())["learning"] or state["training"]:
            time.sleep(0.05)
        if problem := state["problem"] or state["training_problem"]:
            raise RuntimeError(problem)
        return state

    @property
    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:4])


@contextmanager
def start_workbench(vectors: str | None) -> Iterator[Driver]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            sys.executable,
            "-m",
            "wenlei",
            "workbench",
            f"{scratch}/project",
            "--port",
            "0",
            "--no-api-key",
        ]
        command += ["--vectors", vectors] if vectors else []
        with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
            try:
                line = process.stderr.readline()
                if not (address := re.search(r"http://\S+/", line)):
                    raise RuntimeError(line)
                with httpx.Client(base_url=address[0], timeout=120, trust_env=False) as http:
                    yield Driver(http, psutil.Process(process.pid))
            finally:
                process.kill()
