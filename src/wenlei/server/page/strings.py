"""The UI strings of page.js."""

from wenlei.utils.i18n import _
from wenlei.web.ui_strings import get_control_labels, get_shared_strings

_NAME, _COUNT = "{name}", "{count}"  # page.js fills these placeholders.


def get_page_strings() -> dict[str, str]:
    strings = {
        "modelInfo": _("{name} · classes: {count}", name=_NAME, count=_COUNT),
        "textTitle": _("Text"),
        "textPlaceholder": _("Paste some Chinese: a headline, a review or a whole article…"),
        "characters": _("Characters: {count}", count=_COUNT),
        "classify": _("Classify"),
        "resultTitle": _("Answer"),
        "emptyResult": _(
            "The label, each class's probability and the deciding words will appear here. "
            "The model knows these classes:"
        ),
        "staleText": _(
            "The text or the minimum confidence has changed since this answer. Classify it again."
        ),
        "staleResult": _("This answer is from the earlier model. Classify the text again."),
        "staleFile": _("This file was labelled by the earlier model. Label it again."),
        "staleOptions": _("The download does not follow these choices yet. Label the file again."),
        "modelReloaded": _("The server has switched to another model: {name}.", name=_NAME),
        "invalidConfidence": _("The minimum confidence is a percentage. Enter a number from 0 to 100."),
        "fileTitle": _("Label a file"),
        "drop": _("Drop a table here, or choose one"),
        "formats": _("CSV, Excel, TSV or JSON Lines, up to {count} MB", count=_COUNT),
        "options": _("Options"),
        "automatic": _("automatic"),
        "choose": _("Choose one or several, and label again:"),
        "resubmit": _("Label again"),
        "inProgress": _("Labelling {name}…", name=_NAME),
        "download": _("Download {name}", name=_NAME),
        "replaced": _(
            "This file replaces {name}. Its column, sheet and encoding are found afresh.", name=_NAME
        ),
        "multipleFiles": _("One file is labelled at a time, so these were left out: {name}.", name=_NAME),
        "directory": _(
            "{name} is a folder. Drop a file from inside it, or use `wenlei predict`.", name=_NAME
        ),
        "empty": _("{name} is empty. Choose it again once it has rows.", name=_NAME),
        "changed": _("{name} has changed or moved since it was chosen. Choose it again.", name=_NAME),
        "tooLarge": _("The file is over {count} MB. Split it, or use `wenlei predict`.", count=_COUNT),
        "textTooLarge": _("The text is over {count} MB. Classify a part of it.", count=_COUNT),
        "proxyTooLarge": _(
            "A proxy before the server refuses anything this large. Send less, or have its limit raised."
        ),
        "proxyFailed": _(
            "A proxy answered in place of the server, with status {count}. Try again shortly.", count=_COUNT
        ),
        "unreachable": _("The server cannot be reached."),
        "privacy": _("Texts go to this server alone, and are not kept."),
    }
    return get_control_labels() | get_shared_strings() | strings
