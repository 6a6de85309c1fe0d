import ast
import ctypes
import pickle
import re
import subprocess
import sys
from types import SimpleNamespace

import catalogues
import pytest

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import (
    Option,
    _,
    format_as_flag,
    get_language,
    join_sentences,
    plural,
    render_in_english,
    use_locale,
)


def test_catalogues_translate_every_message():
    assert list(catalogues.find_errors(catalogues.extract_messages(), catalogues.read_translations())) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "no translation"),
        ("{rows:,} 行", "different placeholders"),
        ("{count} 行", "different placeholders"),
    ],
)
def test_find_errors_reports_invalid_translation(text, expected):
    key = ("{count:,} row", "{count:,} rows")
    [error] = catalogues.find_errors({"cli": {key}}, {"cli": {key: text}})
    assert expected in error


def test_source_has_no_untranslated_messages():
    """A static check, which also covers errors that no test triggers."""
    output_functions = {
        "InputError",
        "print_note",
        "log",
        "warn",
        "print_result",
        "track_stage",
        "join_sentences",
        "Table",
    }

    def iter_literals(node):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif not isinstance(node, ast.Call | ast.Subscript | ast.Compare):
            for child in ast.iter_child_nodes(node):
                yield from iter_literals(child)

    untranslated = []
    for path in catalogues.PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call):
                arguments = [keyword.value for keyword in node.keywords if keyword.arg == "help"]
                arguments += node.args if ast.unparse(node.func).split(".")[-1] in output_functions else []
                texts = [text for value in arguments for text in iter_literals(value)]
                untranslated += [
                    (path.name, text) for text in texts if re.search(r"[A-Za-z]{2} [a-z]{2}", text)
                ]
    assert untranslated == []


def test_unpickled_error_renders_in_current_locale():
    advice = _("{options}", options=[Option("text_column"), Option("label_separator", "|")])
    error = pickle.loads(pickle.dumps(InputError(_("Warning: {message}", message=advice))))
    assert error.message == str(error) == "Warning: `text_column`, `label_separator='|'`"
    with use_locale("zh", format_as_flag):
        assert str(error) == f"{error.message}" == '警告：--text-column、--label-separator "|"'
        assert render_in_english(error.message) == 'Warning: --text-column, --label-separator "|"'


def test_message_values_are_not_treated_as_templates():
    with use_locale("zh"):
        assert join_sentences("Error: {message}", None, _("Error: {message}", message="{0}")) == (
            "Error: {message}错误：{0}"
        )


def test_plural_selects_template_by_count():
    assert [plural("{count} row", "{count:,} rows", n) for n in (1, 2000)] == ["1 row", "2,000 rows"]


@pytest.fixture
def no_locale(monkeypatch):
    for variable in ("WENLEI_LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "zh_TW.UTF-8", "WENLEI_LANG": "en"}, "en"),
        ({"LANG": "de_DE", "WENLEI_LANG": "zh"}, "zh"),
    ],
)
def test_get_language_reads_environment(variables, language, no_locale, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert get_language() == language


@pytest.mark.parametrize(("language_id", "language"), [(0x0804, "zh"), (0x0404, "zh"), (0x0409, "en")])
def test_get_language_reads_windows_ui_language(language_id, language, no_locale, monkeypatch):
    kernel32 = SimpleNamespace(GetUserDefaultUILanguage=lambda: language_id)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr(sys, "platform", "win32")
    assert get_language() == language


def test_translation_works_without_babel(monkeypatch):
    monkeypatch.setenv("WENLEI_LANG", "zh")
    program = "import sys; sys.modules['babel'] = None; from wenlei.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "info", "absent"], capture_output=True)
    assert result.stderr.decode().startswith("错误：")
