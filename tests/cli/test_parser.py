"""These tests fail if Typer changes the internals that cli/parser.py patches.

test_localisation.py covers the wording of Typer's usage errors, which the parser also depends on.
"""

import inspect

import pytest
import typer
from typer import rich_utils

from wenlei.utils.i18n import use_locale


@pytest.mark.parametrize(
    "name",
    [
        "ARGUMENTS_PANEL_TITLE",
        "OPTIONS_PANEL_TITLE",
        "COMMANDS_PANEL_TITLE",
        "REQUIRED_LONG_STRING",
        "DEFAULT_STRING",
        "_make_rich_text",
    ],
)
def test_typer_defines_and_uses_patched_name(name):
    # The source is checked, since assigning to a removed name would silently create it.
    assert inspect.getsource(rich_utils).count(name) >= 2


def test_typer_bad_parameter_derives_from_usage_error():
    assert typer.BadParameter.__base__.__name__ == "UsageError"


def test_cli_without_arguments_prints_help_in_chinese(run_cli):
    with use_locale("zh"):
        result = run_cli()
    assert "用法：wenlei" in result.stdout and result.stderr.strip() == ""
