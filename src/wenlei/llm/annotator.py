"""Labelling texts with an LLM. Every result is a set of known classes, or none with a reason."""

from collections.abc import Sequence

from wenlei.corpus.table import quote_truncated
from wenlei.llm.answers import AnswerParser, strip_reasoning
from wenlei.llm.client import LlmClient
from wenlei.llm.endpoint import Endpoint
from wenlei.llm.prompts import build_labelling_prompt
from wenlei.llm.responses import Outcome, Response
from wenlei.llm.task import LabellingTask
from wenlei.results.annotations import Annotation, Reason
from wenlei.utils.progress import Progress

_REASON_BY_OUTCOME = {
    Outcome.REFUSED: Reason.REFUSED,
    Outcome.TOO_LONG: Reason.TOO_LONG,
    Outcome.TIMED_OUT: Reason.TIMED_OUT,
}


class Annotator:
    def __init__(
        self, endpoint: Endpoint, task: LabellingTask, max_documents: int | None, progress: Progress
    ) -> None:
        self.task, self._parser = task, AnswerParser(task)
        self.client = LlmClient(endpoint, build_labelling_prompt(task), max_documents, progress)

    def label_texts(self, texts: Sequence[str]) -> list[Annotation]:
        """Label `texts` in order, up to the cap. Call `client.raise_if_failed` once the results are stored."""
        responses = iter(self.client.complete_texts([text for text in texts if text.strip()]))
        return [
            self._interpret_response(next(responses))
            if text.strip()
            else Annotation(reason=Reason.EMPTY_TEXT)
            for text in texts
        ]

    def _interpret_response(self, response: Response | None) -> Annotation:
        if response is None:
            return Annotation(reason=Reason.STOPPED if self.client.is_stopped else Reason.OVER_LIMIT)
        if response.outcome in _REASON_BY_OUTCOME:
            return Annotation(reason=_REASON_BY_OUTCOME[response.outcome])
        if response.outcome is not Outcome.ANSWERED:
            return Annotation(reason=Reason.FAILED, detail=response.text)
        if not (answer := strip_reasoning(response.text)):
            return Annotation(reason=Reason.EMPTY_ANSWER)
        labels = self._parser.parse_answer(answer)
        if labels == () and self.task.multi_label:
            return Annotation(reason=Reason.NO_LABEL)
        if labels and (self.task.multi_label or len(labels) == 1):
            return Annotation(labels)
        reason = Reason.SEVERAL_CLASSES if labels else Reason.NO_CLASS
        return Annotation(reason=reason, detail=quote_truncated(answer, 60))
