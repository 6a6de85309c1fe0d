"""Completing one prompt for many texts: masking, the document cap, the cache and token counts."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from wenlei.llm.cache import ResponseCache, compute_hash
from wenlei.llm.dispatcher import Dispatcher, describe_failure
from wenlei.llm.endpoint import DEFAULT_MAX_DOCUMENTS, Endpoint
from wenlei.llm.masking import prepare_texts
from wenlei.llm.prompts import Prompt
from wenlei.llm.responses import Outcome, Response
from wenlei.results.annotations import LlmUsage
from wenlei.text.documents import CHUNK_CHARACTERS
from wenlei.utils.arrays import compute_offsets, split_by_size
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, join_sentences
from wenlei.utils.progress import Cancelled, Progress


class LlmClient:
    """Accepts at most `max_documents` distinct texts in its lifetime, cached ones included."""

    def __init__(
        self, endpoint: Endpoint, prompt: Prompt, max_documents: int | None, progress: Progress
    ) -> None:
        self.endpoint, self.usage, self.cache = endpoint, LlmUsage(), ResponseCache()
        self.max_documents, self._progress = max_documents or DEFAULT_MAX_DOCUMENTS, progress
        self._prompt_hash = compute_hash([endpoint.url, endpoint.model, endpoint.parameters, prompt.messages])
        self._dispatcher = Dispatcher(endpoint, prompt, partial(self.cache.store_response, self._prompt_hash))
        self._responses: dict[str, Response | None] = {}  # By the hash of the masked text.
        self._is_announced = self._is_cancelled = False

    @property
    def remaining_count(self) -> int:
        return 0 if self.is_stopped else self.max_documents - len(self._responses)

    @property
    def is_stopped(self) -> bool:
        return self._is_cancelled or self._dispatcher.fatal_response is not None

    def find_cached_texts(self, texts: Sequence[str]) -> list[int]:
        """Return the indices of the texts that need no request, in the order of their answers."""
        if not (cached_hashes := self.cache.list_text_hashes(self._prompt_hash)):
            return []
        ranks = {text_hash: rank for rank, text_hash in enumerate(cached_hashes)}
        chunks = split_by_size(compute_offsets(map(len, texts)), CHUNK_CHARACTERS)
        hashes = (compute_hash(text) for chunk in chunks for text in prepare_texts(texts[chunk]))
        pairs = sorted(
            (ranks[text_hash], index) for index, text_hash in enumerate(hashes) if text_hash in ranks
        )
        return [index for _rank, index in pairs]

    def complete_texts(self, texts: Sequence[str]) -> list[Response | None]:
        """Return each text's response, or None if it was over the cap or the client stopped first."""
        hashes, unsent = [], {}
        for chunk in split_by_size(compute_offsets(map(len, texts)), CHUNK_CHARACTERS):
            for text in prepare_texts(texts[chunk]):
                hashes.append(text_hash := compute_hash(text))
                if text_hash not in self._responses and self.remaining_count:
                    self._responses[text_hash] = self.cache.get_response(self._prompt_hash, text_hash)
                    if self._responses[text_hash]:
                        self.usage.cached_count += 1
                    else:
                        unsent[text_hash] = text
        if unsent:
            try:
                self._send_texts(unsent)
            except Cancelled:
                self._is_cancelled = True
                # Answers that arrived while the requests were stopping are only in the cache.
                for text_hash in unsent:
                    self._responses[text_hash] = self._responses[text_hash] or self.cache.get_response(
                        self._prompt_hash, text_hash
                    )
                raise
        return list(map(self._responses.get, hashes))

    def raise_if_failed(self) -> None:
        """Raise InputError if the client stopped, or if every request has failed."""
        responses = [response for response in self._responses.values() if response]
        kept_count = sum(response.is_cacheable for response in responses)
        failure = self._dispatcher.fatal_response
        if not failure and not kept_count:
            failure = next((item for item in responses if item.outcome is not Outcome.TOO_LONG), None)
        if failure:
            kept = _(
                "The {count:,} answers so far are cached, and the same command continues from them.",
                count=kept_count,
            )
            raise InputError(
                join_sentences(describe_failure(self.endpoint, failure), kept if kept_count else None)
            )

    def _send_texts(self, texts: dict[str, str]) -> None:
        self._announce_destination()
        usage = self.usage
        progress = replace(self._progress, describe=lambda: usage.token_message)
        stage = progress.track_stage(_("Asking the LLM"), len(texts))
        with stage as advance, closing(self._dispatcher.send_texts(texts)) as batches:
            for responses in batches:
                for text_hash, response in responses:
                    self._responses[text_hash] = response
                    usage.sent_count += 1
                    usage.input_tokens += response.input_tokens
                    usage.output_tokens += response.output_tokens
                advance(len(responses))

    def _announce_destination(self) -> None:
        if self._is_announced:
            return
        self._is_announced, endpoint = True, self.endpoint
        self._progress.log(
            _(
                "Sending at most {count:,} documents to {model} at {url}, with private numbers masked.",
                count=self.max_documents,
                model=endpoint.model,
                url=endpoint.url,
            )
        )
        if endpoint.url.lower().startswith("http:") and not endpoint.is_loopback:
            warning = _("the URL is not https, so the texts and any API key are not encrypted")
            self._progress.log(_("Warning: {message}", message=warning))
