"""Workbenches for the tests, in this process or in one that can be killed, and a client for their routes."""

import io
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import openpyxl
import uvicorn

from wenlei.demo import load_sample
from wenlei.web.options import ServerOptions
from wenlei.web.runner import bind_socket
from wenlei.workbench.storage.imports import FileContent
from wenlei.workbench.web.app import create_app
from wenlei.workbench.workbench import open_workbench

_SAMPLE = load_sample()
TRUTH = dict(list(zip(_SAMPLE.texts, _SAMPLE.labels, strict=True))[::3])
TEXTS, CLASSES = list(TRUTH), _SAMPLE.classes


def import_rows(project, rows, corrected=(), **content):
    """Import {text: "A|B" or None} without a file, whose parsing would start a process."""
    labels = [tuple(cell.split("|")) if cell else () for cell in rows.values()]
    corrected_rows = {row for row, text in enumerate(rows) if text in corrected}
    return project.add_file("rows.csv", "", {}, FileContent(list(rows), labels, corrected_rows, **content))


def get_label_names(project):
    state = project.state
    return {
        state.pool.texts[key]: "|".join(state.taxonomy.get_names(ids)) for key, ids in state.answers.items()
    }


def build_workbook(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(file)
    return file.getvalue()


def read_columns(content):
    header, *rows = openpyxl.load_workbook(io.BytesIO(content)).worksheets[0].values
    assert len(set(header)) == len(header)
    return {name: list(cells) for name, cells in zip(header, zip(*rows, strict=True), strict=True)}


class WorkbenchClient:
    def __init__(self, url, workbench=None, token=None):
        self.url, self.token, self.workbench, self.project = (
            url,
            token,
            workbench,
            workbench and workbench.project,
        )
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)

    def get(self, route, **query):
        return self.http.get(f"/api/{route}", params=query).raise_for_status().json()

    def post(self, route, **body):
        return self.http.post(f"/api/{route}", json=body)

    def download(self, route, **query):
        response = self.http.get(f"/api/download/{route}", params=query)
        assert response.is_success, response.text
        return response.content

    def get_screen(self, name, **query):
        return self.http.get(f"/screens/{name}", params=query).raise_for_status().text

    def edit(self, route="", **body):
        return self.post(f"classes{route}", version=self.get("state")["classes_version"], **body)

    @property
    def ids(self):
        return {item["name"]: item["id"] for item in self.get("state")["classes"]}

    def label(self, card, *names, tab=""):
        card = self.get("next", document=card) if isinstance(card, int) else card
        classes = [self.ids[name] for name in names]
        return self.post("labels", documents={card["document"]: card["version"]}, classes=classes, tab=tab)

    def upload(self, name, content):
        return self.http.post("/api/files", files={"file": (name, content)}).raise_for_status().json()

    def accept(self, preview):
        assert preview["problem"] is None
        return self.post(f"files/{preview['ticket']}/accept").raise_for_status().json()

    def wait_until_idle(self):
        assert self.workbench.learner.wait_until_idle(120)
        while (
            (state := self.get("state"))["learning"]
            or state["training"]
            or state["fetching"]
            or state["llm_running"]
        ):
            threading.Event().wait(0.02)
        return state

    def fill(self, label_interval=0, truth=TRUTH):
        """Import `truth`, with the label of every `label_interval`th text."""
        self.edit(names=sorted(set(truth.values()))).raise_for_status()
        labelled = list(truth)[::label_interval] if label_interval else ()
        return import_rows(
            self.project, {text: name if text in labelled else None for text, name in truth.items()}
        )


@contextmanager
def run_in_thread(directory, endpoint=None, **options):
    with (
        open_workbench(directory, ServerOptions(**options), endpoint=endpoint) as workbench,
        bind_socket("127.0.0.1", 0) as listener,
    ):
        server = uvicorn.Server(
            uvicorn.Config(create_app(workbench), lifespan="off", ws="none", log_config=None)
        )
        listener.listen()
        client = WorkbenchClient(f"http://127.0.0.1:{listener.getsockname()[1]}", workbench)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield client
        finally:
            client.http.close()
            server.should_exit = True
            thread.join()


@contextmanager
def run_in_process(directory, *flags):
    command = [sys.executable, "-m", "wenlei", "workbench", directory, "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            line = process.stderr.readline()
            address = re.search(r"(http://\S+)/(?:\?token=(\S+))?", line)
            assert address, line
            yield WorkbenchClient(address[1], token=address[2]), process
        finally:
            process.kill()
