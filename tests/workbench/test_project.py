import pytest
from workbench.harness import get_label_names, import_rows

from wenlei.utils.errors import InputError
from wenlei.workbench.storage.class_edits import add_classes, edit_class, merge_class, remove_class, set_mode
from wenlei.workbench.storage.project import ConflictError

INITIAL = {"一": "甲", "二": "乙", "三": "丙"}


def edit(project, build_edit, *arguments, **fields):
    return project.edit_classes(
        project.state.taxonomy.version, lambda state: build_edit(state, *arguments, **fields)
    )


def label(project, document, *classes):
    return project.save_label(document, project.state.get_label(document).change, classes)


def label_all(project, action, *classes, overwrite=False):
    versions = {
        document: project.state.get_label(document).change for document in project.state.pool.ids.tolist()
    }
    return project.save_bulk(versions, action, dict.fromkeys(versions, classes) if classes else {}, overwrite)


def get_class_names(project):
    return list(project.state.taxonomy.ids)


def test_labels_follow_class_edits_and_undo(project):
    changes = [
        edit(project, edit_class, 0, name="子"),
        edit(project, merge_class, 0, 1),
        edit(project, merge_class, 1, 2),
        edit(project, remove_class, 2),
    ]
    assert get_label_names(project) == {} and project.state.pending.all()
    for expected in ("丙丙丙", "乙乙丙", "子乙丙", "甲乙丙"):
        project.undo(changes.pop())
        assert get_label_names(project) == dict(zip("一二三", expected, strict=True))


def test_import_resolves_former_names_and_aliases_and_replaces_nothing(project):
    edit(project, edit_class, 0, name="子")
    alias = edit(project, edit_class, 1, aliases="B，b2")
    result = import_rows(project, {"五": "甲", " 五": "丙", "六": "b2", "三": "乙", "四": "丁", "": "戊"})
    assert (result.documents, result.labels, result.outranked) == (2, 3, 2)
    assert get_label_names(project) == INITIAL | {"一": "子", "四": "丁", "五": "子", "六": "乙"}
    project.undo(alias)
    assert get_label_names(project)["六"] == "b2"


@pytest.mark.parametrize("rows", [INITIAL | {"五": "甲"}, {"一": "子", "二": "丑", "三": "子"}])
def test_taking_out_first_file_leaves_labels_of_second(project, rows):
    import_rows(project, rows)
    project.undo(1)
    assert get_label_names(project) == rows
    assert set(get_class_names(project)) == set(rows.values())


@pytest.mark.parametrize("edited_class", [0, 3])
def test_taking_out_file_removes_its_classes_and_mode_despite_edits(project, edited_class):
    outlets = import_rows(project, {"五": "新华社|央视网"})
    edit(project, edit_class, edited_class, keywords="词")
    assert project.state.taxonomy.multi_label
    project.undo(outlets.change)
    assert (get_class_names(project), project.state.taxonomy.multi_label) == (["甲", "乙", "丙"], False)


def test_labels_with_classes_of_a_file_return_with_both_files(project):
    week = import_rows(project, {"五": None})
    label(project, 4, 1)
    label(project, 0, 2)
    assert project.undo(1).retained_classes == ["乙"]
    project.undo(week.change)
    assert get_label_names(project) == {} and get_class_names(project) == []
    import_rows(project, {"五": None})
    import_rows(project, INITIAL)
    assert get_label_names(project) == INITIAL | {"一": "丙", "五": "乙"}


def test_undoing_merge_separates_rows_of_later_file(project):
    merge = edit(project, merge_class, 0, 1)
    import_rows(project, {"五": "甲", "六": "乙"})
    assert get_label_names(project)["五"] == "乙"
    project.undo(merge)
    assert get_label_names(project) == INITIAL | {"五": "甲", "六": "乙"}


def test_undoing_removal_restores_manual_label_over_later_file(project):
    label(project, 3, 0)
    removal = edit(project, remove_class, 0)
    import_rows(project, {"四": "乙", "五": "甲"})
    assert get_label_names(project)["四"] == "乙"
    project.undo(removal)
    assert get_label_names(project) == INITIAL | {"四": "甲", "五": "甲"}
    assert get_class_names(project) == ["甲", "乙", "丙"]


def test_rename_is_undone_after_import_adds_a_class(project):
    rename = edit(project, edit_class, 0, name="子")
    import_rows(project, {"五": "甲", "六": "丁", "七": "子"})
    project.undo(rename)
    assert get_label_names(project) == INITIAL | {"五": "甲", "六": "丁", "七": "甲"}


def test_undo_rejects_giving_two_classes_one_name(project):
    rename = edit(project, edit_class, 0, name="子")
    addition = edit(project, add_classes, ["甲"])
    with pytest.raises(ConflictError, match="“子” and “甲” the same name"):
        project.undo(rename)
    project.undo(addition)
    project.undo(rename)
    assert get_label_names(project) == INITIAL


def test_undo_keeps_later_changes_and_can_be_reverted(project):
    addition = edit(project, add_classes, ["丁"])
    first, second = label(project, 3, 1), label(project, 3, 3)
    assert project.undo(addition).retained_classes == ["丁"]
    project.undo(first)
    assert get_label_names(project)["四"] == "丁"
    project.undo(second)
    assert get_class_names(project) == ["甲", "乙", "丙"] and project.state.pending[3]
    with pytest.raises(ConflictError, match="undone already"):
        project.undo(addition)
    project.undo(second, redo=True)
    assert get_label_names(project)["四"] == "丁"
    entries = project.get_history("all", 100)
    assert [(entry.operation, entry.kind, entry.is_reversible) for entry in entries[:2]] == [
        ("redo", "label", True),
        ("undo", "label", False),
    ]
    assert (len(entries), entries[-1].kind) == (8, "file")


def test_repeated_correction_does_not_override_later_decision(project):
    rows = {"一": "丙", "二": None, "三": None, "四": None}
    label(project, 0, 1)
    assert import_rows(project, rows, corrected="一", is_export=True).corrections == 1
    assert get_label_names(project)["一"] == "丙"
    label(project, 0, 0)
    import_rows(project, rows | {"二": "甲"}, corrected="一二", is_export=True)
    assert get_label_names(project) == INITIAL | {"二": "甲"}
    project.undo(1)
    import_rows(project, INITIAL)
    assert get_label_names(project) == INITIAL | {"二": "甲"}


def test_bulk_action_leaves_manual_labels_unless_asked(project):
    import_rows(project, {"五": None})
    label(project, 3, 1)
    assert label_all(project, "label", 0)[1:] == (1, [1, 2, 3])
    assert get_label_names(project) == INITIAL | {"四": "乙", "五": "甲"}
    assert label_all(project, "clear")[1:] == (1, [0, 1, 2, 3])
    overwrite = label_all(project, "label", 2, overwrite=True)
    assert set(get_label_names(project).values()) == {"丙"}
    project.undo(overwrite.change)
    assert get_label_names(project) == INITIAL | {"四": "乙"}


def test_bulk_addition_extends_labels(project):
    edit(project, set_mode, True)
    label_all(project, "add", 1)
    assert get_label_names(project) == {"一": "甲|乙", "二": "乙", "三": "乙|丙", "四": "乙"}


def test_new_parent_becomes_class_and_follows_rename(project):
    edit(project, edit_class, 0, parent="天干")
    edit(project, edit_class, 3, name="十干")
    assert project.state.taxonomy.table.parents == {"甲": "十干"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "乙"}, "already a class"),
        ({"name": " "}, "needs a name"),
        ({"parent": "甲"}, "cycle"),
        ({"aliases": "乙"}, "both"),
    ],
)
def test_invalid_edit_changes_nothing(project, fields, message):
    before = project.state
    with pytest.raises(InputError, match=message):
        edit(project, edit_class, 0, **fields)
    assert project.state is before and project.count_history("all") == 1


def test_single_label_mode_rejects_several_labels(project):
    with pytest.raises(InputError, match="one label"):
        label(project, 3, 0, 1)
    mode = edit(project, set_mode, True)
    label(project, 3, 0, 1)
    label(project, 0)
    with pytest.raises(InputError, match="1 document has several"):
        edit(project, set_mode, False)
    project.undo(mode)
    assert get_label_names(project) == INITIAL | {"一": "", "四": "甲|乙"}


def test_deletion_erases_only_what_no_other_file_has(project):
    secret = import_rows(project, {"机密文本" * 2000: "机密类别", "机密短文": None, "一": "乙"})
    label(project, 5, 0)
    with pytest.raises(ConflictError, match="taken out"):
        project.delete_file(secret.change)
    project.undo(secret.change)
    project.delete_file(secret.change)
    assert "机密".encode() not in (project.directory / "workbench.sqlite").read_bytes()
    assert get_label_names(project) == INITIAL and not project.state.pool.removed_files
    with pytest.raises(ConflictError, match="deleted permanently"):
        project.undo(secret.change, redo=True)
    assert import_rows(project, {"机密短文": None}).documents == 1
    assert get_label_names(project) == INITIAL
