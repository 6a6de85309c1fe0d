"""The messages that the scripts show, and the names of the import controls."""

from wenlei.utils.i18n import Option, _, format_as_flag
from wenlei.web.ui_strings import get_control_labels, get_field_name, get_shared_strings

_NAME, _COUNT = "{name}", "{count}"  # The scripts fill these in.


def get_control_names() -> dict[str, str]:
    return get_control_labels() | {"label_column": _("Label column"), "label_separator": _("Label separator")}


def format_option(option: Option) -> str:
    if (control := get_control_names().get(get_field_name(option))) is None:
        return format_as_flag(option)
    return f"“{control}”" if option.value is None else f"“{control}” = {option.value}"


def get_script_messages() -> dict[str, str]:
    return get_shared_strings() | {
        "keyHelp": _("Open the address that the terminal shows, or enter its token or the API key here."),
        "unreachable": _("The workbench does not answer. Start it again in the terminal."),
        "unsaved": _(
            "The workbench does not answer, so this may not be saved. Start it again, and try again."
        ),
        "saved": _("Saved"),
        "notSaved": _("Not saved. Press Enter to try again, or Esc to discard this edit."),
        "savedCount": _("Labels saved: {count}.", count=_COUNT),
        "protected": _(
            "Left unchanged, since they were labelled by hand or in a file: {count}.", count=_COUNT
        ),
        "overwrite": _("Change those too"),
        "undo": _("Undo"),
        "nothingToUndo": _("This tab has no label left to undo. History lists every change."),
        "reading": _("Reading {name}…", name=_NAME),
        "queued": _("Next, after this one: {name}", name=_NAME),
        "emptyDirectory": _("That folder holds no files."),
        "selected": _("Selected: {count}", count=_COUNT),
    }
