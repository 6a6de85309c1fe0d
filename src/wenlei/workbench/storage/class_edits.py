"""Validates a person's edits of the classes, and builds the changes that record them."""

from dataclasses import replace
from typing import Any, NamedTuple

from wenlei.corpus.spellings import normalize_spelling
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, plural
from wenlei.workbench.storage.state import State
from wenlei.workbench.storage.taxonomy import ClassDefinition, Taxonomy, clean_name


class ClassEdit(NamedTuple):
    kind: str
    subject: str
    content: dict[str, Any]


class ClusterChoice(NamedTuple):
    name: str
    keywords: list[str]
    into: int | None  # The index of the cluster to merge into: its own to keep it, or None to drop it.


def add_classes(state: State, names: list[str]) -> ClassEdit:
    spellings = {normalize_spelling(name): name for name in map(clean_name, names) if name}
    new_names = [name for name in spellings.values() if state.taxonomy.find_id(name) is None]
    if not new_names:
        raise InputError(_("Type the name of a class that is not there yet."))
    added = [ClassDefinition(*pair) for pair in enumerate(new_names, state.class_replay.next_id)]
    _validate_table(state.taxonomy, *added)
    declarations = [{"id": definition.id, "name": definition.name} for definition in added]
    return ClassEdit("add", "、".join(new_names), {"classes": declarations})


def accept_clusters(state: State, choices: list[ClusterChoice]) -> ClassEdit:
    """Add a class for each kept cluster, with the keywords of those merged into it. Equal names merge too."""
    names, keywords = dict[str, str](), dict[str, list[str]]()  # By normalised name.
    for index, choice in enumerate(choices):
        if choice.into is not None:
            if not (name := clean_name(choices[_find_kept_cluster(choices, index)].name)):
                raise InputError(_("A class needs a name."))
            names.setdefault(key := normalize_spelling(name), name)
            keywords.setdefault(key, []).extend(map(clean_name, choice.keywords))
    if not names:
        raise InputError(_("Keep at least one cluster."))
    edit = add_classes(state, list(names.values()))
    for declaration in edit.content["classes"]:
        declaration["keywords"] = "、".join(dict.fromkeys(keywords[normalize_spelling(declaration["name"])]))
    return edit


def _find_kept_cluster(choices: list[ClusterChoice], start: int) -> int:
    """Follow the merges from cluster `start`."""
    index = start
    for _step in choices:
        into = choices[index].into
        if into == index:
            return index
        if into is None or not 0 <= into < len(choices):
            break
        index = into
    raise InputError(_("Cluster {number} must be merged into a cluster that is kept.", number=start + 1))


def edit_class(state: State, class_id: int, **typed_fields: str) -> ClassEdit:
    """Change any of `name`, `parent`, `keywords`, `always`, `aliases` and `description`.

    A new parent becomes a class.
    """
    taxonomy, old = state.taxonomy, state.taxonomy.get_class(class_id)
    fields: dict[str, Any] = {key: clean_name(value) for key, value in typed_fields.items()}
    new = replace(old, **fields)
    if not new.name:
        raise InputError(_("A class needs a name."))
    if taxonomy.find_id(new.name) not in (None, class_id):
        raise InputError(_("There is already a class “{name}”. Merge the two instead.", name=new.name))
    content: dict[str, Any] = {"id": class_id, "fields": fields}
    changed = [
        replace(child, parent=new.name) for child in taxonomy.classes.values() if child.parent == old.name
    ]
    if "parent" in fields:
        fields["parent"] = taxonomy.find_id(new.parent)
        if new.parent and fields["parent"] is None:
            parent_id = fields["parent"] = state.class_replay.next_id
            content["classes"] = [{"id": parent_id, "name": new.parent}]
            changed.append(ClassDefinition(parent_id, new.parent))
    _validate_table(taxonomy, new, *changed)
    if new.name == old.name:
        return ClassEdit("edit", old.name, content)
    return ClassEdit("rename", f"{old.name} → {new.name}", content)


def merge_class(state: State, class_id: int, into: int) -> ClassEdit:
    source, target = state.taxonomy.get_class(class_id), state.taxonomy.get_class(into)
    if source is target:
        raise InputError(_("Choose another class to merge it into."))
    return ClassEdit("merge", f"{source.name} → {target.name}", {"id": class_id, "into": into})


def remove_class(state: State, class_id: int) -> ClassEdit:
    return ClassEdit("remove", state.taxonomy.get_class(class_id).name, {"id": class_id})


def set_mode(state: State, multi_label: bool) -> ClassEdit:
    if not multi_label and (count := state.multi_label_count):
        raise InputError(
            plural(
                "{count:,} document has several labels. Give it one first.",
                "{count:,} documents have several labels. Give each one first.",
                count,
            )
        )
    return ClassEdit("several" if multi_label else "single", "", {"multi_label": multi_label})


def _validate_table(taxonomy: Taxonomy, *changed: ClassDefinition) -> None:
    """Raise InputError for a cycle of parents or an ambiguous alias, now and not when training starts."""
    classes = taxonomy.classes | {definition.id: definition for definition in changed}
    _table = replace(taxonomy, classes=classes).table
