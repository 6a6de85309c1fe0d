"""Train gensim's word2vec on preprocessed text."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from wenlei.config.settings import Settings
from wenlei.corpus.corpus import Corpus, coerce_texts
from wenlei.corpus.options import ReadOptions
from wenlei.io.readers.frames import is_frame
from wenlei.io.row_diagnostics import RowDiagnostics
from wenlei.io.streaming import BATCH_CHARACTERS, coerce_sources, stream_batches
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import Documents, TextPreprocessor
from wenlei.text.pii_masking import PII_PLACEHOLDER
from wenlei.utils.arrays import compute_offsets, split_by_size
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _
from wenlei.utils.progress import Progress
from wenlei.vectors.word_vectors import WordVectors

MAX_SENTENCE_WORDS = 10_000  # gensim silently truncates longer sentences.
MAX_COUNTED_WORDS = 5_000_000  # Above this, rare words are pruned to bound memory.


def train_vectors_from_data(
    data: Any, options: ReadOptions, settings: Settings, threads: int, progress: Progress
) -> WordVectors:
    preprocessor = TextPreprocessor(build_character_pairs(), list(settings.user_words))
    diagnostics = RowDiagnostics()

    def iter_texts() -> Iterator[list[str]]:
        items = data.texts if isinstance(data, Corpus) else coerce_sources(data)
        if isinstance(data, Corpus) or not (
            isinstance(data, str) or is_frame(data) or any(map(_is_path, items[:10]))
        ):
            texts = coerce_texts(items)
            offsets = compute_offsets(map(len, texts))
            yield from (texts[part] for part in split_by_size(offsets, BATCH_CHARACTERS))
            return
        origin = None
        for batch in stream_batches(items, options):
            diagnostics.add_errors(batch)
            if batch.origin is not origin:
                progress.log((origin := batch.origin).note)
            yield batch.texts

    vectors = train_word2vec(map(preprocessor.preprocess, iter_texts()), settings, threads, threads, progress)
    vectors.warnings = diagnostics.format_messages()
    return vectors


def _is_path(item: Any) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and os.path.isfile(item))  # noqa: PTH113


def train_word2vec(
    parts: Iterable[Documents], settings: Settings, threads: int, workers: int, progress: Progress
) -> WordVectors:
    """Read `parts` once, spooling tokens to disk. Results are reproducible only if `workers` is 1."""
    try:
        from gensim.models import Word2Vec
    except ModuleNotFoundError:
        raise InputError(
            _("word2vec needs gensim: pip install gensim. It has no build for Python 3.14 yet.")
        ) from None

    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as spool:
        with progress.track_stage(_("Counting words"), None) as advance:
            counts, sentence_count = _spool_sentences(parts, settings, threads, spool, advance)
        if not counts:
            raise InputError(_("The text holds no words to train vectors on. Check the text column."))
        model = Word2Vec(
            vector_size=settings.embedding_size,
            window=settings.word2vec_window,
            sg=int(settings.skip_gram),
            min_count=min(settings.min_count or 1, max(counts.values())),
            seed=settings.seed,
            workers=workers,
        )
        model.build_vocab_from_freq(dict(counts.most_common(settings.vocabulary_size)))
        epochs = settings.word2vec_epochs
        with progress.track_stage(_("Training word2vec"), sentence_count * epochs) as advance:
            model.train(_SpooledSentences(spool, advance), total_examples=sentence_count, epochs=epochs)
    return WordVectors(list(model.wv.index_to_key), model.wv.vectors)


def _spool_sentences(
    parts: Iterable[Documents],
    settings: Settings,
    threads: int,
    spool: IO[str],
    advance: Callable[[int], None],
) -> tuple[Counter[str], int]:
    counts: Counter[str] = Counter()
    sentence_count, threshold = 0, 1
    for part in parts:
        skipped = {" ", chr(PII_PLACEHOLDER), *part.preprocessor.normalise_words(list(settings.stop_words))}
        for documents in part.map_chunks(Documents.to_word_lists, part.rows, threads):
            for words in documents:
                # A space would split a user word in the spool and the saved file. Loading restores it.
                words = [word.replace(" ", "\xa0") for word in words if word not in skipped]
                counts.update(words)
                for start in range(0, len(words), MAX_SENTENCE_WORDS):
                    spool.write(" ".join(words[start : start + MAX_SENTENCE_WORDS]) + "\n")
                    sentence_count += 1
        if len(counts) > MAX_COUNTED_WORDS:
            counts = Counter({word: count for word, count in counts.items() if count > threshold})
            threshold += 1
        advance(len(part))
    return counts, sentence_count


class _SpooledSentences:
    def __init__(self, spool: IO[str], advance: Callable[[int], None]) -> None:
        self.spool, self.advance = spool, advance

    def __iter__(self) -> Iterator[list[str]]:
        self.spool.seek(0)
        for line in self.spool:
            self.advance(1)
            yield line[:-1].split(" ")
