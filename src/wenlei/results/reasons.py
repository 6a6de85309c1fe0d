"""Translation of `Prediction.reason`, whose values are always English."""

from wenlei.corpus.row_errors import get_error_message
from wenlei.utils.i18n import _, render_in_english

_MESSAGES = {
    render_in_english(message): message
    for message in (
        _("empty text"),
        _("no word that the model knows"),
        _("confidence below the minimum"),
        _("no label applies"),
    )
}


def translate_reason(reason: str | None) -> str:
    return _MESSAGES.get(reason or "") or get_error_message(reason or "")
