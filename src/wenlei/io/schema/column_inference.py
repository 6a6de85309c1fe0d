"""Inferring text and label columns. A column is inferred only if no other has equal evidence."""

import re
from contextlib import suppress

from wenlei.corpus.labels import InvalidLabelError, LabelParser
from wenlei.corpus.nested import parse_boolean
from wenlei.corpus.options import ReadOptions
from wenlei.corpus.scale import parse_number
from wenlei.corpus.spellings import normalize_value
from wenlei.corpus.table import Table
from wenlei.io.schema import column_statistics as stats
from wenlei.io.schema.field_samples import MIN_PROSE_WORDS, FieldSample
from wenlei.io.schema.field_set import FieldSet
from wenlei.io.schema.label_layouts import is_boolean_column
from wenlei.io.schema.label_records import add_class_ids
from wenlei.utils.i18n import _

_MAX_LABEL_LENGTH = 200
_PREDICATE_NAME = re.compile(r"是否|有无|已|(is|has)([\W_]|(?-i:[A-Z]))", re.IGNORECASE)


def infer_text_fields(fields: FieldSet, has_header: bool) -> list[FieldSample]:
    named = fields.find_text_by_name()
    prose = [sample for sample in fields.free if sample.has_unknown_role and sample.is_prose]
    if not named:
        return _infer_text_from_values(fields, prose, has_header)
    main = named[-1]
    if main.role in ("body", "text"):
        # 评论 may be a comment count, and `message` may be "ok" on every row.
        texts = main.texts
        is_text = main.is_prose or not texts or not stats.are_labels_or_codes(texts) or " " in texts[0]
        return named if is_text or not prose else fields.require_unique_text([main, *prose])
    alternatives = [sample for sample in prose if sample.word_count > main.word_count / 2]
    if len(alternatives) == 1 and alternatives[0].hint == "body":
        return [sample for sample in named if sample.role == "title"] + alternatives
    return fields.require_unique_text(named + alternatives) if alternatives else named


def _infer_text_from_values(
    fields: FieldSet, prose: list[FieldSample], has_header: bool
) -> list[FieldSample]:
    candidates = [sample for sample in fields.free if not sample.role]
    candidates = [sample for sample in candidates if sample.has_unknown_role] or candidates
    if not candidates or (len(fields.all) > 1 and not any(sample.word_count for sample in candidates)):
        raise fields.make_choice_error(
            lambda **values: _(
                "{source} has no column of text. Choose with {option} from: {columns}.", **values
            ),
            "text_column",
        )
    # Long labels repeat, and short texts do not.
    body = max(
        candidates, key=lambda sample: sample.word_count / (4 if stats.are_repetitive(sample.texts) else 1)
    )

    def is_alternative(sample: FieldSample) -> bool:
        # A short text also competes with columns too short to be prose.
        return sample in prose or (
            body.word_count < 2 * min(MIN_PROSE_WORDS, sample.word_count)
            and len(sample.texts) >= stats.SMALL_SAMPLE_ROWS
            and not stats.are_repetitive(sample.texts)
        )

    alternatives = [sample for sample in candidates if sample is not body and is_alternative(sample)]
    if not has_header and len(alternatives) == 1:
        title = alternatives[0]
        if title.field.column == body.field.column - 1 and 2 * title.word_count <= body.word_count:
            return [title, body]
    return fields.require_unique_text(sorted([body, *alternatives], key=lambda sample: sample.field.column))


def find_label_candidates(
    fields: FieldSet, table: Table, use_values: bool, expects_numbers: bool = False
) -> list[FieldSample]:
    """Return the fields with the strongest evidence of holding labels."""
    named = [sample for sample in fields.free if sample.role == "label" or sample.name in table.class_names]
    named = [sample for sample in named if not sample.is_option_list]
    if table.is_fully_sampled:
        named = [sample for sample in named if sample.labels] or named[:1]
    if top_level := [sample for sample in named if not sample.is_nested]:
        return top_level
    if table.label and table.header:  # A file name is stronger evidence than a column called `type`.
        return named
    topics = [
        sample
        for sample in fields.free
        if sample.role == "topic"
        and sample not in named
        and not sample.is_option_list
        and not stats.are_dates_or_links(sample.labels)
    ]
    candidates = named + [sample for sample in topics if sample.labels]
    if use_values and not named:
        candidates += _find_categorical_fields(fields, table)
    if use_values and expects_numbers:
        candidates += [
            sample for sample in find_score_fields(fields) if not named and sample not in candidates
        ]
        candidates = [sample for sample in candidates if stats.are_numbers(sample.labels)] or candidates
    return sorted(candidates, key=fields.all.index) or topics[:1]


def find_score_fields(fields: FieldSet) -> list[FieldSample]:
    """Return the fields of decimals, which can be labels only on a scale."""
    return [
        sample for sample in fields.free if sample.has_unknown_role and stats.are_measurements(sample.labels)
    ]


def count_known_labels(values: list[str], table: Table, options: ReadOptions) -> int:
    """Count the values that are a model's labels, by name or by class.txt id. On a scale, every number is."""
    if options.expects_numbers:
        return sum(parse_number(value) is not None for value in values)
    known = set(map(normalize_value, options.known_classes))
    add_class_ids(known, table.class_file)
    parse, count = LabelParser(options.effective_label_separator), 0
    for value in values if known else ():
        with suppress(InvalidLabelError):
            count += all(
                len(label) < _MAX_LABEL_LENGTH and normalize_value(label) in known for label in parse(value)
            )
    return count


def _find_categorical_fields(fields: FieldSet, table: Table) -> list[FieldSample]:
    row_count = len(fields.rows)
    eligible = [
        sample
        for sample in fields.free
        if sample.has_unknown_role
        and sample.labels
        and (sample.hint == "topic" or sum(map(bool, sample.label_lists)) >= row_count / 2)
        and not stats.are_dates_or_links(sample.labels)
        and not sample.is_option_list
        and (sample.hint == "topic" or not stats.are_measurements(sample.labels))
    ]
    repetitive = [sample for sample in eligible if stats.are_repetitive(sample.labels)]
    if not table.is_fully_sampled:  # Sorted labels may be constant within the sample.
        return repetitive
    if varied := [sample for sample in repetitive if stats.are_varied(sample.labels)]:
        return varied
    if any(sample.role == "topic" and sample.labels for sample in fields.free):
        return []
    is_small = row_count < stats.SMALL_SAMPLE_ROWS and not table.label
    short = [sample for sample in eligible if is_small and stats.are_short(sample.labels, 20)]
    return [sample for sample in short if not stats.are_codes(sample.labels)] or repetitive or short


def find_one_hot_columns(fields: FieldSet, candidates: list[FieldSample]) -> list[FieldSample]:
    """Return adjacent 0/1 columns that label nearly every row, if they include all `candidates`."""
    columns = list(filter(_is_class_indicator, fields.free))
    if len(columns) < 2 or any(sample not in columns for sample in candidates):
        return []
    if columns[-1].field.column - columns[0].field.column != len(columns) - 1:
        return []
    rows = zip(*(sample.cells for sample in columns), strict=True)
    counts = [sum(bool(parse_boolean(cell)) for cell in row) for row in rows]
    if len(columns) == 2:  # Two boolean columns may be unrelated, unless exactly one is set per row.
        return columns if set(counts) == {1} else []
    return columns if counts.count(0) <= len(counts) / 50 and counts.count(1) >= len(counts) / 3 else []


def _is_class_indicator(sample: FieldSample) -> bool:
    # Text roles qualify: 评论 and 新闻 are classes if they hold only 0 and 1.
    if not sample.name or sample.is_nested or sample.role in ("label", "topic", "other"):
        return False
    return not _PREDICATE_NAME.match(sample.name) and bool(sample.labels) and is_boolean_column(sample)
