"""Label hierarchies."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from wenlei.corpus.labels import LEVEL_SEPARATOR
from wenlei.utils.i18n import _


class LabelHierarchy:
    """A forest whose `nodes` are the classes that a model scores, then the parents that only group them."""

    def __init__(self, classes: Sequence[str], parents: Mapping[str, str]) -> None:
        self.paths = {name: build_path(name, parents) for name in (*classes, *sorted(parents.values()))}
        self.nodes = list(self.paths)
        self.columns = {name: column for column, name in enumerate(self.nodes)}
        self.depths = np.array([len(path) for path in self.paths.values()])
        self.class_count = len(classes)
        deepest_first = np.argsort(-self.depths, kind="stable").tolist()
        self.edges = [
            (child, self.columns[parents[self.nodes[child]]])
            for child in deepest_first
            if self.depths[child] > 1
        ]

    def aggregate_subtrees(self, values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        """Return a (documents, nodes) array of `values` reduced over each node's subtree by `combine`."""
        aggregated = np.zeros((len(self.nodes), len(values)), values.dtype)
        aggregated[: values.shape[1]] = values.T
        for child, parent in self.edges:
            combine(aggregated[parent], aggregated[child], out=aggregated[parent])
        return aggregated.T

    def compute_node_probabilities(self, probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
        """Return the probability of each subtree. Multi-label classes are assumed independent."""
        if not multi_label:
            return np.minimum(self.aggregate_subtrees(probabilities), 1)
        with np.errstate(divide="ignore"):
            union = -np.expm1(self.aggregate_subtrees(np.log1p(-probabilities))) + 0.0
        # Rounding must not rank a child above its parent.
        return np.maximum(union, self.aggregate_subtrees(probabilities, np.maximum))

    def mask_deepest_nodes(self, mask: np.ndarray) -> np.ndarray:
        """Return `mask` without the nodes that have a selected descendant."""
        deepest = self.aggregate_subtrees(mask.astype(np.int32)) == 1
        deepest[:, : mask.shape[1]] &= mask
        deepest[:, mask.shape[1] :] = False
        return deepest

    def drop_ancestors(self, names: Iterable[str]) -> tuple[str, ...]:
        labels = tuple(names)
        ancestors = {ancestor for name in labels for ancestor in self.paths.get(name, [])[:-1]}
        return tuple(name for name in labels if name not in ancestors)

    def get_subtree_columns(self, node: str) -> list[int]:
        """Return the columns of the scored classes in the subtree of `node`."""
        return [column for column in range(self.class_count) if node in self.paths[self.nodes[column]]]

    def resolve_label(self, label: str) -> str:
        """Return the node that a path such as `体育##足球` names, or `label` if there is none."""
        segments = [segment.strip() for segment in label.split(LEVEL_SEPARATOR)]
        for name in (label, LEVEL_SEPARATOR.join(segments)):
            if name in self.paths:
                return name
        return (
            segments[-1]
            if strip_parent_prefixes(self.paths.get(segments[-1], []))[-len(segments) :] == segments
            else label
        )


def build_path(name: str, parents: Mapping[str, str]) -> list[str]:
    path = [name]
    while path[-1] in parents:
        path.append(parents[path[-1]])
        if len(path) > len(parents) + 1:
            raise ValueError(_("its parents form a cycle"))
    return path[::-1]


def strip_parent_prefixes(path: Iterable[str]) -> list[str]:
    """Remove the `parent##` prefixes that distinguish classes with the same name."""
    return [name.rpartition(LEVEL_SEPARATOR)[2] for name in path]
