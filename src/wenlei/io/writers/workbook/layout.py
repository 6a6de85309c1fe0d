"""Sheet layout: column widths, frozen header, filter and drop-down."""

from collections.abc import Collection
from dataclasses import replace
from xml.etree.ElementTree import Element

from wenlei.io.writers.workbook import markup
from wenlei.io.writers.workbook.markup import CellRange, append_child, ensure_child, find_child, parse_ref
from wenlei.io.writers.xlsx import COLUMN_WIDTH, DROP_DOWN_MARKER, EXCEL_COLUMNS

_SHEET_ORDER = (
    *("sheetPr", "dimension", "sheetViews", "sheetFormatPr", "cols", "sheetData", "sheetCalcPr"),
    *("sheetProtection", "protectedRanges", "scenarios", "autoFilter", "sortState", "dataConsolidate"),
    *("customSheetViews", "mergeCells", "phoneticPr", "conditionalFormatting", "dataValidations"),
)
_MAX_FROZEN_ROWS = 20  # More would leave no room to scroll.


def get_merged_ranges(sheet: Element) -> list[CellRange]:
    return list(map(parse_ref, markup.find_children(find_child(sheet, "mergeCells"), "mergeCell")))


def extend_dimension(sheet: Element, table: CellRange) -> None:
    if (dimension := find_child(sheet, "dimension")) is not None:
        used = parse_ref(dimension)
        extended = CellRange(1, 0, max(used.bottom, table.bottom), max(used.right, table.right))
        dimension.set("ref", str(extended))


def show_columns(sheet: Element, first: int, last: int) -> None:
    """Size columns `first` to `last`, splitting any range that hides or sizes them."""
    columns = ensure_child(sheet, "cols", _SHEET_ORDER)
    ranges = [column.attrib for column in columns]
    columns.clear()

    def copy_ranges(start: int, end: int) -> None:
        for old in ranges:
            low, high = max(int(old["min"]), start), min(int(old["max"]), end)
            if low <= high:
                append_child(columns, "col", **old | {"min": str(low), "max": str(high)})

    copy_ranges(1, first)
    for number in range(first + 1, last + 2):
        append_child(columns, "col", min=number, max=number, width=COLUMN_WIDTH, customWidth=1)
    copy_ranges(last + 2, EXCEL_COLUMNS)


def freeze_header(sheet: Element, header_row: int) -> None:
    if header_row > _MAX_FROZEN_ROWS:
        return
    views = ensure_child(sheet, "sheetViews", _SHEET_ORDER)
    view = views[0] if len(views) else append_child(views, "sheetView", workbookViewId=0)
    if find_child(view, "pane") is None:
        view.attrib.pop("topLeftCell", None)  # Otherwise the scrolled-to rows would be frozen.
        ensure_child(view, "pane", ["pane"]).attrib.update(
            ySplit=str(header_row), topLeftCell=f"A{header_row + 1}", activePane="bottomLeft", state="frozen"
        )


def add_filter(sheet: Element, table: CellRange) -> CellRange:
    """Add a filter, or widen the existing one so that sorting includes the predictions."""
    element = ensure_child(sheet, "autoFilter", _SHEET_ORDER)
    area = CellRange.parse(element.get("ref") or str(table))
    if area.overlaps(table):
        area = replace(area, right=max(area.right, table.right))
    element.set("ref", str(area))
    return area


def extend_excel_table(definition: Element, names: dict[int, str], added: Collection[int]) -> bool:
    """Return whether the table could be extended over the `added` columns."""
    area, columns = parse_ref(definition), find_child(definition, "tableColumns")
    if columns is None:
        return False
    for index, column in enumerate(columns, area.left):
        column.set("name", names.get(index, column.attrib["name"]))
    if not added:
        return True
    used_names = {column.attrib["name"].lower() for column in columns}
    is_standard = definition.get("tableType", "worksheet") == "worksheet"
    if not is_standard or min(added) != area.right + 1 or not used_names.isdisjoint(map(names.get, added)):
        return False
    max_id = max(int(column.attrib["id"]) for column in columns)
    for number, index in enumerate(sorted(added), max_id + 1):
        append_child(columns, "tableColumn", id=number, name=names[index])
    for element in (definition, *markup.find_children(definition, "autoFilter")):
        element.set("ref", str(replace(parse_ref(element), right=max(added))))
    return True


def add_drop_down(sheet: Element, cells: CellRange, source: str) -> None:
    """Add a list validation with no error alert, unless a user's rule overlaps `cells`."""
    for rule in sheet.iter():
        if markup.get_local_name(rule.tag) != "dataValidation":
            continue
        # Excel moves cross-sheet rules into an extension, where the range and the formula are nested.
        references = rule.get("sqref") or " ".join(
            child.text or "" for child in markup.find_children(rule, "sqref")
        )
        if not any(CellRange.parse(reference).overlaps(cells) for reference in references.split()):
            continue
        if rule.get("errorTitle") == DROP_DOWN_MARKER:
            formula = markup.find_children(rule, "formula1")[0]
            next(iter(formula), formula).text = source
            if "sqref" in rule.attrib:
                rule.set("sqref", str(cells))
        return
    rules = ensure_child(sheet, "dataValidations", _SHEET_ORDER)
    rule = append_child(rules, "dataValidation", type="list", allowBlank=1)
    rule.attrib.update(errorTitle=DROP_DOWN_MARKER, sqref=str(cells))
    append_child(rule, "formula1").text = source
