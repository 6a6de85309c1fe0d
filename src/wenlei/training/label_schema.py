"""Building a model's label schema from the label table, a class.txt, and the hierarchy in the data."""

from collections import Counter

import numpy as np

from wenlei.corpus import class_lists
from wenlei.corpus.checks import check_labels
from wenlei.corpus.corpus import Corpus
from wenlei.corpus.label_table import LabelTable, add_parent
from wenlei.corpus.labels import LEVEL_SEPARATOR
from wenlei.corpus.table import format_list, quote_truncated
from wenlei.model.classes import LabelSchema
from wenlei.model.keyword_rules import RuleMatcher
from wenlei.model.scoring import canonicalise_labels
from wenlei.results.hierarchy import LabelHierarchy, build_path
from wenlei.results.training import RuleCount
from wenlei.text.documents import CHUNK_CHARACTERS
from wenlei.training.dataset import Dataset
from wenlei.utils.arrays import compute_offsets, split_by_size
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _


def resolve_label_schema(corpus: Corpus, explicit_table: LabelTable | None) -> tuple[Corpus, LabelSchema]:
    """Return `corpus` with canonical class names. Only `explicit_table` rejects labels that it does not list."""
    table = explicit_table or corpus.class_table or LabelTable([], "")
    corpus = corpus.align_labels(table.known_labels) if table.names else corpus
    ids = _resolve_ids(corpus, table)
    check_labels(corpus, table.known_labels)
    synonyms = ids | table.aliases
    path_names, parents = _parse_label_paths(corpus, table) if corpus.label_separator != "" else ({}, {})
    renaming = synonyms | {label: synonyms.get(name, name) for label, name in path_names.items()}
    parents = _merge_parents(corpus.parents | parents, table, synonyms)
    corpus = canonicalise_labels(
        corpus,
        table.names,
        renaming,
        LabelHierarchy(sorted({*table.names, *parents}), parents) if parents else None,
    )

    used_classes = set(corpus.classes)
    if explicit_table and (unknown := used_classes - {*explicit_table.names, *parents.values()}):
        row = next(row for row, labels in enumerate(corpus.label_lists) if unknown.intersection(labels))
        raise InputError(
            _(
                "{place} has a label that {source} does not name. Add these as classes or aliases, or mend "
                "them: {labels}.",
                place=corpus.format_location(row),
                source=explicit_table.source,
                labels=format_list(sorted(unknown)),
            )
        )
    # A parent gets a logit only if some documents have no child label.
    names = sorted(
        used_classes | (set(explicit_table.names if explicit_table else ()) - set(parents.values()))
    )
    nodes = {node for name in names for node in build_path(name, parents)}
    return corpus, LabelSchema(
        names,
        corpus.multi_label,
        ids={number: name for number, name in ids.items() if name in nodes},
        aliases={alias: name for alias, name in table.aliases.items() if name in nodes},
        parents={child: parent for child, parent in parents.items() if child in nodes},
        rules={name: words for name, words in table.rules.items() if name in nodes},
        descriptions={name: text for name, text in table.descriptions.items() if name in nodes},
    )


def _resolve_ids(corpus: Corpus, table: LabelTable) -> dict[str, str]:
    """Number a table without ids from 0, if the data's labels are numbers that match it."""
    if table.ids or not table.names or class_lists.are_numeric_ids(table.known_labels):
        return table.ids
    if not class_lists.are_numeric_ids(corpus.classes):
        class_table = corpus.class_table
        return class_table.ids or class_table.positions if class_table else {}
    if mismatch := class_lists.describe_class_file_mismatch(table.source, table.positions, corpus.classes):
        raise InputError(mismatch)
    return table.positions


def _parse_label_paths(corpus: Corpus, table: LabelTable) -> tuple[dict[str, str], dict[str, str]]:
    """Return the class of each path label, such as `体育##足球`, and each of those classes' parent."""
    known_labels = set(table.known_labels)
    paths = {
        label: tuple(map(str.strip, label.split(LEVEL_SEPARATOR)))
        for label in corpus.classes
        if label not in known_labels
    }
    paths = {label: path for label, path in paths.items() if all(path)}
    nodes = {path[:depth] for path in paths.values() if len(path) > 1 for depth in range(1, len(path) + 1)}
    name_counts = Counter(node[-1] for node in nodes)
    names = {
        node: node[-1] if name_counts[node[-1]] == 1 else LEVEL_SEPARATOR.join(node) for node in sorted(nodes)
    }
    return (
        {label: names[path] for label, path in paths.items() if len(path) > 1},
        {name: names[node[:-1]] for node, name in names.items() if len(node) > 1},
    )


def _merge_parents(
    data_parents: dict[str, str], table: LabelTable, synonyms: dict[str, str]
) -> dict[str, str]:
    """`table` takes precedence over `data_parents`."""
    parents = dict(table.parents)
    for pair in data_parents.items():
        child, parent = (synonyms.get(name, name) for name in pair)
        if child != parent and child not in table.parents:
            add_parent(parents, child, parent, _("The data"))
    return parents


def collect_keywords(table: LabelTable | None, classes: LabelSchema) -> dict[str, list[str]]:
    """A class inherits its ancestors' keywords."""
    keywords = table.keywords if table else {}
    return {
        name: [word for node in build_path(name, classes.parents) for word in keywords.get(node, ())]
        for name in classes.names
    }


def count_rules(dataset: Dataset, rows: np.ndarray) -> list[RuleCount]:
    """Count the `rows` that each rule matches, and those whose labels it contradicts."""
    classes = dataset.classes
    if not classes.rules:
        return []
    matcher, texts = (
        RuleMatcher(classes.rules, dataset.documents.preprocessor),
        [dataset.corpus.texts[row] for row in rows],
    )
    counts = {(name, word): RuleCount(word, name, 0, 0) for name, word, _normalised in matcher.rules}
    for chunk in split_by_size(compute_offsets(map(len, texts)), CHUNK_CHARACTERS):
        for row, text in zip(
            rows[chunk], dataset.documents.preprocessor.normalise_unmasked(texts[chunk]), strict=True
        ):
            for name, word in set(matcher.iter_matches(text)):
                labels = dataset.corpus.label_lists[row]
                counts[name, word].fired += 1
                counts[name, word].contradicted += all(
                    name not in build_path(label, classes.parents) for label in labels
                )
    return sorted(counts.values(), key=lambda count: -count.contradicted)


def check_rules(dataset: Dataset) -> None:
    for name, word, normalised in RuleMatcher(dataset.classes.rules, dataset.documents.preprocessor).rules:
        if not normalised:
            raise InputError(
                _(
                    "The rule {word} of {label} is markup, which no model reads. Take it out of the label table.",
                    word=quote_truncated(word),
                    label=quote_truncated(name),
                )
            )
