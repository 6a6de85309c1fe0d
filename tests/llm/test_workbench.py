import json

import pytest
from llm.mock_endpoint import HANG, make_error
from playwright.sync_api import expect
from server.browsing import CLIENT_PROFILES, needs_browser
from server.conftest import browser, visit  # noqa: F401 (fixtures)
from workbench.harness import TRUTH, get_label_names, run_in_thread

import wenlei
from wenlei.llm import dispatcher
from wenlei.llm.endpoint import require_endpoint
from wenlei.workbench.storage.labels import Label, resolve_label


@pytest.fixture
def client(endpoint, tmp_path):
    with run_in_thread(tmp_path / "project", require_endpoint("mock", endpoint.url)) as instance:
        instance.fill(label_interval=10)
        yield instance


def ask_llm(client, count):
    client.post("llm", count=count).raise_for_status()
    client.wait_until_idle()


def test_llm_labels_are_marked_and_undone_as_one_change(client, endpoint, tmp_path):
    before = get_label_names(client.project)
    client.edit(f"/{client.ids['体育']}", description="比赛和运动员").raise_for_status()
    assert endpoint.url in client.get_screen("classes") and not endpoint.bodies
    ask_llm(client, 20)
    assert len(endpoint.texts) == 20 and before.keys().isdisjoint(endpoint.texts)
    assert "- 体育：比赛和运动员" in endpoint.bodies[0]["messages"][0]["content"]
    assert get_label_names(client.project) == before | {text: TRUTH[text] for text in endpoint.texts}
    assert client.get_screen("list", show="llm").count(">by the LLM<") == 20

    (path := tmp_path / "labels.jsonl").write_bytes(client.download("labels"))
    corpus = wenlei.read(path)
    assert {corpus.texts[row] for row in corpus.llm_rows} == set(endpoint.texts) and len(corpus) == len(
        before
    ) + 20

    entry = client.project.get_history("labels", 1)[0]
    assert "20 documents labelled by mock" in client.get_screen("history")
    client.post("undo", change=entry.change).raise_for_status()
    assert get_label_names(client.project) == before
    ask_llm(client, 20)
    assert len(endpoint.texts) == len(client.project.state.llm_documents) == 20


def test_random_checks_score_the_llm_blind(client, endpoint):
    endpoint.respond = lambda text, body: "体育"
    ask_llm(client, 30)
    outcomes = []
    for _turn in range(12):
        card = client.get("next", only_checks=True)
        if card["text"] in endpoint.texts:
            assert (card["reason"], card["labelled"], card["suggestion"]) == ("check", False, None)
            assert 'data-proposed="null"' in card["html"] and 'aria-pressed="true"' not in card["html"]
            outcomes.append(TRUTH[card["text"]] == "体育")
        client.label(card, TRUTH[card["text"]]).raise_for_status()
    # A document that the person chose is not a random check.
    client.label(client.project.state.llm_documents[0], "体育").raise_for_status()
    assert f"The LLM had {sum(outcomes)} of 6 random checks right" in client.get_screen("progress")
    assert len(client.project.state.llm_documents) == 30 - 6 - 1


@pytest.mark.parametrize("reply", [make_error(402, "Insufficient Balance"), HANG])
def test_error_or_cancellation_keeps_the_answers_so_far(reply, client, endpoint, monkeypatch):
    monkeypatch.setattr(dispatcher, "DRAIN_SECONDS", 0.5)

    def respond(text, body):
        if reply is HANG and len(endpoint.bodies) == 3:
            client.workbench.llm_labeller.task.cancel()
        return "体育" if len(endpoint.bodies) == 1 else reply

    endpoint.respond = respond
    ask_llm(client, 30)
    assert len(client.project.state.llm_documents) == 1 and len(endpoint.bodies) == 3
    assert ("has no balance" in client.get_screen("classes")) == (reply is not HANG)


@pytest.mark.parametrize("source", ["person", "correction", "file", "bulk"])
def test_every_other_source_outranks_the_llm(source):
    records = [Label("llm", (0,), 1), Label(source, (1,), 2), Label("llm", (2,), 3)]
    assert resolve_label(records, tuple, False)[:2] == (source, (1,))


def test_workbench_without_llm_offers_nothing_and_imports_llm_labels(tmp_path):
    rows = [
        {"text": "国足客场取胜", "llm_label": "体育"},
        {"text": "新片今日上映", "llm_label": "体育", "corrected_label": "娱乐"},
    ]
    with run_in_thread(tmp_path / "project") as client:
        client.accept(client.upload("a.jsonl", "\n".join(map(json.dumps, rows)).encode()))
        assert [label.source for label in client.project.state.labels.values()] == ["llm", "correction"]
        assert (
            'id="llm"' not in client.get_screen("classes") and client.post("llm", count=1).status_code == 404
        )
        answers = [json.loads(line) for line in client.download("files/1").splitlines()]
        assert [row["answered_by"] for row in answers] == ["llm", "person"]


@needs_browser
def test_page_sends_the_chosen_number(client, endpoint, visit):  # noqa: F811
    page = visit(client.url, CLIENT_PROFILES[0])
    page.click('nav a[href="#classes"]')
    expect(page.locator("#llm-destination")).to_contain_text(endpoint.url)
    page.fill("#llm-count", "7")
    page.click("#ask-llm button")
    expect(page.locator("#llm-summary")).to_contain_text("labelled 7 of 7", timeout=60_000)
    assert len(endpoint.bodies) == 7
