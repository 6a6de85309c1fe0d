"""The flags that set class thresholds."""

from typing import Annotated

import typer

from wenlei.files.decoding import decode_os_string
from wenlei.utils.i18n import _


def _decode_values(values: list[str] | None) -> list[str]:
    return list(map(decode_os_string, values or ()))


Threshold = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS=P",
        callback=_decode_values,
        help=_("Predict CLASS exactly when its probability reaches P. Can be repeated."),
    ),
]
TargetPrecision = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS=P",
        callback=_decode_values,
        help=_("Store the threshold that gives CLASS this precision in validation. Can be repeated."),
    ),
]
TargetRecall = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS=R",
        callback=_decode_values,
        help=_("Store the threshold that gives CLASS this recall in validation. Can be repeated."),
    ),
]
MinProbability = Annotated[
    float | None,
    typer.Option(
        metavar="P",
        min=0.0,
        max=1.0,
        help=_("With --keep: keep the rows where those classes together reach P, whichever class leads."),
    ),
]
