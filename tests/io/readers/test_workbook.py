import pytest
import xlsxwriter

from wenlei.corpus.options import Purpose, ReadOptions, TrainingSchema
from wenlei.io.readers import workbook
from wenlei.io.reading import read_corpus
from wenlei.utils.errors import InputError

HEADER = ("分类", "内容")


def test_read_workbook_skips_titles_blank_rows_and_notes(save_workbook, news):
    rows = [["九月新闻"], [], *([None, *row] for row in [HEADER, *news[:9], (), *news[9:]])]
    notes = [["说明"], ["请勿修改本表"], ["联系人", "编辑部"]]
    corpus = read_corpus(save_workbook(hidden=["旧"], 说明=notes, 标注=rows, 空=[], 旧=[HEADER, *news]))
    assert list(zip(corpus.labels, corpus.texts, strict=True)) == news
    assert corpus.row_numbers[8:10] == [12, 14]
    assert "left out the notes or hidden sheets 说明, 旧" in corpus.notes[0]


def test_read_workbook_requires_choice_between_data_sheets(save_workbook, news):
    path = save_workbook(一月=[HEADER, *news[:57]], 二月=[HEADER[::-1], *(row[::-1] for row in news[57:])])
    with pytest.raises(InputError, match=r"一月, 二月.*--sheet"):
        read_corpus(path)
    assert len(read_corpus(path, ReadOptions(sheets="二月"))) == 3
    assert read_corpus(path, ReadOptions(sheets=("一月", "2"))).texts == [text for _, text in news]
    with pytest.raises(InputError, match="no sheet '三月'"):
        read_corpus(path, ReadOptions(sheets="三月"))


def test_read_workbook_normalizes_numeric_and_padded_labels(save_workbook):
    rows = [(1, "第一篇"), ("1", "第二篇"), (" 1 ", "第三篇"), ("01", "第四篇"), (2.5, 2024)]
    corpus = read_corpus(save_workbook(Sheet1=[HEADER, *rows]))
    assert (corpus.labels, corpus.texts[-1]) == (["1", "1", "1", "01", "2.5"], "2024")


def test_read_xlsx_expands_merged_labels(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for cells, value in (("A1:B1", "九月新闻"), ("A2:A3", "分类"), ("B2:B3", "内容"), ("A4:A5", "体育")):
            sheet.merge_range(cells, value)
        sheet.write_column("B4", ["国足取胜", "女排夺冠", "股市上涨"])
        sheet.write("A6", "财经")
    assert read_corpus(tmp_path / "a.xlsx").labels == ["体育", "体育", "财经"]


def test_read_workbook_enforces_uncompressed_size_limit(save_workbook, news, monkeypatch):
    path = save_workbook(Sheet1=[HEADER, *news, ("体育", "长" * 30_000)])
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 50_000)
    with pytest.raises(InputError, match=r"unpacks to over.*CSV"):
        read_corpus(path)


def test_read_xlsx_rejects_oversized_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="XFD1048576"):
        read_corpus(tmp_path / "a.xlsx")


def save_ods(path, rows, merged=0, stray=False):
    """`merged` is the number of rows that each label spans."""
    table, text = pytest.importorskip("odf.table"), pytest.importorskip("odf.text")
    document = pytest.importorskip("odf.opendocument").OpenDocumentSpreadsheet()

    def make_row(*cells, **attributes):
        row = table.TableRow(**attributes)
        for cell in cells:
            row.addElement(cell)
        return row

    def make_cell(value, **attributes):
        element = table.TableCell(valuetype="string", **attributes)
        element.addElement(text.P(text=value))
        return element

    sheet = table.Table(name="稿件")
    sheet.addElement(make_row(table.TableCell(), numberrowsrepeated=2))
    sheet.addElement(make_row(table.TableCell(numbercolumnsrepeated=2), *map(make_cell, HEADER)))
    for number, (label, content) in enumerate(rows):
        first = table.CoveredTableCell() if number % merged else make_cell(label, numberrowsspanned=merged)
        sheet.addElement(make_row(table.TableCell(numbercolumnsrepeated=2), first, make_cell(content)))
    sheet.addElement(make_row(table.TableCell(numbercolumnsrepeated=16384), numberrowsrepeated=1_000_000))
    if stray:
        sheet.addElement(make_row(table.TableCell(numbercolumnsrepeated=89), make_cell("x")))
    document.spreadsheet.addElement(table.Table(name="空"))
    document.spreadsheet.addElement(sheet)
    document.save(path)
    return path


def test_read_ods_expands_merged_labels(tmp_path, news):
    corpus = read_corpus(save_ods(tmp_path / "a.ods", sorted(news), merged=20))
    assert list(zip(corpus.labels, corpus.texts, strict=True)) == sorted(news)


def test_read_xls_expands_merged_labels_and_rejects_oversized_sheet(tmp_path, news):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("稿件")
    for number, (label, text) in enumerate([HEADER, *sorted(news)]):
        if number % 20 == 1 or not number:
            sheet.write_merge(number, number + 19 * bool(number), 0, 0, label)
        sheet.write(number, 1, text)
    book.save(tmp_path / "a.xls")
    corpus = read_corpus(tmp_path / "a.xls")
    assert list(zip(corpus.labels, corpus.texts, strict=True)) == sorted(news)
    sheet.write(65535, 255, "x")
    book.save(tmp_path / "stray.xls")
    with pytest.raises(InputError, match="IV65536"):
        read_corpus(tmp_path / "stray.xls")


def test_read_workbook_applies_lower_limit_to_sparse_sheet(tmp_path, save_workbook, news):
    with pytest.raises(InputError, match=r"CL1000064, over 5,000,000 cells"):
        read_corpus(save_ods(tmp_path / "a.ods", news, merged=1, stray=True))
    with pytest.raises(InputError, match=r"AW200000, over 5,000,000 cells"):
        read_corpus(save_workbook(Sheet1=[HEADER, *news, *[()] * 199_938, [None] * 48 + [1]]))


def test_read_single_column_keeps_blank_rows_for_prediction(save, save_workbook):
    texts = ["国足取胜", "", "女排\n夺冠", "", "", "央行降准"]
    lines = "内容\n" + "".join(f'"{text}"\n' if text else "\n" for text in texts)
    for path in (save_workbook(Sheet1=[["内容"], *([text] for text in texts)]), save("a.csv", lines)):
        assert (
            read_corpus(path, ReadOptions(training_schema=TrainingSchema()), purpose=Purpose.PREDICT).texts
            == texts
        )


def test_read_workbook_detects_two_row_header(save_workbook, news):
    header = [["九月稿件"], ["分类", "内容", "阅读量"], ["", "", "网页", "手机"]]
    corpus = read_corpus(save_workbook(Sheet1=[*header, *([*row, n, 2 * n] for n, row in enumerate(news))]))
    assert list(zip(corpus.labels, corpus.texts, strict=True)) == news


def test_read_rejects_html_with_workbook_suffix(save, news):
    rows = "".join(f"<tr><td>{label}</td><td>{text}</td></tr>\n" for label, text in news)
    with pytest.raises(InputError, match=r"is a web page.*save it as xlsx"):
        read_corpus(save("a.xls", f"<html><body><table>\n{rows}</table></body></html>"))


def test_read_xlsx_ignores_unselected_oversized_sheet(save_workbook, news):
    path = save_workbook(草稿=[*[()] * 199_999, [None] * 48 + [1]], 稿件=[HEADER, *news])
    assert len(read_corpus(path, ReadOptions(sheets="稿件"))) == 60
