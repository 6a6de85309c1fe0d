"""What importing a parsed file would do, for its preview."""

from collections import Counter
from typing import NamedTuple

from wenlei.workbench.storage.imports import FileContent, find_updated_file
from wenlei.workbench.storage.project import Project
from wenlei.workbench.storage.state import ImportedFile
from wenlei.workbench.storage.taxonomy import clean_name

MAX_UNCONFIRMED_CLASSES = 30
MIN_ROWS_PER_CLASS = 3


class ImportSummary(NamedTuple):
    label_counts: Counter[str]
    new_names: list[str]
    redirected_names: dict[str, str]  # The class that each alias or former name stands for.
    enables_multi_label: bool
    updated_file: ImportedFile | None

    @property
    def has_implausible_classes(self) -> bool:
        """Whether the label column looks like ids or free text."""
        count = len(self.new_names)
        return count > MAX_UNCONFIRMED_CLASSES and self.label_counts.total() < MIN_ROWS_PER_CLASS * count


def summarize_import(project: Project, content: FileContent, ignore_former_names: bool) -> ImportSummary:
    state = project.state
    counts = Counter(clean_name(name) for names in content.labels for name in names)
    new_names, redirected_names = [], {}
    for name, _count in counts.most_common():
        if state.taxonomy.find_id(name) is None:
            target = None if ignore_former_names else state.class_replay.match_name(name)
            if target in (None, name):
                new_names.append(name)
            else:
                redirected_names[name] = str(target)
    enables_multi_label = not state.taxonomy.multi_label and any(len(names) > 1 for names in content.labels)
    updated_file = (
        find_updated_file(state, project.get_document_ids(), content) if content.is_export else None
    )
    return ImportSummary(counts, new_names, redirected_names, enables_multi_label, updated_file)
