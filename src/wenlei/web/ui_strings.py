"""UI strings that the server's page and the workbench share."""

from wenlei.utils.i18n import Option, _, format_as_flag


def get_control_labels() -> dict[str, str]:
    """Return the label of each form control, by field name."""
    return {
        "text_column": _("Text column"),
        "sheet": _("Sheet"),
        "encoding": _("Encoding"),
        "delimiter": _("Delimiter"),
        "prefix": _("Column prefix"),
        "min_confidence": _("Minimum confidence, %"),
    }


def get_field_name(option: Option) -> str:
    return (option.flag or option.name).lstrip("-").replace("-", "_")


def format_option_as_control(option: Option) -> str:
    """Format `option` as its form control, or as its flag if it has none."""
    if (control := get_control_labels().get(get_field_name(option))) is None:
        return format_as_flag(option)
    return f"“{control}”" if option.value is None else f"“{control}” = {option.value}"


def get_shared_strings() -> dict[str, str]:
    return {
        "keyTitle": _("API key"),
        "keyHelp": _("This server needs a key. It is kept in this tab only."),
        "unlock": _("Unlock"),
        "wrongKey": _("That key is not right."),
    }
