"""Derives the classes by replaying the log. Undoing a change leaves it out of the replay.

A class id is declared by the `classes` of some change, and that is replayed even if the change is undone. So every
stored id resolves, and a class gets its labels back when it is added again. A declared class is shown only while
something uses it: a change in force that declares it, a label in force, or a child class.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from wenlei.corpus.spellings import normalize_spelling
from wenlei.workbench.storage.taxonomy import (
    TEXT_FIELDS,
    ClassDefinition,
    ClassIds,
    Taxonomy,
    split_aliases,
)


@dataclass(eq=False)
class _ClassNode:
    id: int
    name: str
    parent: "_ClassNode | None" = None
    text_fields: dict[str, str] = field(default_factory=lambda: dict.fromkeys(TEXT_FIELDS, ""))

    @property
    def aliases(self) -> list[str]:
        return split_aliases(self.text_fields["aliases"])

    def iter_lineage(self) -> Iterator["_ClassNode"]:
        """Yield this class, and then its ancestors."""
        node: _ClassNode | None = self
        while node:
            yield node
            node = node.parent


class ClassReplay:
    def __init__(self, changes: Iterable[tuple[str, dict[str, Any], bool]]) -> None:
        """Replay `changes`, each given as (kind, content, whether it is in force), oldest first."""
        self.multi_label = False
        self._nodes: dict[int, _ClassNode] = {}  # Excludes merged and removed classes.
        self._nodes_by_name: dict[str, _ClassNode] = {}
        self._nodes_by_alias: dict[str, _ClassNode] | None = None  # A cache.
        self._ids_by_former_name: dict[str, int] = {}
        self._duplicate_of: dict[int, int] = {}  # Ids that were declared under the name of an existing class.
        self._merged_into: dict[int, int] = {}
        self._declared_ids: set[int] = set()
        ids_in_force: set[int] = set()
        for kind, content, is_in_force in changes:
            declarations = content.get("classes", ())
            for declaration in declarations:
                self._declare(declaration)
            if is_in_force:
                self._apply(kind, content)
                if "fields" not in content:  # An edit declares only a parent, which its child keeps in use.
                    ids_in_force.update(declaration["id"] for declaration in declarations)
        self.next_id = max(self._declared_ids, default=-1) + 1
        self.current_ids = {
            class_id: node.id for class_id in self._declared_ids if (node := self._follow_merges(class_id))
        }
        self.ids_in_force = set(self.resolve_ids(ids_in_force))

    def resolve_ids(self, class_ids: Iterable[int]) -> ClassIds:
        return tuple(sorted({self.current_ids[key] for key in class_ids if key in self.current_ids}))

    def get_canonical_id(self, class_id: int) -> int:
        """Return one id for all declarations of a class. Merges are not followed."""
        while class_id in self._duplicate_of:
            class_id = self._duplicate_of[class_id]
        return class_id

    def match_name(self, name: str) -> str | None:
        """Return the name of the class that has `name` as an alias, a name or a former name."""
        node = self._match_node(name)
        return node.name if node else None

    def build_taxonomy(self, labelled_ids: Iterable[int], multi_label: bool) -> Taxonomy:
        used_ids = self.ids_in_force.union(labelled_ids)
        nodes = {node.id: node for class_id in used_ids for node in self._nodes[class_id].iter_lineage()}
        owners = {normalize_spelling(node.name): node for node in nodes.values()}
        classes = {}
        for class_id, node in sorted(nodes.items()):
            # An undo can bring back a class whose name or alias another class has taken as an alias.
            unique = [
                alias for alias in node.aliases if owners.setdefault(normalize_spelling(alias), node) is node
            ]
            text_fields = node.text_fields | (
                {} if unique == node.aliases else {"aliases": "、".join(unique)}
            )
            parent_name = node.parent.name if node.parent else ""
            classes[class_id] = ClassDefinition(class_id, node.name, parent_name, **text_fields)
        return Taxonomy(classes, multi_label, self.current_ids)

    def _declare(self, declaration: dict[str, Any]) -> None:
        class_id, name = declaration["id"], declaration["name"]
        if class_id in self._declared_ids:
            return
        self._declared_ids.add(class_id)
        namesake = self._nodes_by_name.get(key := normalize_spelling(name))
        match = self._match_node(name) if declaration.get("match") else namesake
        if not match:
            self._nodes[class_id] = self._nodes_by_name[key] = _ClassNode(class_id, name)
        elif match is namesake:
            self._duplicate_of[class_id] = match.id
        else:
            self._merged_into[class_id] = match.id

    def _apply(self, kind: str, content: dict[str, Any]) -> None:
        self.multi_label = content.get("multi_label", self.multi_label)
        for declaration in content.get("classes", ()):
            child = self._follow_merges(declaration["id"])
            if child and not child.parent:
                self._set_parent(child, declaration.get("parent"))
            if child and not child.text_fields["keywords"]:
                child.text_fields["keywords"] = declaration.get("keywords", "")
        # After a redo, an earlier change may have merged or removed the class that this one changes.
        if "id" not in content or not (node := self._nodes.get(self.get_canonical_id(content["id"]))):
            return
        if kind == "remove":
            self._detach(node, node.parent)
        elif kind != "merge":
            self._edit(node, content["fields"])
        elif (target := self._follow_merges(content["into"])) and target is not node:
            self._absorb(node, target)
            self._merged_into[node.id] = target.id
        self._nodes_by_alias = None

    def _edit(self, node: _ClassNode, fields: dict[str, Any]) -> None:
        node.text_fields |= {key: fields[key] for key in TEXT_FIELDS if key in fields}
        if "parent" in fields:
            node.parent = None
            self._set_parent(node, fields["parent"])
        if (name := fields.get("name", node.name)) != node.name:
            del self._nodes_by_name[normalize_spelling(node.name)]
            if namesake := self._nodes_by_name.get(normalize_spelling(name)):
                self._absorb(namesake, node)
                self._duplicate_of[namesake.id] = node.id
            self._ids_by_former_name[normalize_spelling(node.name)] = node.id
            node.name, self._nodes_by_name[normalize_spelling(name)] = name, node

    def _set_parent(self, node: _ClassNode, parent_id: int | None) -> None:
        parent = None if parent_id is None else self._follow_merges(parent_id)
        if parent and node not in parent.iter_lineage():
            node.parent = parent

    def _absorb(self, node: _ClassNode, target: _ClassNode) -> None:
        if node in target.iter_lineage():
            target.parent = node.parent
        for key, words in node.text_fields.items():
            target.text_fields[key] = "、".join(filter(None, (target.text_fields[key], words)))
        self._ids_by_former_name[normalize_spelling(node.name)] = target.id
        self._detach(node, target)

    def _detach(self, node: _ClassNode, new_parent: _ClassNode | None) -> None:
        del self._nodes[node.id], self._nodes_by_name[normalize_spelling(node.name)]
        for child in self._nodes.values():
            if child.parent is node:
                child.parent = new_parent

    def _follow_merges(self, class_id: int) -> _ClassNode | None:
        while (class_id := self.get_canonical_id(class_id)) in self._merged_into:
            class_id = self._merged_into[class_id]
        return self._nodes.get(class_id)

    def _match_node(self, name: str) -> _ClassNode | None:
        if self._nodes_by_alias is None:
            nodes = self._nodes.values()
            self._nodes_by_alias = {
                normalize_spelling(alias): node for node in nodes for alias in node.aliases
            }
        key = normalize_spelling(name)
        node = self._nodes_by_alias.get(key) or self._nodes_by_name.get(key)
        return node or self._follow_merges(self._ids_by_former_name.get(key, -1))
