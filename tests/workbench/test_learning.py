from dataclasses import replace

import numpy as np
import pytest
from workbench.harness import CLASSES, TEXTS, TRUTH, import_rows

from wenlei.workbench.learning.accuracy import AccuracyEstimate, CheckStatistics
from wenlei.workbench.learning.active_learning import get_check_pool_mask
from wenlei.workbench.storage.state import CheckSample, RandomCheck


@pytest.fixture
def checked_file(project):
    """Of 200 documents, 40 are checks. The model predicts 甲, which is right for the more confident half."""
    file_id = import_rows(project, {f"文{index}": None for index in range(200)}).change
    for index in range(40):
        check = RandomCheck((0,), index + 3, {file_id: CheckSample(200, index % 2 / 2 + index / 100)})
        project.save_label(4 + index, 0, (index % 2,), check)
    return project.state.pool.files[file_id]


def test_estimate_uses_wilson_interval():
    expected = (80, 100, 0.8, 0.7112, 0.8666)
    assert AccuracyEstimate.from_outcomes(np.arange(100) < 80) == pytest.approx(expected, abs=1e-4)


def test_estimate_uses_recent_checks_and_automation_confident_ones(project, checked_file):
    checks = CheckStatistics(project.state)
    assert checks.estimate_accuracy()[:2] == (10, 21)
    assert checks.find_automation(checked_file, 0.9).evidence[:2] == (20, 20)
    assert checks.find_automation(checked_file, 0.9).coverage == pytest.approx(0.38)
    assert checks.find_automation(checked_file, 0.96) is None


def test_automation_excludes_new_file_and_file_changed_in_bulk(project, checked_file):
    new_id = import_rows(project, {f"新{index}": None for index in range(50)}).change
    checks = CheckStatistics(project.state)
    assert checks.find_automation(project.state.pool.files[new_id], 0.8) is None
    assert checks.find_automation(checked_file, 0.8).coverage > 0
    assert [file.id for file in checks.find_unrepresented_files()] == [1, new_id]
    documents = range(100, 120)
    bulk = project.save_bulk(dict.fromkeys(documents, 0), "label", dict.fromkeys(documents, (0,)))
    assert CheckStatistics(project.state).find_automation(checked_file, 0.8) is None
    project.undo(bulk.change)
    assert CheckStatistics(project.state).find_automation(checked_file, 0.8).coverage > 0


def test_classes_are_judged_on_checks_alone(project, checked_file):
    def get_verdicts(state):
        return [row.verdict for row in CheckStatistics(state).compute_class_statistics()]

    assert get_verdicts(project.state) == ["good", "confused", "few"]
    assert CheckStatistics(project.state).count_confusions() == {(1, 0): 11}
    assert get_verdicts(replace(project.state, checks={})) == ["unknown", "unknown", "few"]


def test_random_checks_hide_suggestions_and_are_scored(client):
    client.fill(label_interval=4)
    client.wait_until_idle()
    cards = []
    for _turn in range(20):
        cards.append(card := client.get("next"))
        client.label(card, TRUTH[card["text"]]).raise_for_status()
    checks = [card for card in cards if card["reason"] == "check"]
    assert len(checks) == 5
    assert all(card["suggestion"] is None and "<mark" not in card["html"] for card in checks)
    assert all(get_check_pool_mask(len(TRUTH))[card["document"]] == (card in checks) for card in cards)
    state = client.wait_until_idle()
    assert (state["estimate"]["checks"], state["learned"]) == (5, state["labelled"])

    first_check = client.project.state.checks[checks[0]["document"]]
    client.label(checks[0]["document"], CLASSES[0]).raise_for_status()
    assert client.project.state.checks[checks[0]["document"]] == first_check


def test_suggestions_follow_class_edits(client):
    client.fill(label_interval=2)
    import_rows(client.project, {"央行宣布降息，赞助杯赛开幕": None})
    class_id = client.ids["体育"]
    client.edit(f"/{class_id}", name="运动", always="杯赛", parent="文体").raise_for_status()
    assert client.wait_until_idle()["problem"] is None
    assert client.get("next", document=len(TEXTS))["suggestion"] == [class_id]


def test_undone_label_is_not_suggested_by_model_that_learned_it(client):
    client.fill(label_interval=2)
    change = client.label(1, "财经").json()["change"]
    client.wait_until_idle()
    snapshot = client.workbench.learner.snapshot
    client.post("undo", change=change).raise_for_status()
    assert snapshot.get_suggestion(1, client.project.state) is None


def test_suspects_list_wrong_label_until_it_is_confirmed(client, demo_corpus):
    truth = dict(zip(demo_corpus.texts, demo_corpus.labels, strict=True))
    text = next(text for text in TEXTS if truth[text] == "体育" and "比赛" in text)
    document = demo_corpus.texts.index(text)
    import_rows(client.project, truth | {text: "财经"})
    client.wait_until_idle()
    assert list(client.get("documents", show="suspect")["documents"]) == [str(document)]
    card = client.get("next", review=0)
    assert card["document"] == document and "The model says" in card["html"]
    client.label(card, "财经").raise_for_status()
    client.wait_until_idle()
    assert client.get("next", review=0)["document"] is None


def test_vectors_give_suggestions_without_labels(client, tmp_path):
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("4 2\n体育 1 0\n足球 1 0.1\n财经 0 1\n股票 0.1 1\n", "utf-8")
    client.fill(
        truth={
            f"{word}{end}": name for word, name in [("足球", "体育"), ("股票", "财经")] for end in "好坏涨跌"
        }
    )
    assert client.wait_until_idle()["learned"] is None
    client.workbench.vectors_source = str(tmp_path / "absent.txt")
    client.post("vectors", on=True)
    assert client.wait_until_idle()["learned"] is None
    assert "absent.txt" in client.get_screen("classes")
    client.workbench.vectors_source = str(vectors)
    client.post("vectors", on=True)
    assert client.wait_until_idle()["learned"] == 0
    assert [client.get("next", document=document)["suggestion"] for document in (0, 7)] == [[0], [1]]
