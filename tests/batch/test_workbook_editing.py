"""Labelling a workbook adds prediction columns and preserves all other content."""

import datetime
import gzip
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
import xlwt
from server.harness import FINANCE_TEXT, SPORT_TEXT

import wenlei
from wenlei.batch.file_tasks import TaskOptions, plan_tasks
from wenlei.batch.prediction import BatchPredictor, stream_model_input
from wenlei.corpus.options import ReadOptions
from wenlei.io.writers.tables import create_table
from wenlei.io.writers.workbook import rows as sheet_rows

MODEL = Path(__file__).parents[1] / "model/format-1/hybrid.wenlei"
ADDED_COLUMNS = ["predicted_label", "predicted_confidence", "predicted_reason", "corrected_label"]
SHEET = "xl/worksheets/sheet1.xml"
pytestmark = pytest.mark.filterwarnings("ignore:.*extension is not supported")


@pytest.fixture(scope="module")
def stored_model():
    return wenlei.load(MODEL)


@pytest.fixture
def run_predict(run_cli, tmp_path):
    def run_predict(source, *flags, name="out.xlsx"):
        result = run_cli("predict", MODEL, source, "-o", tmp_path / name, *flags)
        assert result.returncode == 0, result.stderr
        return tmp_path / name, result.stderr

    return run_predict


def write_workbook(path, rows):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return path


def rewrite_parts(path, change):
    """Apply `change(name, xml)` to each part."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, change(name, xml))
    return path


def read_values(path, sheet=0):
    return [list(row) for row in openpyxl.load_workbook(path, data_only=True).worksheets[sheet].values]


@pytest.fixture
def formatted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet, notes = book.add_worksheet("九月'稿"), book.add_worksheet("说明")
        sheet.merge_range("A1:G1", "九月稿件汇总", book.add_format({"bold": True, "font_size": 16}))
        header = ["编号", "内容", "占比", "链接", "字数", "查找", "日期"]
        sheet.write_row("A3", header, book.add_format({"bg_color": "yellow"}))
        for row, text in ((3, SPORT_TEXT), (4, ""), (6, FINANCE_TEXT)):
            sheet.write(row, 0, row, book.add_format({"num_format": "00000"}))
            sheet.write(row, 1, text)
            sheet.write(row, 2, row / 8, book.add_format({"num_format": "0.0%"}))
            sheet.write_url(row, 3, f"https://example.com/{row}?a=1&b=2", string="原文")
            sheet.write_formula(row, 4, f"=LEN(B{row + 1})", value=len(text))
            sheet.write_formula(row, 5, "=NA()", value="#N/A")
            sheet.write(row, 6, datetime.date(2024, 9, row), book.add_format({"num_format": 'm"月"d"日"'}))
        sheet.write_comment("B4", "已核对")
        sheet.set_column("B:B", 55)
        sheet.set_column("H:XFD", None, None, {"hidden": True})
        sheet.freeze_panes(3, 2)
        sheet.autofilter("A3:G7")
        sheet.filter_column("C", "x > 0.1")
        sheet.data_validation("C4:C7", {"validate": "decimal", "criteria": "<", "value": 1})
        sheet.conditional_format("C4:C7", {"type": "data_bar", "data_bar_2010": True})
        notes.write_formula("A1", "=SUM('九月''稿'!E4:E7)", value=len(SPORT_TEXT + FINANCE_TEXT))
    return tmp_path / "in.xlsx"


def assert_preserved(source, labelled):
    attributes = ("value", "data_type", "number_format", "font", "fill", "border", "alignment")
    for data_only in (False, True):
        before, after = (openpyxl.load_workbook(path, data_only=data_only) for path in (source, labelled))
        assert after.sheetnames == before.sheetnames
        for old, new in zip(before, after, strict=True):
            assert (new.merged_cells, new.freeze_panes) == (old.merged_cells, old.freeze_panes)
            for cell in (cell for row in old.iter_rows() for cell in row):
                new_cell = new[cell.coordinate]
                assert [repr(getattr(new_cell, attribute)) for attribute in attributes] == [
                    repr(getattr(cell, attribute)) for attribute in attributes
                ]
                assert (new_cell.hyperlink, new_cell.comment) == (cell.hyperlink, cell.comment)


def test_editor_preserves_cells_and_layout(run_predict, formatted, stored_model, monkeypatch):
    monkeypatch.setattr(sheet_rows, "_CHUNK_BYTES", 7)
    labelled, messages = run_predict(formatted)
    assert "Warning" not in messages
    assert_preserved(formatted, labelled)
    rows = read_values(labelled)
    assert rows[2][7:] == ADDED_COLUMNS and rows[3][4:6] == [len(SPORT_TEXT), "#N/A"]
    sport, money = stored_model.predict([SPORT_TEXT, FINANCE_TEXT]).labels
    assert [row[7] for row in rows[3:]] == [sport, None, None, money]
    sheet = openpyxl.load_workbook(labelled).active
    assert (sheet.auto_filter.ref, len(sheet.auto_filter.filterColumn)) == ("A3:K7", 1)
    assert [sheet.column_dimensions[letter].hidden for letter in "HKL"] == [False, False, True]
    assert (sheet["K3"].fill.fgColor.rgb, sheet["K4"].number_format) == ("FFFFFF00", "@")
    user_rule, added_rule = sheet.data_validations.dataValidation
    assert (str(user_rule.sqref), str(added_rule.sqref), bool(added_rule.showErrorMessage)) == (
        "C4:C7",
        "K4:K7",
        False,
    )
    assert added_rule.formula1.strip('"').split(",") == stored_model.labels


def test_file_task_on_compressed_workbook_matches_command(run_predict, formatted, stored_model, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.xlsx.gz").write_bytes(gzip.compress(formatted.read_bytes()))
    [task] = plan_tasks(tmp_path / "in", tmp_path / "out", TaskOptions())
    assert task.run(stored_model, tmp_path).error is None
    assert (tmp_path / "out/a.xlsx").read_bytes() == run_predict(formatted)[0].read_bytes()


def test_relabelling_replaces_predictions_and_keeps_corrections(run_predict, formatted, stored_model):
    first, _ = run_predict(formatted, "--min-confidence", 1)
    book = openpyxl.load_workbook(first)
    assert [cell.value for cell in book.active[3][10:]] == ["suggested_label", "corrected_label"]
    book.active["L4"] = stored_model.labels[-1]
    book.save(first)
    corpus = wenlei.read(first)
    assert (corpus.texts, corpus.labels) == ([SPORT_TEXT], [stored_model.labels[-1]])
    relabelled, _ = run_predict(first, name="again.xlsx")
    row = read_values(relabelled)[3]
    assert (row[7], row[9:]) == (
        stored_model.predict(SPORT_TEXT).labels[0],
        [None, None, stored_model.labels[-1]],
    )
    assert len(openpyxl.load_workbook(relabelled).active.data_validations.dataValidation) == 2


def test_editor_handles_two_row_header(run_predict, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        for area, name in (("A1:A2", "编号"), ("B1:B2", "内容"), ("C1:D1", "阅读量")):
            sheet.merge_range(area, name)
        sheet.write_row("C2", ["网站", "客户端"])
        sheet.write_row("A3", ["a", SPORT_TEXT, 1, 2])
    labelled, _ = run_predict(tmp_path / "in.xlsx")
    assert [row[:4] for row in read_values(labelled)] == read_values(tmp_path / "in.xlsx")
    book = openpyxl.load_workbook(labelled)
    assert (book.active.freeze_panes, book.active.auto_filter.ref) == ("A3", "A2:H3")
    book.active["H3"] = book.active["E3"].value
    book.save(labelled)
    assert wenlei.read(labelled).texts == [SPORT_TEXT]


def test_editor_aligns_rows_in_single_column(run_predict, stored_model, tmp_path):
    texts = [SPORT_TEXT, FINANCE_TEXT, None, SPORT_TEXT, FINANCE_TEXT, SPORT_TEXT]
    labelled, _ = run_predict(write_workbook(tmp_path / "in.xlsx", [["内容"], *([text] for text in texts)]))
    expected = stored_model.predict([text or "" for text in texts]).labels
    assert [row[:2] for row in read_values(labelled)[1:]] == list(
        map(list, zip(texts, expected, strict=True))
    )


def test_editor_labels_selected_sheets_and_extends_excel_tables(run_predict, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        for name, text in (("甲", SPORT_TEXT), ("乙", FINANCE_TEXT)):
            table = {"columns": [{"header": "编号"}, {"header": "内容"}], "data": [["a", text]]}
            book.add_worksheet(name).add_table("B2:C3", table)
    labelled, _ = run_predict(tmp_path / "in.xlsx", "--sheet", "甲", "--sheet", "乙")
    for sheet in openpyxl.load_workbook(labelled):
        [table] = sheet.tables.values()
        assert (table.ref, table.autoFilter.ref, sheet.auto_filter.ref) == ("B2:G3", "B2:G3", None)
        assert table.column_names == [cell.value for cell in sheet[2][1:]] == ["编号", "内容", *ADDED_COLUMNS]
        assert sheet["D3"].value


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: xml.replace("<row", "\n<!-- </row> -->\n<row").replace('"', "'"),
    ],
    ids=["no references", "a prefix", "comments and single quotes"],
)
def test_editor_accepts_xml_variants(run_predict, tmp_path, change):
    source = write_workbook(tmp_path / "in.xlsx", [["编号", "内容"], ["a", SPORT_TEXT], ["b", FINANCE_TEXT]])
    expected = read_values(run_predict(source, name="expected.xlsx")[0])
    labelled, messages = run_predict(
        rewrite_parts(source, lambda name, xml: change(xml) if name == SHEET else xml)
    )
    assert read_values(labelled) == expected and "Warning" not in messages


@pytest.mark.parametrize("name", ["out.xlsx", "out.csv"])
def test_predict_renames_clashing_user_columns(run_predict, stored_model, tmp_path, name):
    header = ["内容", "Predicted Label", "predicted_label", "predicted_scores"]
    labelled, messages = run_predict(
        write_workbook(tmp_path / "in.xlsx", [header, [SPORT_TEXT, *"甲乙丙"]]), name=name
    )
    [batch] = stream_model_input(stored_model, labelled, ReadOptions())
    assert list(batch.columns) == [*header[:2], "input_predicted_label", header[3], *ADDED_COLUMNS]
    assert batch.cells[0][:4] == [SPORT_TEXT, *"甲乙丙"] and "input_predicted_label" in messages


def test_plain_table_fallback_warns_about_lost_content(run_predict, tmp_path):
    old = xlwt.Workbook()
    sheet = old.add_sheet("稿件")
    for row, text in ((0, "内容"), (1, SPORT_TEXT), (3, FINANCE_TEXT)):
        sheet.write(row, 0, text)
        sheet.write(row, 1, "编号" if row == 0 else f"a{row}")
    old.save(tmp_path / "in.xls")
    labelled, messages = run_predict(tmp_path / "in.xls")
    assert "not kept" in messages and [row[0] for row in read_values(labelled)] == [
        "内容",
        SPORT_TEXT,
        None,
        FINANCE_TEXT,
    ]
    labelled, messages = run_predict(
        write_workbook(tmp_path / "bare.xlsx", [[SPORT_TEXT], [FINANCE_TEXT]]), name="bare-out.xlsx"
    )
    assert "header row" in messages and [row[0] for row in read_values(labelled)[1:]] == [
        SPORT_TEXT,
        FINANCE_TEXT,
    ]


def test_editor_removes_macros_with_warning(run_predict, tmp_path):
    (tmp_path / "macros.bin").write_bytes(b"macros")
    with xlsxwriter.Workbook(tmp_path / "in.xlsm") as book:
        book.add_worksheet().write_column("A1", ["内容", SPORT_TEXT])
        book.add_vba_project(str(tmp_path / "macros.bin"))
    labelled, messages = run_predict(tmp_path / "in.xlsm")
    with zipfile.ZipFile(labelled) as archive:
        assert b"macroEnabled" not in archive.read("[Content_Types].xml")
        assert "xl/vbaProject.bin" not in archive.namelist() and "macros" in messages


@pytest.mark.parametrize(
    "classes", [[f"第{n}类很长的名称" for n in range(300)], ["甲,乙", "=1+1", "<r>&</r>", "01"]]
)
def test_drop_down_uses_hidden_sheet_for_long_or_unsafe_lists(
    stored_model, formatted, tmp_path, monkeypatch, classes
):
    with create_table(tmp_path / "new.xlsx", classes=classes) as writer:
        writer.write(["text", "corrected_label"], [[SPORT_TEXT, ""]])
    batches = list(stream_model_input(stored_model, formatted, ReadOptions()))
    predictions = stored_model.predict(batches[0].texts)
    monkeypatch.setattr(type(stored_model), "predict", lambda *_, **__: predictions)
    monkeypatch.setattr(type(stored_model), "labels", classes)
    with (tmp_path / "kept.xlsx").open("wb") as file:
        BatchPredictor(stored_model).write(batches, formatted, file, "kept.xlsx")
    for name in ("new.xlsx", "kept.xlsx"):
        book = openpyxl.load_workbook(tmp_path / name)
        rule, class_sheet = book.active.data_validations.dataValidation[-1], book.worksheets[-1]
        assert rule.formula1 == f"{class_sheet.title}!$A$1:$A${len(classes)}" and not rule.showErrorMessage
        assert [(cell.value, cell.data_type) for cell in class_sheet["A"]] == [
            (name, "s") for name in classes
        ]
        assert (
            class_sheet.sheet_state == "hidden" and book.active.auto_filter.ref and book.active.freeze_panes
        )


@pytest.mark.parametrize("command", [["evaluate", MODEL], ["inspect", "--suspects", 3]])
def test_review_workbook_has_drop_down_filter_and_frozen_header(run_cli, demo_corpus, tmp_path, command):
    rows = list(zip(demo_corpus.labels[::-1], demo_corpus.texts, strict=True))[::12]
    data = write_workbook(tmp_path / "data.xlsx", [["label", "text"], *rows])
    assert run_cli(*command, data, "-o", tmp_path / "out.xlsx").returncode == 0
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    [rule] = sheet.data_validations.dataValidation
    assert set(rule.formula1.strip('"').split(",")) >= {label for label, _ in rows}
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)


def test_read_selects_reviewed_sheet(run_predict, stored_model, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        for name, text in (("八月", FINANCE_TEXT), ("九月", SPORT_TEXT)):
            sheet = book.add_worksheet(name)
            sheet.write("A1", "稿件汇总")
            sheet.write_column("A2", ["编号", *range(20)])
            sheet.write_column("B2", ["内容", *(f"{text}{'啊' * number}" for number in range(20))])
    labelled, _ = run_predict(tmp_path / "in.xlsx", "--sheet", "九月")
    book = openpyxl.load_workbook(labelled)
    book["九月"]["F3"], book["九月"]["F4"] = "√", "财经"
    book.save(labelled)
    corpus = wenlei.read(labelled)
    assert (corpus.texts, corpus.labels) == (
        [SPORT_TEXT, f"{SPORT_TEXT}啊"],
        [stored_model.predict(SPORT_TEXT).labels[0], "财经"],
    )
