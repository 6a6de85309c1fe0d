"""Naming the classes of taxonomy paths, in which several parents may have a child of the same name."""

from collections import Counter
from collections.abc import Collection

from wenlei.corpus.labels import LEVEL_SEPARATOR, PATH_SEPARATOR


def resolve_paths(labels: Collection[str], known: Collection[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return each path's class, and each class's parent. A name that is not unique becomes `parent##name`."""
    paths = {label: tuple(label.split(PATH_SEPARATOR)[:-1]) for label in labels if PATH_SEPARATOR in label}
    nodes = sorted({path[:depth] for path in paths.values() for depth in range(1, len(path) + 1)})
    counts = Counter(node[-1] for node in nodes)
    names = {}
    for node in nodes:
        qualified = LEVEL_SEPARATOR.join(node)
        names[node] = qualified if counts[node[-1]] > 1 or qualified in known else node[-1]
    parents = {names[node]: names[node[:-1]] for node in nodes if len(node) > 1}
    return {label: names[path] for label, path in paths.items()}, parents
