"""`wenlei annotate`"""

from pathlib import Path
from typing import Annotated

import typer

from wenlei import api
from wenlei.cli.llm_flags import LLM_OPTION, LlmUrl, MaxDocuments
from wenlei.cli.options import Overwrite
from wenlei.cli.read_flags import with_input_flags
from wenlei.corpus.options import ReadOptions
from wenlei.utils.i18n import _


@with_input_flags
def annotate(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help=_("A file or directory, or - for standard input."))
    ],
    labels: Annotated[
        Path,
        typer.Option(metavar="TABLE", help=_("The classes, a row each, with any descriptions and keywords.")),
    ],
    llm: Annotated[str, LLM_OPTION],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="TABLE", help=_("Write the input, with llm_label and llm_reason.")
        ),
    ],
    reading: ReadOptions,
    llm_url: LlmUrl = None,
    max_documents: MaxDocuments = None,
    ordinal: Annotated[
        bool, typer.Option("--ordinal", help=_("The classes are numbers on a scale."))
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Label documents with an LLM, for review and training."""
    api.annotate(
        data,
        labels,
        llm=llm,
        llm_url=llm_url,
        max_documents=max_documents,
        ordinal=ordinal,
        reading=reading,
        output=output,
        overwrite=overwrite,
    )
