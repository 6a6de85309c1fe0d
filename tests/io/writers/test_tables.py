import datetime
import io
import json

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from wenlei.io.streaming import stream_batches
from wenlei.io.writers import xlsx
from wenlei.io.writers.tables import check_output, create_table
from wenlei.utils.errors import InputError


def write_table(path, columns, rows):
    with create_table(path) as writer:
        writer.write(columns, rows)
    return path


def test_csv_writer_adds_bom_and_escapes_formulas(tmp_path):
    path = write_table(
        tmp_path / "a.csv", ["=名"], [["=1+1"], ["@A1"], ["+x"], ["-5"], [-0.5], ["00123"], [123.0]]
    )
    assert (
        path.read_bytes().decode() == "\ufeff'=名\r\n'=1+1\r\n'@A1\r\n'+x\r\n-5\r\n-0.5\r\n00123\r\n123\r\n"
    )


def test_xlsx_writer_preserves_cell_types(save_workbook, tmp_path):
    cells = [
        datetime.date(2024, 1, 2),
        datetime.datetime(2024, 1, 2, 3, 4),
        123,
        "110101199003071234",
        "正文",
    ]
    [batch] = stream_batches(save_workbook(Sheet1=[["date", "time", "id", "uid", "text"], cells]))
    [reread] = stream_batches(write_table(tmp_path / "b.xlsx", batch.columns, batch.cells))
    assert [(type(cell), cell) for cell in reread.cells[0]] == [(type(cell), cell) for cell in cells]
    as_csv = write_table(tmp_path / "b.csv", batch.columns, batch.cells).read_text("utf-8-sig")
    assert as_csv.splitlines()[1] == "2024-01-02,2024-01-02 03:04:00,123,110101199003071234,正文"


def test_xlsx_writer_keeps_strings_literal(tmp_path):
    texts = ["=1+1", "{=A1}", "00123", "http://example.com/", "<r>a & b</r>", "_x000D_", " 空格 "]
    path = write_table(tmp_path / "a.xlsx", ["text"], [[text] for text in [*texts, 110101199003071234]])
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [cell for [cell] in rows[1:]] == [*texts, "110101199003071234"]


@pytest.mark.parametrize("rows", [[["长" * 32_768]], [["😀" * 16_384]], [["短"]] * 10])
def test_xlsx_writer_rejects_data_over_excel_limits(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(xlsx, "EXCEL_ROWS", 10)
    with pytest.raises(InputError, match=r"Excel holds.*\.csv"):
        write_table(tmp_path / "a.xlsx", ["text"], rows)
    assert list(tmp_path.iterdir()) == []


def test_jsonl_writer_keeps_duplicate_columns_and_emits_valid_json(tmp_path):
    path = write_table(
        tmp_path / "a.jsonl", ["", "a", "a"], [[float("nan"), "\udfff", datetime.date(2024, 1, 2)]]
    )
    assert json.loads(path.read_bytes()) == {"column_1": None, "a": "\ufffd", "a_3": "2024-01-02"}


def test_table_writer_aligns_later_batches_by_column_name(tmp_path):
    with create_table(tmp_path / "a.tsv") as writer:
        writer.write(["a", "b"], [[1, 2]])
        writer.write(["b", "c"], [[3, 4]])
    assert (tmp_path / "a.tsv").read_text() == "a\tb\n1\t2\n\t3\n"
    assert list(writer.omitted_columns) == ["c"]


def test_check_output_protects_inputs_and_existing_tables(save, tmp_path):
    table = save("a.csv", "text\n正文\n")
    with pytest.raises(InputError, match="overwrite"):
        check_output(table, overwrite=False)
    check_output(table, overwrite=True)
    (tmp_path / "link.csv").hardlink_to(table)
    for source in (table, tmp_path / "link.csv", tmp_path):
        with pytest.raises(InputError, match="is the input"):
            check_output(table, overwrite=True, inputs=[source])
    with pytest.raises(InputError, match=r"\.csv, \.tsv, \.jsonl, \.xlsx"):
        check_output(tmp_path / "a.xls", overwrite=False)


def test_xlsx_writer_closes_xlsxwriter_row_files_after_error(monkeypatch):
    """Fails if XlsxWriter changes its private `row_data_fh`."""
    worksheets, add_worksheet = [], xlsxwriter.Workbook.add_worksheet

    def record_worksheet(workbook):
        worksheets.append(add_worksheet(workbook))
        return worksheets[-1]

    monkeypatch.setattr(xlsxwriter.Workbook, "add_worksheet", record_worksheet)
    with pytest.raises(KeyboardInterrupt), xlsx.open_sheet_writer(io.BytesIO(), "a.xlsx", []) as append:
        append([["text"], ["正文"]])
        [worksheet] = worksheets
        row_file = worksheet.fh
        assert row_file is worksheet.row_data_fh and not row_file.closed
        raise KeyboardInterrupt
    assert row_file.closed


def test_xlsx_writer_unwraps_file_create_error(monkeypatch):
    """Fails if XlsxWriter stops passing the OSError as FileCreateError's first argument."""
    error = OSError("disk full")

    def raise_error(*_arguments, **_options):
        raise error

    monkeypatch.setattr(xlsxwriter.workbook, "ZipFile", raise_error)
    with pytest.raises(OSError) as raised, xlsx.open_sheet_writer(io.BytesIO(), "a.xlsx", []) as append:
        append([["text"]])
    assert raised.value is error
