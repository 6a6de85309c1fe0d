"""`wenlei vectors train` and `wenlei vectors similar`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from wenlei import api
from wenlei.batch.output_checks import check_replaceable
from wenlei.cli.console import print_note, warn
from wenlei.cli.options import Config, Seed, StopWords, Threads, UserDict
from wenlei.cli.parser import Command, Group
from wenlei.cli.read_flags import with_input_flags
from wenlei.corpus.options import ReadOptions
from wenlei.files.decoding import decode_os_string
from wenlei.utils.i18n import _
from wenlei.utils.terminal import sanitise_text
from wenlei.vectors.word2vec_reader import read_vectors

app = typer.Typer(cls=Group, no_args_is_help=True, help=_("Train and query word2vec vectors."))


def _build_option(help_text: str) -> Any:
    return typer.Option(metavar="N", help=help_text)


@app.command(cls=Command)
@with_input_flags
def train(
    corpora: Annotated[
        list[Path], typer.Argument(metavar="CORPUS...", help=_("Files or directories, labelled or not."))
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help=_("Text, or binary if it ends in .bin."))
    ],
    read_options: ReadOptions,
    size: Annotated[int | None, _build_option(_("Vector dimension (default: 100)."))] = None,
    window: Annotated[int | None, _build_option(_("Words of context on each side (default: 5)."))] = None,
    min_count: Annotated[int | None, _build_option(_("Minimum word frequency (default: 5)."))] = None,
    epochs: Annotated[int | None, _build_option(_("Passes over the text (default: 5)."))] = None,
    skip_gram: Annotated[
        bool | None, typer.Option("--skip-gram/--cbow", help=_("CBOW is the default."))
    ] = None,
    stop_words: StopWords = None,
    user_dict: UserDict = None,
    config: Config = None,
    seed: Seed = None,
    threads: Threads = None,
) -> None:
    """Train word2vec. The result is deterministic only with --threads 1."""
    check_replaceable(output, "vector file", corpora)
    vectors = api.train_vectors(
        corpora,
        reading=read_options,
        config=config,
        threads=threads,
        embedding_size=size,
        word2vec_window=window,
        min_count=min_count,
        word2vec_epochs=epochs,
        skip_gram=skip_gram,
        stop_words=stop_words,
        user_words=user_dict,
        seed=seed,
    )
    for warning in vectors.warnings:
        warn(warning)
    check_replaceable(output, "vector file", corpora)  # a file may have appeared during training
    vectors.save(output)
    count, size = len(vectors), vectors.values.shape[1]
    print_note(
        _("Saved {count:,} vectors of dimension {size} to {output}.", count=count, size=size, output=output)
    )


@app.command(cls=Command)
def similar(
    file: Annotated[Path, typer.Argument(help=_("A word2vec file."))],
    word: str,
    top_k: Annotated[int, typer.Option(metavar="K", min=1, help=_("How many neighbours to list."))] = 10,
) -> None:
    """List a word's nearest neighbours, with their cosines."""
    vectors = read_vectors(file)
    count, size = len(vectors), vectors.values.shape[1]
    print_note(_("{file}: {count:,} vectors of dimension {size}", file=file, count=count, size=size))
    for warning in vectors.warnings:
        warn(warning)
    for neighbour, cosine in vectors.similar(decode_os_string(word), top_k):
        print(f"{sanitise_text(neighbour)}\t{cosine:.4f}")
