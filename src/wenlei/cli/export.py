"""`wenlei export`"""

from pathlib import Path
from typing import Annotated

import typer

from wenlei.cli.console import print_note
from wenlei.cli.options import ModelFile
from wenlei.model.classifier import Classifier
from wenlei.model.persistence.export import export_model
from wenlei.utils.i18n import _


def export(
    model: ModelFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help=_("A new directory, or an earlier export."))
    ],
) -> None:
    """Write a model as ONNX, arrays and JSON, for programs that do not have wenlei."""
    classifier = Classifier.load(model)
    names = export_model(classifier.artifact, classifier.id, output)
    print_note(_("Wrote {names} to {output}.", names=list(names), output=output))
