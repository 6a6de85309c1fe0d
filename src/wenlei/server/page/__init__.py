"""The page at `/`, and its server-rendered fragments."""

from typing import get_args

from starlette.responses import HTMLResponse

from wenlei.reporting.rendering import TemplateRenderer, compute_csp_hash
from wenlei.results.explanations import Explanation
from wenlei.results.predictions import Predictions, Status
from wenlei.server.page.strings import get_page_strings
from wenlei.utils.i18n import Language, use_locale
from wenlei.web.options import MAX_EXPLAINED_CHARACTERS
from wenlei.web.upload_worker import PredictFileResult

MAX_DISPLAYED_SCORES = 8
_SCORED_STATUSES = Status.OK, Status.LOW_CONFIDENCE, Status.NO_LABEL
_TEMPLATES = TemplateRenderer(__name__)


def build_page_response(root_path: str) -> HTMLResponse:
    """Build the page with its style, script and the strings of every language inlined."""
    style, script = _TEMPLATES.build_stylesheet("page.css"), _TEMPLATES.read_static("page.js")
    # Allows only the inline script and style, and same-origin requests.
    policy = (
        f"default-src 'none'; script-src {compute_csp_hash(script)}; style-src {compute_csp_hash(style)}; "
        "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    strings = {}
    for language in get_args(Language):
        with use_locale(language):
            strings[language] = get_page_strings()
    content = _TEMPLATES.render("page.html", root=root_path, style=style, script=script, strings=strings)
    return HTMLResponse(content, headers={"Content-Security-Policy": policy, "Cache-Control": "no-cache"})


def render_prediction(explanation: Explanation, explainable: bool) -> bytes:
    prediction = explanation.prediction
    is_scored = prediction.batch.statuses[prediction.row] in _SCORED_STATUSES
    scores = list(prediction.scores.items()) if is_scored else []
    top_scores = {
        label: probability
        for rank, (label, probability) in enumerate(scores)
        if rank < MAX_DISPLAYED_SCORES or label in explanation.labels
    }
    return _render(
        "prediction.html",
        explanation=explanation,
        top_scores=top_scores,
        other_scores={label: probability for label, probability in scores if label not in top_scores},
        explainable=explainable,
        limit=MAX_EXPLAINED_CHARACTERS,
    )


def render_upload_summary(result: PredictFileResult, predictions: Predictions) -> bytes:
    return _render("upload_summary.html", **result._asdict(), predictions=predictions)


def _render(template: str, **values: object) -> bytes:
    return _TEMPLATES.render(template, **values).encode("utf-8", "replace")  # Replaces lone surrogates.
