"""Random sequences of changes, compared after each step with a reference model that has no database or ids."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from workbench.harness import get_label_names, import_rows

from wenlei.workbench.storage import class_edits
from wenlei.workbench.storage.project import ConflictError, open_project

NAMES = st.sampled_from("甲乙丙丁")
FILES = st.dictionaries(st.sampled_from("一二三四五"), st.none() | NAMES, min_size=2)
INDEX = st.integers(0, 59)


class ReferenceModel:
    """A class is a token, (change, name). Everything is computed again from the changes that are in force."""

    def __init__(self):
        self.changes, self.undone = {}, set()

    def compute(self):
        """Return the tokens by class name, the label names by text, and each text's label source."""
        names, former_names, same, merged = {}, {}, {}, {}

        def follow(token, *links):
            while link := next((link for link in links if token in link), None):
                token = link[token]
            return token

        def find_class(token):
            token = follow(token, same, merged)
            return token if token in names.values() else None

        def get_name(token):
            return next(name for name in names if names[name] == token)

        for change, (kind, *arguments) in self.changes.items():
            if kind in ("file", "add"):  # Even an undone change reserves its classes.
                for token in filter(None, dict.fromkeys(arguments[0].values())):
                    if token[0] != change:
                        continue
                    if token[1] in names:
                        same[token] = names[token[1]]
                    elif kind == "file" and (target := find_class(former_names.get(token[1]))):
                        merged[token] = target
                    else:
                        names[token[1]] = token
            elif change not in self.undone and kind in ("rename", "merge", "remove"):
                token = follow(arguments[0], same)
                target = find_class(arguments[1]) if kind == "merge" else token
                if token not in names.values() or (kind == "merge" and target in (None, token)):
                    continue
                del names[old_name := get_name(token)]
                if kind != "remove":
                    former_names[old_name] = target
                if kind == "merge":
                    merged[token] = target
                if kind == "rename":
                    names[arguments[1]] = token

        in_force = [entry for change, entry in self.changes.items() if change not in self.undone]
        labels, sources = {}, {}
        for text in {text for kind, rows, *_fields in in_force if kind == "file" for text in rows}:
            records = [
                (kind, find_class(rows[text]))
                for kind, rows, *_fields in in_force
                if kind in ("file", "bulk", "person", "override") and rows.get(text)
            ]
            start = max(
                (index for index, (kind, _) in enumerate(records) if kind in ("person", "override")),
                default=0,
            )
            decisions = [
                record for record in records[start : start + 1] if record[0] in ("person", "override")
            ]
            files = [record for record in records[start:] if record[0] == "file"]
            bulk = [record for record in records[start:] if record[0] == "bulk"][-1:]
            sources[text], token = next(
                (record for record in decisions + files + bulk if record[1]), (None, None)
            )
            if token:
                labels[text] = get_name(token)
        declared = {
            find_class(token)
            for kind, rows, *_fields in in_force
            if kind in ("file", "add")
            for token in rows.values()
        }
        classes = {
            name: token for name, token in names.items() if token in declared or name in labels.values()
        }
        return classes, labels, sources


class ProjectMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.temporary_directory, self.stack = tempfile.TemporaryDirectory(), ExitStack()
        self.reference, self.classes, self.labels, self.sources = ReferenceModel(), {}, {}, {}
        self.restart()

    def teardown(self):
        self.stack.close()
        self.temporary_directory.cleanup()

    def pick_class(self, index):
        name = sorted(self.classes)[index % len(self.classes)]
        return self.project.state.taxonomy.ids[name], self.classes[name]

    def get_versions(self, texts):
        state = self.project.state
        return {document: state.get_label(document).change for document in map(state.pool.texts.index, texts)}

    def edit(self, build_edit, *arguments, **fields):
        version = self.project.state.taxonomy.version
        return self.project.edit_classes(version, lambda state: build_edit(state, *arguments, **fields))

    def toggle(self, change):
        try:
            self.project.undo(change, redo=change in self.reference.undone)
        except ConflictError:
            # The only refusal: two classes that are shown would get one name, so that one would disappear.
            self.reference.undone ^= {change}
            assert set(self.classes.values()) - set(self.reference.compute()[0].values())
        self.reference.undone ^= {change}

    @initialize(rows=FILES)
    def import_first_file(self, rows):
        self.import_file(rows)

    @rule()
    def restart(self):
        self.stack.close()
        self.project = self.stack.enter_context(open_project(Path(self.temporary_directory.name)))

    @rule(rows=FILES)
    def import_file(self, rows):
        change = import_rows(self.project, rows).change
        tokens = {text: name and self.classes.get(name, (change, name)) for text, name in rows.items()}
        self.reference.changes[change] = ("file", tokens)

    @precondition(lambda self: self.project.state.pool.files)
    @rule(index=INDEX)
    def take_out(self, index):
        files = list(self.project.state.pool.files)
        self.toggle(files[index % len(files)])

    @rule(name=NAMES)
    def add_class(self, name):
        if name not in self.classes:
            change = self.edit(class_edits.add_classes, [name])
            self.reference.changes[change] = ("add", {name: (change, name)})

    @precondition(lambda self: self.classes and self.sources)
    @rule(text_index=INDEX, class_index=INDEX)
    def label(self, text_index, class_index):
        text, (class_id, token) = (
            sorted(self.sources)[text_index % len(self.sources)],
            self.pick_class(class_index),
        )
        change = self.project.save_label(*self.get_versions([text]).popitem(), (class_id,))
        self.reference.changes[change] = ("person", {text: token})

    @precondition(lambda self: self.classes and self.sources)
    @rule(
        source=st.sampled_from([(None, "bulk"), ("person", "file")]),
        class_index=INDEX,
        overwrite=st.booleans(),
    )
    def label_in_bulk(self, source, class_index, overwrite):
        class_id, token = self.pick_class(class_index)
        texts = [text for text in self.sources if self.sources[text] in (*source, "person")]
        manual = [text for text in texts if self.sources[text] in ("person", "file")]
        differing = [text for text in manual if self.classes[self.labels[text]] != token]
        if overwrite and len(manual) < len(texts):
            texts = manual  # One change of the reference model has one source.
        versions = self.get_versions(texts)
        result = self.project.save_bulk(versions, "label", dict.fromkeys(versions, (class_id,)), overwrite)
        assert len(result.protected) == (0 if overwrite else len(differing))
        changed = differing if overwrite else set(texts) - set(manual)
        assert result.saved == len(changed)
        if changed:
            self.reference.changes[result.change] = (
                "override" if overwrite else "bulk",
                dict.fromkeys(changed, token),
            )

    @precondition(lambda self: self.classes)
    @rule(index=INDEX)
    def rename(self, index):
        (class_id, token), name = self.pick_class(index), f"类{len(self.reference.changes)}"
        self.reference.changes[self.edit(class_edits.edit_class, class_id, name=name)] = (
            "rename",
            token,
            name,
        )

    @precondition(lambda self: len(self.classes) > 1)
    @rule(index=INDEX, step=st.sampled_from([1, -1]))
    def merge(self, index, step):
        (class_id, token), (target_id, target) = self.pick_class(index), self.pick_class(index + step)
        self.reference.changes[self.edit(class_edits.merge_class, class_id, target_id)] = (
            "merge",
            token,
            target,
        )

    @precondition(lambda self: self.classes)
    @rule(index=INDEX)
    def remove(self, index):
        class_id, token = self.pick_class(index)
        self.reference.changes[self.edit(class_edits.remove_class, class_id)] = ("remove", token)

    @rule(index=INDEX)
    def undo_or_redo(self, index):
        changes = list(self.reference.changes)
        self.toggle(changes[-1 - index % len(changes)])

    @invariant()
    def check_against_reference(self):
        self.classes, self.labels, self.sources = self.reference.compute()
        state = self.project.state
        assert get_label_names(self.project) == self.labels
        assert sorted(state.taxonomy.ids) == sorted(self.classes)
        waiting = {state.pool.texts[document] for document in state.pending.nonzero()[0]}
        assert waiting == self.sources.keys() - self.labels.keys()


TestProjectMachine = ProjectMachine.TestCase
TestProjectMachine.settings = settings(
    max_examples=40,
    stateful_step_count=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
