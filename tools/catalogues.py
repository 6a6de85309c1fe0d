"""Updates and compiles the Chinese catalogues, one per package. `make messages` runs this."""

import ast
import io
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from string import Formatter

from babel.messages import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).parents[1] / "src/wenlei"
CATALOGUE_DIRECTORY = PACKAGE / "locale/zh"
COMPILED_PATH = CATALOGUE_DIRECTORY / "LC_MESSAGES/wenlei.mo"
# Babel's header contains dates, which would cause merge conflicts.
HEADER = r"""msgid ""
msgstr ""
"Language: zh\n"
"Content-Type: text/plain; charset=utf-8\n"
"Plural-Forms: nplurals=1; plural=0;\n"

"""
TEMPLATE_COUNTS = {"_": 1, "plural": 2}

Templates = tuple[str, ...]  # One, or a singular and a plural.


def _iter_calls(path: Path) -> Iterator[tuple[str, list[object]]]:
    """Yield each call's name and literal arguments. Babel's extractor misses nested calls and f-strings."""
    source = path.read_text(encoding="utf-8")
    if path.suffix == ".py":
        for node in ast.walk(ast.parse(source)):
            if path.parent.name == "cli" and isinstance(node, ast.FunctionDef) and _is_command(node, path):
                yield "_", [ast.get_docstring(node)]
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                yield (
                    node.func.id,
                    [item.value if isinstance(item, ast.Constant) else None for item in node.args],
                )
    else:
        from jinja2 import Environment, nodes

        for call in Environment().parse(source).find_all(nodes.Call):
            if isinstance(call.node, nodes.Name):
                yield (
                    call.node.name,
                    [item.value if isinstance(item, nodes.Const) else None for item in call.args],
                )


def _is_command(function: ast.FunctionDef, path: Path) -> bool:
    """A command's docstring is its help text."""
    return bool(ast.get_docstring(function)) and (
        function.name == path.stem
        or any(ast.unparse(item).startswith("app.") for item in function.decorator_list)
    )


def extract_messages() -> dict[str, set[Templates]]:
    result = defaultdict(set)
    for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.html")]:
        top, *subpath = path.relative_to(PACKAGE).parts
        for name, arguments in _iter_calls(path):
            if name in TEMPLATE_COUNTS:
                templates = tuple(arguments[: TEMPLATE_COUNTS[name]])
                if not all(isinstance(template, str) for template in templates):
                    raise ValueError(f"{path}: {name}() takes literal templates, with values as keywords.")
                result[top if subpath else "wenlei"].add(templates)
    return result


def read_translations() -> dict[str, dict[Templates, str]]:
    result = {}
    for path in sorted(CATALOGUE_DIRECTORY.glob("*.po")):
        with path.open("rb") as file:
            entries = [entry for entry in read_po(file, abort_invalid=True) if entry.id]
        result[path.stem] = {
            (tuple(entry.id) if entry.pluralizable else (entry.id,)): (
                entry.string[0] if entry.pluralizable else entry.string
            )
            for entry in entries
        }
    return result


def _merge_translations() -> dict[Templates, str]:
    return {key: text for package in read_translations().values() for key, text in package.items() if text}


def _build_catalog(texts: dict[Templates, str]) -> Catalog:
    catalog = Catalog(locale="zh", fuzzy=False)
    for key, text in sorted(texts.items()):
        entry = catalog.add(key, (text,)) if len(key) > 1 else catalog.add(key[0], text)
        entry.flags.clear()
    return catalog


def update_catalogues() -> None:
    """Add new messages and drop unused ones. A message that moves to another package keeps its translation."""
    by_package, merged, used = read_translations(), _merge_translations(), extract_messages()
    for package in by_package.keys() - used.keys():
        (CATALOGUE_DIRECTORY / f"{package}.po").unlink()
    for package, keys in used.items():
        texts = {key: by_package.get(package, {}).get(key) or merged.get(key, "") for key in keys}
        entries = io.BytesIO()
        write_po(entries, _build_catalog(texts), width=0, omit_header=True)
        (CATALOGUE_DIRECTORY / f"{package}.po").write_bytes(
            HEADER.encode() + entries.getvalue().rstrip() + b"\n"
        )


def compile_catalogue() -> None:
    COMPILED_PATH.parent.mkdir(parents=True, exist_ok=True)
    temporary = COMPILED_PATH.with_name(f"{os.getpid()}.mo")  # renamed atomically below
    with temporary.open("wb") as file:
        write_mo(file, _build_catalog(_merge_translations()))
    temporary.replace(COMPILED_PATH)


def parse_placeholders(template: str) -> set[tuple[str, str | None]]:
    """Return field names and format specs. Conversions are ignored: a translation may replace `!r` with quotes."""
    return {(name, spec) for _, name, spec, _ in Formatter().parse(template) if name is not None}


def find_errors(
    used: dict[str, set[Templates]], translated: dict[str, dict[Templates, str]]
) -> Iterator[str]:
    first_texts: dict[str, str] = {}
    for package, keys in sorted(used.items()):
        for key in sorted(keys):
            text = translated.get(package, {}).get(key)
            if not text:
                yield f"{package}.po has no translation of: {key[0]}"
            elif parse_placeholders(text) != parse_placeholders(key[-1]):
                yield f"{package}.po has different placeholders for: {key[0]}"
            elif first_texts.setdefault(key[0], text) != text:
                yield f"{package}.po differs from another catalogue on: {key[0]}"


if __name__ == "__main__":
    update_catalogues()
    compile_catalogue()
    sys.exit("\n".join(find_errors(extract_messages(), read_translations())) or 0)
