"""Request and response schemas. Requests are validated; the response schemas are only for OpenAPI."""

import json
from typing import Annotated, Any

import orjson
from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wenlei.corpus.choices import Candidate
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, format_as_flag
from wenlei.web.responses import OutputFormat, format_validation_error
from wenlei.web.ui_strings import get_field_name

TopK = Annotated[int | None, Field(ge=1, le=10**6, description="The number of scores to return.")]
MinConfidence = Annotated[float, Field(ge=0, le=1, description="Abstain below this probability.")]
Keep = Annotated[list[str], Field(description="Return only the rows that are given one of these classes.")]
MinProbability = Annotated[
    float | None,
    Field(ge=0, le=1, description="Instead, those where the classes in `keep` together reach this."),
]
ValueBound = Annotated[
    float | None, Field(description="Return only the rows whose value is within this bound.")
]


class PredictRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, json_schema_extra={"examples": [{"texts": ["国足客场两球取胜"]}]}
    )

    texts: list[str | dict[str, Any]] = Field(
        description="Each is a string, or {column: text}.", fail_fast=True
    )
    top_k: TopK = None
    min_confidence: MinConfidence = 0.0
    threshold: dict[str, float] = Field(
        {}, description="By class, the probability from which it is predicted."
    )
    keep: Keep = []
    min_probability: MinProbability = None
    min_value: ValueBound = None
    max_value: ValueBound = None

    @staticmethod
    def parse(body: bytes) -> "PredictRequest":
        try:
            try:
                fields = orjson.loads(body)
            except orjson.JSONDecodeError:
                fields = json.loads(body)  # Slower, but accepts a byte-order mark and lone surrogates.
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise InputError(_('The body must be a JSON object in UTF-8, as in {{"texts": ["..."]}}.'))
        try:
            return PredictRequest.model_validate(fields)
        except ValidationError as error:
            raise InputError(format_validation_error(error.errors())) from None


class UploadForm(BaseModel):
    file: UploadFile
    format: OutputFormat | None = Field(None, description="Default: as uploaded.")
    text_column: list[str] = Field([], description="By name, or by number from 1. Several are joined.")
    sheet: list[str] = []
    encoding: str | None = None
    delimiter: str | None = None
    prefix: str | None = Field(None, description="Writes PREFIX_predicted_label, for a second task.")
    top_k: TopK = None
    min_confidence: MinConfidence = 0.0
    threshold: list[str] = Field(
        [], description="Each is CLASS=P, the probability from which CLASS is predicted."
    )
    keep: Keep = []
    min_probability: MinProbability = None
    min_value: ValueBound = None
    max_value: ValueBound = None


def format_option_as_field(option: Option) -> str:
    """Format `option` as its request field, or as its flag if it has none."""
    name = get_field_name(option)
    if name not in UploadForm.model_fields:
        return format_as_flag(option)
    return f"`{name}`" if option.value is None else f"`{name}={option.value}`"


class Result(BaseModel):
    label: str | None = Field(None, description="Null when the model abstains.")
    labels: list[str] = Field([], description="In place of `label`, from a multi-label model.")
    confidence: float = Field(0, description="Like `label` and `scores`, absent on a continuous scale.")
    scores: dict[str, float] = {}
    value: float | None = Field(None, description="The expected score, from an ordinal model.")
    index: int = Field(0, description="With a filter: the index in `texts`.")
    reason: str = Field("", description="Why there is no label.")
    suggested_label: str | list[str] = Field(
        "", description="The label that `min_confidence` rejected; a list if multi-label."
    )
    path: list[str] | list[list[str]] = Field(
        [], description="With parents: from the top level down to each label."
    )
    rule: str | list[str] = Field(
        "", description="The `always` word that decided the label; a list if multi-label."
    )


class Word(BaseModel):
    text: str
    start: int = Field(description="In Unicode code points.")
    end: int
    attention: float | None
    contribution: float


class LabelScore(BaseModel):
    score: float | None
    bias: float | None
    words: list[Word]


class ExplainedResult(Result, LabelScore):
    keywords: list[str]
    lowering_keywords: list[str] = Field(
        [], description="The words that most lower an ordinal model's value."
    )
    by_label: dict[str, LabelScore]


class PredictResponse(BaseModel):
    model: str = Field(description="The SHA-256 of the model file.")
    results: list[Result]


class ExplainResponse(BaseModel):
    model: str
    results: list[ExplainedResult]


class ErrorResponse(BaseModel):
    detail: str
    option: str = Field("", description="The field to set, where a column or a sheet must be chosen.")
    candidates: list[Candidate] = Field([], description="Valid values for that field.")
