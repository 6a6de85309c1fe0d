"""Renders each screen. The templates escape users' text, so the scripts only insert the HTML."""

import re
from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from wenlei.clustering.partition import CANDIDATE_COUNTS
from wenlei.clustering.pipeline import MAX_CLUSTERS
from wenlei.results.highlighting import HighlightedText
from wenlei.workbench.exchange import exporting, full_model, training_files
from wenlei.workbench.learning.accuracy import CheckStatistics
from wenlei.workbench.learning.active_learning import Selection
from wenlei.workbench.learning.snapshot import ModelSnapshot
from wenlei.workbench.learning.suspects import find_suspects
from wenlei.workbench.search import SearchQuery, fold_text, search_documents
from wenlei.workbench.storage.history import Category, HistoryEntry
from wenlei.workbench.storage.state import State
from wenlei.workbench.web.export_routes import ExportQuery
from wenlei.workbench.web.shell import TEMPLATES, create_html_response
from wenlei.workbench.workbench import Workbench

SHORTCUT_COUNT = 10
MAX_DOCUMENT_CHARACTERS, EXCERPT_CHARACTERS = 20_000, 140
PAGE_ROWS, RECENT_CHANGES, MAX_CONFUSIONS = 50, 5, 8
TARGET_ACCURACIES = (0.8, 0.85, 0.9, 0.95, 0.98)


def build_document_card(
    workbench: Workbench, selection: Selection | None, suspect_count: int | None = None
) -> dict[str, Any]:
    """Return the document for programs, and the whole labelling screen as `html`."""
    context = _build_context(workbench)
    state, snapshot = context["state"], context["snapshot"]
    card: dict[str, Any] = {"document": None, "suggestion": None}
    explanation = disagreement = None
    classes = sorted(
        state.taxonomy.classes.values(), key=lambda definition: definition.id in state.taxonomy.parents
    )
    if selection:
        document, text = selection.document, state.pool.texts[selection.document][:MAX_DOCUMENT_CHARACTERS]
        card |= {"document": document, "text": text, "reason": selection.reason}
        label = state.get_label(document)
        is_audit = selection.reason == "check" and label.source == "llm"
        card |= {"version": label.change, "labelled": document in state.answers and not is_audit}
        if snapshot and selection.reason == "suspect":
            disagreement = snapshot.disagreements.get(document)
        elif snapshot and selection.reason != "check":
            card["suggestion"] = snapshot.get_suggestion(document, state)
        if card["suggestion"] is not None:
            explanation = snapshot.model.explain(text)
            if len(classes) > SHORTCUT_COUNT:  # With fewer, each class keeps its key.
                scores = {
                    snapshot.state.taxonomy.ids[name]: score
                    for name, score in explanation.prediction.scores.items()
                }
                classes.sort(key=lambda definition: -scores.get(definition.id, 0))
    html = TEMPLATES.render(
        "label.html",
        **context,
        card=card,
        explanation=explanation,
        disagreement=disagreement,
        suspect_count=suspect_count,
        classes=classes,
        shortcut_count=SHORTCUT_COUNT,
        checks=CheckStatistics(state),
        recent=_get_recent_labels(workbench),
    )
    return card | {"html": html}


def create_screen_router(workbench: Workbench) -> APIRouter:
    router, project = APIRouter(prefix="/screens", include_in_schema=False), workbench.project

    def render_screen(name: str, context: dict[str, Any], **values: Any) -> Response:
        return create_html_response(TEMPLATES.render(f"{name}.html", **context, **values))

    @router.get("/data")
    def show_data() -> Response:
        return render_screen("data", _build_context(workbench))

    @router.get("/classes")
    def show_classes(clusters: Annotated[int, Query(ge=0, le=MAX_CLUSTERS)] = 0) -> Response:
        context, history = _build_context(workbench), project.get_history("classes", 2 * RECENT_CHANGES)
        return render_screen(
            "classes",
            context,
            history=history,
            checks=CheckStatistics(context["state"]),
            proposal=workbench.cluster_proposer.request_proposal(context["state"], clusters or None),
            cluster_count=clusters,
            cluster_count_options=[(count, count) for count in CANDIDATE_COUNTS],
        )

    @router.get("/history")
    def show_history(category: Category = "all", page: Annotated[int, Query(ge=1)] = 1) -> Response:
        page, page_count = _clamp_page(page, project.count_history(category))
        history = project.get_history(category, PAGE_ROWS, (page - 1) * PAGE_ROWS)
        return render_screen(
            "history",
            _build_context(workbench),
            history=history,
            category=category,
            page=page,
            page_count=page_count,
        )

    @router.get("/list")
    def show_list(query: Annotated[SearchQuery, Query()]) -> Response:
        context = _build_context(workbench)
        matches = search_documents(context["state"], context["snapshot"], query)
        page, page_count = _clamp_page(query.page, len(matches))
        rows = [
            (document, _render_excerpt(context["state"].pool.texts[document], query.words))
            for document in matches[(page - 1) * PAGE_ROWS : page * PAGE_ROWS]
        ]
        return render_screen(
            "list",
            context,
            query=query,
            match_count=len(matches),
            rows=rows,
            page=page,
            page_count=page_count,
            suspects=set(find_suspects(context["state"], context["snapshot"])),
            recent=_get_recent_labels(workbench),
        )

    @router.get("/progress")
    def show_progress() -> Response:
        context = _build_context(workbench)
        state, snapshot = context["state"], context["snapshot"]
        checks = CheckStatistics(state)
        return render_screen(
            "progress",
            context,
            checks=checks,
            accuracies=TARGET_ACCURACIES,
            suggestion_counts=_count_suggestions(state, snapshot),
            confusions=checks.count_confusions().most_common(MAX_CONFUSIONS),
            suspect_count=len(find_suspects(state, snapshot)),
        )

    @router.get("/export")
    def show_export(query: Annotated[ExportQuery, Query()]) -> Response:
        context, status = _build_context(workbench), full_model.get_model_status(project)
        state, files = context["state"], context["state"].pool.files.values()
        checks, model_name = CheckStatistics(state), query.get_model_name(workbench)
        snapshot = context["snapshot"] if query.model == "quick" else None
        policies = {
            file: exporting.choose_answer_policy(state, snapshot, file, query.accuracy) for file in files
        }
        supported = {
            value
            for value in TARGET_ACCURACIES
            for file in files
            if snapshot and checks.find_automation(file, value)
        }
        return render_screen(
            "export",
            context,
            query=query,
            model_status=status,
            model_name=model_name,
            is_training=workbench.training.is_running,
            accuracies=sorted(supported | ({query.accuracy} if query.is_promise else set())),
            files=[
                (file, policy, exporting.format_predict_command(state, file, model_name, policy))
                for file, policy in policies.items()
            ],
            training_file_names=training_files.list_training_files(state),
            train_command=training_files.format_train_command(state),
        )

    return router


def _build_context(workbench: Workbench) -> dict[str, Any]:
    """Read the mutable attributes once, so that a screen is consistent."""
    is_busy, project = workbench.learner.is_busy, workbench.project
    state = project.state
    versions = (file.export_version for file in state.pool.files.values())
    return {
        "workbench": workbench,
        "is_busy": is_busy,
        "state": state,
        "taxonomy": state.taxonomy,
        "snapshot": workbench.learner.snapshot,
        "missing_files": [
            version.name for version in versions if not project.get_stored_path(version.digest).exists()
        ],
    }


def _get_recent_labels(workbench: Workbench) -> list[HistoryEntry]:
    entries = workbench.project.get_history("labels", 4 * RECENT_CHANGES)
    return [entry for entry in entries if not entry.is_undone and not entry.operation][:RECENT_CHANGES]


def _clamp_page(page: int, row_count: int) -> tuple[int, int]:
    page_count = max(-(-row_count // PAGE_ROWS), 1)
    return min(page, page_count), page_count


def _count_suggestions(state: State, snapshot: ModelSnapshot | None) -> Counter[int]:
    """Count the waiting documents for which each class is suggested."""
    pairs = zip(snapshot.suggestions if snapshot else [], state.pending.tolist(), strict=False)
    counts: Counter[int] = Counter()
    for classes, count in Counter(classes for classes, is_pending in pairs if classes and is_pending).items():
        counts.update(dict.fromkeys(state.taxonomy.resolve_ids(classes), count))
    return counts


def _render_excerpt(text: str, words: str) -> str:
    """Render the part of `text` that has the first of `words`, and mark every match."""
    spans = []
    if terms := words and fold_text(words).split():
        pattern = re.compile("|".join(map(re.escape, terms)))
        first = pattern.search(fold_text(text))
        if (
            first
            and first.end() > EXCERPT_CHARACTERS
            and (start := first.start() - EXCERPT_CHARACTERS // 4) > 0
        ):
            text = "…" + text[start:]
        spans = [match.span() for match in pattern.finditer(fold_text(text[: EXCERPT_CHARACTERS + 1]))]
    starts, ends = ([span[side] for span in spans] for side in (0, 1))
    return HighlightedText(
        text[: EXCERPT_CHARACTERS + 1], starts, ends, [0.8] * len(spans), []
    ).render_prefix(EXCERPT_CHARACTERS)
