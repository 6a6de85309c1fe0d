"""The clusters that an empty Classes screen offers."""

import pytest
from playwright.sync_api import expect
from server.browsing import CLIENT_PROFILES, assert_no_horizontal_overflow, needs_browser
from server.conftest import browser, visit  # noqa: F401 (fixtures)
from server.harness import XSS_PAYLOAD, wait_until
from workbench.harness import TEXTS, import_rows


def accept_clusters(client, *choices):
    clusters = [
        {"name": name, "keywords": [f"词{index}", "共同"], "into": into}
        for index, (name, into) in enumerate(choices)
    ]
    return client.edit("/clusters", clusters=clusters)


def get_keywords(client):
    return {item.name: item.keywords for item in client.project.state.taxonomy.classes.values()}


def test_accepting_merges_and_drops_in_one_change(client):
    response = accept_clusters(client, ("体育", 0), ("", 2), ("x", 0), ("y", None), ("财经", 4), (" 财经", 5))
    expected = {"体育": "词0、共同、词1、词2", "财经": "词4、共同、词5"}
    assert get_keywords(client) == expected
    client.post("undo", change=response.json()["change"]).raise_for_status()
    assert get_keywords(client) == {}
    client.post("redo", change=response.json()["change"]).raise_for_status()
    assert get_keywords(client) == expected


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ([("甲", 1), ("乙", 0)], "Cluster 1 must be merged into a cluster that is kept"),
        ([("甲", None), ("乙", 0)], "Cluster 2 must be merged"),
        ([("甲", 7)], "Cluster 1 must be merged"),
        ([(" ", 0)], "A class needs a name"),
        ([("甲", None)], "Keep at least one cluster"),
    ],
)
def test_invalid_choices_add_no_class(client, choices, message):
    response = accept_clusters(client, *choices)
    assert response.status_code == 422 and message in response.json()["detail"] and not get_keywords(client)


def test_screen_explains_why_there_are_no_clusters(client):
    import_rows(client.project, dict.fromkeys(TEXTS[:49]))
    assert "Suggested classes" not in client.get_screen("classes")
    import_rows(client.project, dict.fromkeys(TEXTS[49:60]))
    wait_until(lambda: "exceeds the 60 distinct texts" in client.get_screen("classes", clusters=61))


@needs_browser
def test_person_names_merges_drops_and_accepts_clusters(client, visit):  # noqa: F811
    import_rows(client.project, dict.fromkeys(XSS_PAYLOAD + text for text in TEXTS))
    page = visit(client.url, CLIENT_PROFILES[0])
    expect(page.locator(".cluster").first).to_be_visible(timeout=120_000)
    page.select_option("#cluster-count", "4")
    expect(page.locator(".cluster")).to_have_count(4, timeout=30_000)
    assert page.locator("main img, main script").count() == 0
    assert_no_horizontal_overflow(page)
    keywords = [page.locator(f"#cluster-{index} .chip").all_inner_texts() for index in range(4)]
    second_name = page.input_value("#cluster-1 input")
    page.fill("#cluster-0 input", "体育")
    page.select_option("#cluster-2 select", "0")
    page.select_option("#cluster-3 select", "")
    page.click("#accept-clusters button")

    expect(page.locator("#class-table [data-class]")).to_have_count(2)
    expect(page.locator("#clusters")).to_be_hidden()
    merged = "、".join(dict.fromkeys(keywords[0] + keywords[2]))
    assert get_keywords(client) == {"体育": merged, second_name: "、".join(keywords[1])}
    assert not client.project.state.answers
    page.click("#class-history button")
    expect(page.locator(".cluster")).to_have_count(4, timeout=30_000)
