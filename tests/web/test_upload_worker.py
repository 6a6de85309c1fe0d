"""The server survives any failure of an upload worker."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import psutil
import pytest
import xlsxwriter
from server.harness import SPORT_TEXT, start_server, wait_until

MEMORY_MB = 200


@pytest.fixture(scope="module")
def server(model_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    with start_server(model_path, directory, "--max-upload-memory", str(MEMORY_MB)) as instance:
        yield instance


def post_file(server, name, content):
    return server.http.post("/predict-file", files={"file": (name, content)})


def assert_still_serves(server):
    assert "体育" in post_file(server, "a.txt", SPORT_TEXT.encode()).text
    assert psutil.Process(server.process.pid).children() == []


def test_worker_over_memory_limit_returns_413(server):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:  # The text is stored once, and unpacked for every cell.
        workbook.add_worksheet().write_column(0, 0, ["text", *["长" * 30_000] * 10_000])
    response = post_file(server, "a.xlsx", buffer.getvalue())
    assert response.status_code == 413 and f"{MEMORY_MB} MB of memory" in response.json()["detail"]
    assert_still_serves(server)


def test_worker_crash_fails_only_its_request(server):
    def find_workers():
        children = psutil.Process(server.process.pid).children()
        return [
            child for child in children if any(file.path.endswith("upload") for file in child.open_files())
        ]

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(post_file, server, "a.txt", f"{SPORT_TEXT}\n".encode() * 500_000)
        wait_until(find_workers)[0].kill()
        assert future.result().status_code == 422 and "could not be read" in future.result().json()["detail"]
    assert_still_serves(server)


def test_upload_form_rejects_second_file(server):
    files = [("file", ("a.txt", SPORT_TEXT.encode()))] * 2
    assert server.http.post("/predict-file", files=files).status_code == 400


def test_uploaded_workbook_keeps_formulas(server):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet("稿件")
        sheet.write_row(0, 0, ["内容", "字数"])
        sheet.write_row(1, 0, [SPORT_TEXT, "=LEN(A2)"])
    sheet = openpyxl.load_workbook(io.BytesIO(post_file(server, "a.xlsx", buffer.getvalue()).content))["稿件"]
    assert [cell.value for cell in sheet[2][:3]] == [SPORT_TEXT, "=LEN(A2)", "体育"]


def test_worker_does_not_import_inference_libraries():
    program = "import sys, wenlei.web.upload_worker; print({'numba', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"
