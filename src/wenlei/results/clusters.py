"""The result of clustering texts."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

from wenlei.corpus.table import format_single_line
from wenlei.results.table import Table
from wenlei.utils.i18n import _, join_sentences, plural

DISPLAYED_KEYWORDS, DISPLAYED_CHARACTERS = 6, 40


@dataclass(frozen=True)
class Cluster:
    """A group of similar documents.

    Attributes:
        id: Its index. Clusters are sorted by descending size.
        name: A suggested class name, which no other cluster has.
        keywords: The words that best distinguish it from the other documents, best first.
        examples: The texts of its most typical documents.
        rows: The indices of all its documents, most typical first and duplicates last.
        description: What belongs in it, if an LLM named it.
    """

    id: int
    name: str
    keywords: list[str]
    examples: list[str]
    rows: list[int] = field(repr=False)
    description: str = ""

    @property
    def size(self) -> int:
        """The number of documents."""
        return len(self.rows)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("id", "name", "size", "keywords", "examples", "description")
        }


@dataclass(frozen=True, repr=False)
class Clustering:
    """The result of `wenlei.cluster`.

    Attributes:
        clusters: The clusters, largest first.
        documents: The number of input documents.
        new_topics_only: Whether the documents that a model covers were left out.
    """

    clusters: list[Cluster]
    documents: int
    new_topics_only: bool = False

    @property
    def assignments(self) -> list[int | None]:
        """Each document's cluster id. None if it is empty, resembles no other, or is covered by the model."""
        assignments: list[int | None] = [None] * self.documents
        for cluster in self.clusters:
            for row in cluster.rows:
                assignments[row] = cluster.id
        return assignments

    @property
    def summary_message(self) -> str:
        count, assigned = len(self.clusters), sum(cluster.size for cluster in self.clusters)
        sizes = {"assigned": assigned, "total": self.documents}
        if self.new_topics_only and not count:
            return _("No new topic was found in {total:,} documents.", total=self.documents)
        if self.new_topics_only:
            return plural(
                "{count:,} new topic has {assigned:,} of the {total:,} documents.",
                "{count:,} new topics have {assigned:,} of the {total:,} documents.",
                count,
                **sizes,
            )
        message = plural(
            "{count:,} cluster has {assigned:,} of the {total:,} documents.",
            "{count:,} clusters have {assigned:,} of the {total:,} documents.",
            count,
            **sizes,
        )
        if assigned == self.documents:
            return message
        return join_sentences(message, _("The others are empty, or resemble no other document."))

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `cluster --json` prints."""
        return {"clusters": [cluster.to_dict() for cluster in self.clusters], "assignments": self.assignments}

    def to_label_table(self) -> list[dict[str, Any]]:
        """Return one row per cluster, as `cluster -o` writes them and `train` accepts them as `label_table`."""
        return [
            {
                "label": cluster.name,
                "id": cluster.id,
                "keywords": "、".join(cluster.keywords),
                "description": cluster.description,
            }
            for cluster in self.clusters
        ]

    def to_table(self) -> Table:
        return build_cluster_table(self.clusters)

    def __repr__(self) -> str:
        return f"Clustering({self.summary_message})"

    def _repr_html_(self) -> str:
        return f"<p>{escape(str(self.summary_message))}</p>{self.to_table()._repr_html_()}"


def build_cluster_table(clusters: list[Cluster], title: str = "") -> Table:
    rows = [
        [
            str(cluster.id),
            cluster.name,
            " ".join(cluster.keywords[:DISPLAYED_KEYWORDS]),
            format_single_line(cluster.examples[0], DISPLAYED_CHARACTERS),
            f"{cluster.size:,}",
        ]
        for cluster in clusters
    ]
    header = ["id", _("name"), _("keywords"), _("typical document"), _("documents")]
    return Table(list(header), rows, title, text_column_count=4)
