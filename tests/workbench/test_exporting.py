import html
import io
import re
import shlex
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest
from workbench.harness import CLASSES, TEXTS, TRUTH, build_workbook, read_columns

import wenlei
from wenlei.workbench.exchange import full_model


def get_commands(client, **query):
    commands = re.findall(r"<code[^>]*>wenlei (.*?)</code>", client.get_screen("export", **query))
    return [shlex.split(html.unescape(command)) for command in commands]


def train_full_model(client):
    client.post("training", on=True)
    state = client.wait_until_idle()
    assert (state["problem"], state["training_problem"]) == (None, None)


@pytest.fixture
def exported_workbook(client):
    rows = [
        [text, None if index % 2 else TRUTH[text], "001"] for index, text in enumerate([*TEXTS, TEXTS[1]])
    ]
    content = build_workbook(新闻=[["标题", "类别", "编号"], *rows], 说明=[["=1+1"]])
    result = client.accept(client.upload("新闻.xlsx", content))
    assert (result["documents"], result["labels"]) == (len(TEXTS), (len(TEXTS) + 1) // 2)
    client.edit(names=["=cmd|x"])
    client.label(1, "=cmd|x")
    client.post("bulk", documents={5: 0}, classes=[client.ids["体育"]]).raise_for_status()
    return client.download(f"files/{result['change']}")


def test_export_preserves_workbook_and_names_authors(exported_workbook, tmp_path):
    workbook, columns = openpyxl.load_workbook(io.BytesIO(exported_workbook)), read_columns(exported_workbook)
    answers = list(zip(columns["answer"], columns["answered_by"], strict=True))
    assert workbook["说明"]["A1"].value == "=1+1"
    assert list(columns)[3:6] == ["answer", "answered_by", "predicted_label"]
    assert answers[0] == (TRUTH[TEXTS[0]], "person")
    assert answers[1] == answers[-1] == ("=cmd|x", "person")
    assert workbook.worksheets[0]["D3"].data_type == "s"
    assert (answers[3], answers[5]) == ((columns["predicted_label"][3], "model"), ("体育", "bulk"))
    (tmp_path / "back.xlsx").write_bytes(exported_workbook)
    assert not any(
        wenlei.read(tmp_path / "back.xlsx").label_lists[1::2]
    )  # No answer of the model is a label.


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
def test_libreoffice_reads_every_exported_cell(exported_workbook, client, tmp_path):
    contents = {"answers.xlsx": exported_workbook, "classes.xlsx": client.download("classes")}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", *contents]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    for name, content in contents.items():
        expected = {
            key: [cell if cell != "" else None for cell in cells]
            for key, cells in read_columns(content).items()
        }
        assert read_columns((tmp_path / "saved" / name).read_bytes()) == expected
    assert openpyxl.load_workbook(tmp_path / "saved/answers.xlsx", data_only=True)["说明"]["A1"].value == 2


@pytest.mark.parametrize("multi_label", [False, True])
def test_displayed_command_trains_the_full_model(client, tmp_path, run_cli, monkeypatch, multi_label):
    client.fill(label_interval=2)
    if multi_label:
        client.edit("/mode", several=True)
        for document in range(0, 60, 3):
            client.label(document, *CLASSES[: document % 2 * 2])
    client.edit("/0", keywords="医院、疫苗")
    train_full_model(client)
    assert full_model.get_model_status(client.project) == "current"
    monkeypatch.chdir(tmp_path)
    for name in ("labels.jsonl", "classes.xlsx", "unlabelled.jsonl"):
        (tmp_path / name).write_bytes(client.download(name.partition(".")[0]))
    assert run_cli(*get_commands(client)[-1]).returncode == 0
    downloaded = wenlei.Classifier.from_bytes(client.download("model", model="full"))
    assert downloaded.multi_label == multi_label
    np.testing.assert_array_equal(
        downloaded.predict_proba(TEXTS), wenlei.load("model.wenlei").predict_proba(TEXTS)
    )
    client.label(1, CLASSES[-1])
    assert full_model.get_model_status(client.project) == "outdated"


def test_downloaded_model_reproduces_answers_under_every_option(client, tmp_path, run_cli, monkeypatch):
    rows = [[TEXTS[index - 70], text, TRUTH[text] if index % 2 else None] for index, text in enumerate(TEXTS)]
    content = build_workbook(新闻=[["正文", "导语", "类别"], *rows])  # Unless told, wenlei would read 正文.
    ticket = client.upload("新闻.xlsx", content)["ticket"]
    file_id = client.accept(client.post(f"files/{ticket}/read", text_columns=["导语"]).json())["change"]
    client.wait_until_idle()
    while (card := client.get("next", only_checks=True))["reason"] == "check":
        client.label(card, TRUTH[card["text"]])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "新闻.xlsx").write_bytes(content)

    def compare_with_predict(**query):
        actual, command = (
            read_columns(client.download(f"files/{file_id}", **query)),
            get_commands(client, **query)[0],
        )
        (tmp_path / command[1]).write_bytes(client.download("model", **query))
        assert "--text-column" not in command and run_cli(*command, "--overwrite").returncode == 0
        expected = read_columns((tmp_path / "新闻-labelled.xlsx").read_bytes())
        assert {name: actual[name] for name in expected} == expected
        answers = zip(actual["answer"], actual["answered_by"], expected["predicted_label"], strict=True)
        assert all(answer == predicted for answer, author, predicted in answers if author != "person")
        return command, expected["predicted_label"]

    assert "--min-confidence" in compare_with_predict(accuracy=0.6)[0]
    client.edit("/mode", several=True)
    versions = client.get("documents", given=client.ids["体育"])["documents"]
    client.post("bulk", documents=versions, action="add", classes=[client.ids["娱乐"]]).raise_for_status()
    train_full_model(client)
    for model in ("quick", "full"):
        assert any("|" in label for label in compare_with_predict(model=model)[1] if label)
    assert client.http.get(f"/api/download/files/{file_id}?model=full&accuracy=0.8").status_code == 422


def test_truncated_model_is_reported_and_not_served(client):
    client.fill(label_interval=1)
    train_full_model(client)
    path = client.project.directory / "model.wenlei"
    path.write_bytes(truncated := path.read_bytes()[:-100])
    assert "is damaged" in client.http.get("/api/download/model?model=full").json()["detail"]
    assert "is damaged" in client.get_screen("export")
    assert path.read_bytes() == truncated


def test_cancelled_training_saves_no_model(client, monkeypatch):
    client.fill(label_interval=1)
    report = client.workbench.training.report_progress
    monkeypatch.setattr(
        client.workbench.training,
        "report_progress",
        lambda event: (client.post("training", on=False), report(event)),
    )
    train_full_model(client)
    assert client.http.get("/api/download/model?model=full").json() == {"detail": "There is no model yet."}
