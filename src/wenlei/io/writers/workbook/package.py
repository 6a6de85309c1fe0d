"""An xlsx package: its parts, relationships and content types."""

import posixpath
import shutil
import zipfile
from collections.abc import Callable, Iterable, Sequence
from typing import IO
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from wenlei.io.writers.workbook import markup
from wenlei.io.writers.workbook.markup import CellRange, NotEditableError, append_child, ensure_child
from wenlei.utils.i18n import _

_SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_WORKBOOK_ORDER = (
    *("fileVersion", "fileSharing", "workbookPr", "AlternateContent", "revisionPtr", "workbookProtection"),
    *("bookViews", "sheets", "functionGroups", "externalReferences", "definedNames"),
)
_FILTER_NAME = "_xlnm._FilterDatabase"
_TEXT_FORMAT = 49
_COMPRESSION_LEVEL = 3  # Several times as fast as the default, for a slightly larger file.


class Package:
    """`save` serialises the parts loaded by `get_tree`, and copies the others."""

    def __init__(self, file: IO[bytes]) -> None:
        self._archive = zipfile.ZipFile(file)
        # Part names are case-insensitive, and some programs use backslashes.
        self._members = {info.filename.lower().replace("\\", "/"): info for info in self._archive.infolist()}
        self._trees: dict[str, Element] = {}
        self._replacements: dict[str, Callable[[], Iterable[bytes]]] = {}
        self._added: list[str] = []
        self.workbook_part = next(iter(self.find_related("", "officeDocument").values()))
        self._workbook = self.get_tree(self.workbook_part)
        self._links = self.get_tree(_get_relationships_part(self.workbook_part))
        self._content_types = self.get_tree("[Content_Types].xml")
        self._sheets = ensure_child(self._workbook, "sheets", _WORKBOOK_ORDER)

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._members[part.lower()])

    def get_tree(self, part: str) -> Element:
        if part.lower() not in self._trees:
            if self._members[part.lower()].file_size > markup.MAX_MARKUP_BYTES:
                raise NotEditableError(_("The workbook has too many links or formats to edit."))
            with self.open(part) as file:
                self._trees[part.lower()] = markup.parse_xml(file.read())
        return self._trees[part.lower()]

    def replace(self, part: str, content: Callable[[], Iterable[bytes]]) -> None:
        if part.lower() not in self._members:
            self._added.append(part)
        self._replacements[part.lower()] = content

    def find_related(self, part: str, kind: str) -> dict[str, str]:
        """Map relationship ids to the parts of type `kind`."""
        directory = posixpath.dirname(part)
        return {
            link.attrib["Id"]: posixpath.normpath(
                posixpath.join("/", directory, unquote(link.attrib["Target"]))
            ).lstrip("/")
            for link in self.get_tree(_get_relationships_part(part))
            if link.get("Type", "").endswith(f"/{kind}")
        }

    def get_sheet_part(self, name: str) -> str:
        sheet = self._sheets[self._get_sheet_index(name)]
        return self.find_related(self.workbook_part, "worksheet")[sheet.attrib[_get_id_attribute(sheet)]]

    def _get_sheet_index(self, sheet: str) -> int:
        return [element.get("name") for element in self._sheets].index(sheet)

    def remove_parts(self, kind: str) -> bool:
        """Return whether any part of type `kind` existed."""
        parts = self.find_related(self.workbook_part, kind)
        types = self._content_types
        self._links[:] = [link for link in self._links if link.get("Id") not in parts]
        types[:] = [entry for entry in types if entry.get("PartName", "").lstrip("/") not in parts.values()]
        for part in parts.values():
            self._members.pop(part.lower(), None)
            self._members.pop(_get_relationships_part(part).lower(), None)
        return bool(parts)

    def set_content_type(self, part: str, kind: str) -> None:
        types = self._content_types
        types[:] = [entry for entry in types if entry.get("PartName", "").lower() != f"/{part}".lower()]
        append_child(types, "Override", PartName=f"/{part}", ContentType=f"{_SPREADSHEET}.{kind}+xml")

    def add_text_style(self) -> str | None:
        """Add an unlocked text style, which keeps 01 or 1-2 as typed, and return its id."""
        for part in self.find_related(self.workbook_part, "styles").values():
            if (styles := markup.find_child(self.get_tree(part), "cellXfs")) is not None and len(styles):
                style = append_child(styles, "xf", numFmtId=_TEXT_FORMAT, fontId=0, fillId=0, borderId=0)
                style.attrib.update(applyNumberFormat="1", applyProtection="1")
                append_child(style, "protection", locked=0)
                return str(len(styles) - 1)
        return None

    def define_filter_name(self, sheet: str, area: CellRange) -> None:
        """Excel also expects the filter range under a hidden name."""
        names = ensure_child(self._workbook, "definedNames", _WORKBOOK_ORDER)
        key = {"name": _FILTER_NAME, "localSheetId": str(self._get_sheet_index(sheet))}
        names[:] = [name for name in names if not key.items() <= name.attrib.items()]
        quoted = sheet.replace("'", "''")
        append_child(names, "definedName", **key, hidden=1).text = f"'{quoted}'!{area.absolute}"

    def write_class_sheet(self, sheet_name: str, classes: Sequence[str]) -> None:
        if not any(sheet.get("name") == sheet_name for sheet in self._sheets):
            self._add_class_sheet(sheet_name)
        namespace = self._workbook.attrib[f"xmlns:{markup.get_prefix(self._workbook)}".rstrip(":")]
        rows = [
            b'<row r="%d">%b</row>' % (number, markup.build_cell_xml(f"A{number}", name, None, ""))
            for number, name in enumerate(classes, 1)
        ]
        start = f'<worksheet xmlns="{namespace}"><sheetData>'.encode()
        self.replace(self.get_sheet_part(sheet_name), lambda: [start, *rows, b"</sheetData></worksheet>"])

    def _add_class_sheet(self, sheet_name: str) -> None:
        target = f"worksheets/{sheet_name}.xml"
        kind = next(
            link.attrib["Type"] for link in self._links if link.get("Type", "").endswith("/worksheet")
        )
        append_child(self._links, "Relationship", Id=sheet_name, Type=kind, Target=target)
        self.set_content_type(posixpath.join(posixpath.dirname(self.workbook_part), target), "worksheet")
        sheets = markup.find_children(self._sheets, "sheet")
        number = max(int(sheet.attrib["sheetId"]) for sheet in sheets) + 1
        # Copy the first sheet's relationship prefix, which that element may itself declare.
        link = {key: value for key, value in sheets[0].attrib.items() if key.startswith("xmlns")}
        link[_get_id_attribute(sheets[0])] = sheet_name
        append_child(self._sheets, "sheet", name=sheet_name, sheetId=number, state="hidden", **link)

    def save(self, file: IO[bytes]) -> None:
        names = [info.filename.replace("\\", "/") for info in self._members.values() if not info.is_dir()]
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION_LEVEL) as archive:
            for name in names + self._added:
                with archive.open(name, "w") as member:
                    if name.lower() in self._replacements:
                        member.writelines(self._replacements[name.lower()]())
                    elif name.lower() in self._trees:
                        member.write(markup.serialise_xml(self._trees[name.lower()]))
                    else:
                        with self.open(name) as original:
                            shutil.copyfileobj(original, member)


def _get_relationships_part(part: str) -> str:
    directory, name = posixpath.split(part)
    return posixpath.join(directory, "_rels", f"{name}.rels")


def _get_id_attribute(sheet: Element) -> str:
    return next(key for key in sheet.attrib if markup.get_local_name(key) == "id")
