import csv
import io
import re

import openpyxl
from workbench.harness import TEXTS, TRUTH, build_workbook, get_label_names, read_columns


def get_preview_text(preview, element_id):
    return re.sub(r"<[^>]*>|\s", "", re.search(rf'id="{element_id}".*?>(.*?)</p>', preview["html"], re.S)[1])


def correct_export(content, corrections):
    workbook, file = openpyxl.load_workbook(io.BytesIO(content)), io.BytesIO()
    column = [cell.value for cell in workbook.active[1]].index("corrected_label") + 1
    for document, typed in corrections.items():
        workbook.active.cell(document + 2, column, typed)
    workbook.save(file)
    return file.getvalue()


def test_corrected_export_updates_its_file_and_outranks_labels(client):
    rows = [[text, None if index % 2 else TRUTH[text]] for index, text in enumerate(TEXTS)]
    file_id = client.accept(client.upload("周报.xlsx", build_workbook(新闻=[["标题", "类别"], *rows])))[
        "change"
    ]
    for document in (1, 3):
        client.label(document, "财经")
    corrected = correct_export(
        client.download(f"files/{file_id}"), {0: "体育", 1: "娱乐", 3: "√", 5: "娱乐|图片"}
    )
    preview = client.upload("周报-labelled.xlsx", corrected)
    assert get_preview_text(preview, "new-classes") == "1newclass图片"
    assert "This updates 周报.xlsx" in preview["html"] and "allowed several" in preview["html"]
    result = client.accept(preview)
    assert (result["documents"], result["corrections"], result["updated"]) == (0, 4, "周报.xlsx")
    assert list(client.project.state.pool.files) == [file_id]
    expected = ["体育", "娱乐", TRUTH[TEXTS[2]], "财经", TRUTH[TEXTS[4]], "娱乐|图片"]
    assert [get_label_names(client.project)[text] for text in TEXTS[:6]] == expected

    columns = read_columns(client.download(f"files/{file_id}"))
    assert columns["answer"][:6] == expected and "input_answer" not in columns
    screen = client.get_screen("data")
    assert re.search(r"updated \d{4}-\d\d-\d\d", screen) and ">类别</td><td>87</td>" in screen


def test_preview_lists_new_and_redirected_labels(client):
    client.edit(names=["游戏", "娱乐", "体育"])
    client.edit("/0/merge", into=1)
    preview = client.upload("games.csv", "标题,类别\n新作发售,游戏\n球队夺冠,体育\n高考放榜,教育\n")
    assert get_preview_text(preview, "new-classes") == "1newclass教育"
    assert get_preview_text(preview, "redirected").endswith(":游戏→娱乐")
    client.accept(client.post(f"files/{preview['ticket']}/read", ignore_former_names=True).json())
    assert get_label_names(client.project)["新作发售"] == "游戏"


def test_levels_keep_their_parents(client):
    rows = "".join(
        f"{text},{'民生' if name in ('健康', '财经') else '其他'},{name}\n" for text, name in TRUTH.items()
    )
    ticket = client.upload("levels.csv", f"标题,一级分类,二级分类\n{rows}")["ticket"]
    client.accept(client.post(f"files/{ticket}/read", label_columns=["一级分类", "二级分类"]).json())
    parents = client.project.state.taxonomy.table.parents
    assert parents == {name: "民生" if name in ("健康", "财经") else "其他" for name in TRUTH.values()}


def test_id_column_as_labels_needs_confirmation(client):
    rows = "".join(f"{text},N{index:05}\n" for index, text in enumerate(TEXTS))
    html = client.upload("ids.csv", f"标题,类别\n{rows}")["html"]
    assert f'data-confirm="This would add {len(TEXTS)} classes' in html


def test_directory_gives_one_document_a_file_and_is_exported(client):
    articles = {
        "稿件/体育/1.txt": "第一段。\n第二段。",
        "稿件/财经/2.txt": "股市上涨。\n成交放大。",
        "稿件/../3.txt": "甲\n乙",
    }
    files = [
        ("file", (path, text.encode("gbk" if "2" in path else "utf-8") * 9))
        for path, text in articles.items()
    ]
    file_id = client.accept(client.http.post("/api/files", files=files).json())["change"]
    assert sorted(client.project.state.pool.texts) == sorted(text * 9 for text in articles.values())
    assert sorted(get_label_names(client.project).values()) == ["体育", "财经"]
    rows = csv.DictReader(io.StringIO(client.download(f"files/{file_id}", accuracy=1).decode("utf-8-sig")))
    assert {row["file"].removeprefix("./"): row["answer"] for row in rows} == {
        "稿件/3.txt": "",
        "稿件/体育/1.txt": "体育",
        "稿件/财经/2.txt": "财经",
    }


def test_single_file_is_one_document_on_request(client):
    ticket = client.upload("article.txt", "第一段。\n第二段。")["ticket"]
    client.accept(client.post(f"files/{ticket}/read", whole_files=True).json())
    assert client.project.state.pool.texts == ["第一段。\n第二段。"]


def test_missing_stored_file_is_reported_restored_and_deleted(client):
    content = "text\n机密的第一条\n机密的第二条\n"
    file_id = client.accept(client.upload("a.csv", content))["change"]
    [path] = (client.project.directory / "files").iterdir()
    path.write_bytes(content.encode()[:-7])
    assert "missing or damaged" in client.http.get(f"/api/download/files/{file_id}").json()["detail"]
    path.unlink()
    path.parent.rmdir()
    assert "The stored copy of a.csv is missing" in client.get_screen("progress")
    assert client.upload("a.csv", content)["ticket"] is None
    assert path.read_text("utf-8") == content and list(client.project.state.pool.files) == [file_id]

    client.post("undo", change=file_id).raise_for_status()
    client.post(f"files/{file_id}/delete").raise_for_status()
    paths = [path for path in client.project.directory.rglob("*") if path.is_file()]
    assert [path for path in paths if "机密".encode() in path.read_bytes()] == []
    assert "Deleted permanently" in client.get_screen("history")
