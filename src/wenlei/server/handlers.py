"""Request handlers, which validate a request and pick its scheduler."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from wenlei.io.schema.mappings import join_text_columns
from wenlei.model.class_options import resolve_class_values, resolve_keep_classes
from wenlei.model.classifier import Classifier
from wenlei.results.explanations import Explanation
from wenlei.results.prediction_counts import count_predictions
from wenlei.server import scheduler
from wenlei.server.model_reloader import ModelReloader
from wenlei.server.page import render_prediction
from wenlei.server.scheduler import BatchScheduler, InferenceJob, Records, ThreadPoolScheduler
from wenlei.server.schemas import PredictRequest, UploadForm
from wenlei.server.uploads import predict_upload
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.web.metrics import Metrics
from wenlei.web.options import MAX_BULK_REQUESTS, MAX_EXPLAINED_CHARACTERS, MAX_SCORES, ServerOptions
from wenlei.web.responses import build_json_response

EXPLAIN_COST_FACTOR = 50  # Relative to predicting.


class RequestHandlers:
    def __init__(self, reloader: ModelReloader, options: ServerOptions, metrics: Metrics) -> None:
        self._reloader, self._options, self._metrics = reloader, options, metrics
        threads = reloader.current.threads
        self._batcher = BatchScheduler(metrics)
        self._pool = ThreadPoolScheduler(threads, options.max_queue)
        self._bulk_pool = ThreadPoolScheduler(min(threads, 2), MAX_BULK_REQUESTS)

    async def predict(self, request: Request) -> Response:
        """Return one result for each text, in order."""
        job = await self._parse_job(request, allows_filter=True)
        cost = job.cost
        if cost <= scheduler.MAX_INLINE_COST:
            return self._build_response(job, await self._batcher.predict(job))
        return await self._run_in_pool(job, job.predict, cost)

    async def explain(self, request: Request) -> Response:
        """Return the same results, with each word's contribution to the score."""
        job = await self._parse_job(request)
        character_count = sum(map(len, job.texts))
        if character_count > MAX_EXPLAINED_CHARACTERS:
            raise InputError(
                _(
                    "One request can explain {limit:,} characters, not {characters:,}. Send "
                    "fewer texts, or use `wenlei explain`.",
                    limit=MAX_EXPLAINED_CHARACTERS,
                    characters=character_count,
                )
            )
        return await self._run_in_pool(job, job.explain, job.cost + character_count * EXPLAIN_COST_FACTOR)

    async def predict_html(self, request: Request) -> Response:
        job = await self._parse_job(request)
        if len(job.texts) != 1:
            raise InputError(_("The page classifies one text at a time."))
        [text] = job.texts
        should_explain = job.model.explainable and len(text) <= MAX_EXPLAINED_CHARACTERS

        def render_response(model: Classifier) -> Response:
            model = model.with_thresholds(job.threshold)
            if should_explain:
                explanation = model.explain(text, min_confidence=job.min_confidence)
            else:
                explanation = Explanation(text, model.predict(text, min_confidence=job.min_confidence)[0], {})
            counts = count_predictions([(explanation.labels, explanation.confidence)])
            self._metrics.record_predictions(1, int(bool(explanation.prediction.reason)), counts)
            html = render_prediction(explanation, model.explainable)
            return HTMLResponse(html, headers={"Wenlei-Model": job.model.id})

        cost = job.cost + (len(text) * EXPLAIN_COST_FACTOR if should_explain else 0)
        return await self._select_pool(cost).run(render_response, job.model)

    async def predict_file(self, form: UploadForm, for_page: bool = False) -> Response:
        model = self._reloader.current
        function = partial(
            predict_upload, form=form, options=self._options, metrics=self._metrics, for_page=for_page
        )
        response = await self._bulk_pool.run(function, model)
        response.headers["Wenlei-Model"] = model.id
        return response

    async def _parse_job(self, request: Request, allows_filter: bool = False) -> InferenceJob:
        body = PredictRequest.parse(await request.body())
        model = self._reloader.current
        limit = min(self._options.max_texts, MAX_SCORES // len(model.artifact.labels))
        if len(body.texts) > limit:
            raise InputError(
                _(
                    "A request may hold {limit:,} texts, not {count:,}. "
                    "Send them in parts, or as a file to /predict-file.",
                    limit=limit,
                    count=len(body.texts),
                )
            )
        texts = [
            text if isinstance(text, str) else join_text_columns(text, model.text_columns)
            for text in body.texts
        ]
        threshold = resolve_class_values("threshold", body.threshold, model.artifact.classes)
        keep = resolve_keep_classes(body.keep, body.min_probability, model.artifact.classes)
        filters = {"keep": keep or None, "min_value": body.min_value, "max_value": body.max_value}
        if not allows_filter and (name := next((key for key in filters if filters[key] is not None), None)):
            raise InputError(_("{option} applies only to /predict and /predict-file.", option=Option(name)))
        return InferenceJob(
            model,
            texts,
            body.top_k,
            body.min_confidence,
            threshold,
            keep,
            body.min_probability,
            body.min_value,
            body.max_value,
        )

    async def _run_in_pool(
        self, job: InferenceJob, function: Callable[[Classifier], Records], cost: int
    ) -> Response:
        return await self._select_pool(cost).run(
            lambda model: self._build_response(job, function(model)), job.model
        )

    def _select_pool(self, cost: int) -> ThreadPoolScheduler:
        return self._pool if cost < scheduler.MIN_BULK_COST else self._bulk_pool

    def _build_response(self, job: InferenceJob, records: Records) -> Response:
        counts = count_predictions(
            (record.get("label") or record.get("labels"), record.get("confidence", 0.0)) for record in records
        )
        self._metrics.record_predictions(len(records), sum("reason" in record for record in records), counts)
        return build_json_response({"model": job.model.id, "results": records})
