"""The reports, in a real browser."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect
from server.browsing import CLIENT_PROFILES, assert_no_horizontal_overflow, for_each_client, needs_browser
from server.harness import FINANCE_TEXT, SPORT_TEXT, XSS_PAYLOAD, train_multi_label_model

import wenlei
from wenlei.cli.main import run
from wenlei.reporting import pages
from wenlei.utils.i18n import use_locale

pytestmark = needs_browser
FILLER = "这件事情大家都已经知道了。" * 60
ARTICLE = f"{FILLER}央行下调利率{FILLER}股市和债券基金上涨{FILLER}"


@pytest.fixture(scope="module")
def reports(model_path, demo_corpus, tmp_path_factory):
    """Report URLs by (name, language). Thirty finance texts are mislabelled as sport."""
    directory = tmp_path_factory.mktemp("reports")
    pairs = list(zip(demo_corpus.labels, demo_corpus.texts, strict=True))
    mislabelled = [("体育", text) for label, text in pairs if label == "财经"][:30]
    rows = [("体育", FINANCE_TEXT), *mislabelled, *pairs[::4], ("<b>新类", SPORT_TEXT)]
    (directory / "test.tsv").write_text("".join(f"{label}\t{text}\n" for label, text in rows), "utf-8")
    (directory / "new.csv").write_text(f"编号,text,note\nA-17,{ARTICLE},\nA-18\nA-19,,\n", "utf-8")
    (directory / "both.csv").write_text(
        f"label,标题,正文\n财经|科技,,{FINANCE_TEXT}\n科技,,{SPORT_TEXT}\n", "utf-8"
    )
    train_multi_label_model().save(directory / "multi-label")
    commands = {
        "evaluate": ["evaluate", model_path, directory / "test.tsv"],
        "explain": ["explain", model_path, directory / "new.csv"],
        "multi-label": [
            "evaluate",
            directory / "multi-label",
            directory / "both.csv",
            "--label-separator",
            "|",
        ],
    }
    urls = {}
    for language in ("en", "zh"):
        for name, command in commands.items():
            path = directory / f"{name}-{language}.html"
            with use_locale(language):
                assert run([*map(str, command), "--report", str(path)]) == 0
            urls[name, language] = path.as_uri()
    return urls


@for_each_client
def test_evaluation_report_links_matrix_to_errors(visit, reports, model, client):
    page = visit(reports["evaluate", client.language], client)
    for name in ("news.wenlei", model.id[:8], "test.tsv"):
        expect(page.locator("header")).to_contain_text(name)
    expect(page.locator(".warning")).to_contain_text(["<b>新类"])
    assert {"体育", "<b>新类"} <= {name.split()[0] for name in page.locator(".weak th").all_text_contents()}

    page.locator("#classes").get_by_role("button", name="F1").click()
    scores = [float(cell[:-1]) for cell in page.locator("#classes tbody td:nth-child(4)").all_text_contents()]
    assert scores == sorted(scores) and scores[0] < scores[-1]
    expect(page.locator("#classes tr").last).to_contain_text(client.translate("macro average"))

    page.locator("#matrix").get_by_role("link", name="31").click()
    largest_group = page.locator(".confusion").first
    expect(largest_group.locator("summary b")).to_have_text(
        client.translate("{true} is taken for {predicted}", true="体育", predicted="财经")
    )
    expect(largest_group.locator("article:visible")).to_have_count(31)
    expect(largest_group.locator("article").first).to_be_in_viewport()
    error = largest_group.locator("article", has_text=FINANCE_TEXT)
    assert re.search(r"test\.tsv\D+1\D*$", error.locator(".location").text_content())
    expect(error.locator(".legend mark")).to_have_text(
        [client.translate("for {label}", label=name) for name in ("财经", "体育")]
    )
    assert_no_horizontal_overflow(page)


@for_each_client
def test_evaluation_report_marks_and_explains_missed_label(visit, reports, client):
    page = visit(reports["multi-label", client.language], client)
    expect(page.locator(".confusion > summary").filter(has_text=XSS_PAYLOAD)).to_contain_text("科技")
    missed = page.locator(".confusion", has_text=client.translate("{label} is missed", label="科技"))
    missed.locator("summary").click()
    expect(missed.locator(".missed")).to_have_text(client.translate("{label} (missed)", label="科技"))
    expect(missed.locator(".legend .for")).to_have_text(client.translate("for {label}", label="科技"))
    assert "利率" in "".join(missed.locator(".passages .against").all_text_contents())
    assert_no_horizontal_overflow(page)


@for_each_client
def test_explanation_report_shows_keywords_and_row_errors(visit, reports, model, client):
    page = visit(reports["explain", client.language], client)
    article, damaged, empty = page.locator("article").all()
    expect(article.locator(".location")).to_contain_text(re.compile(r"A-17.*new\.csv"))
    keywords = article.locator("mark.key:visible")
    assert sorted(keywords.all_text_contents()) == sorted(model.explain(ARTICLE).keywords)
    assert len(article.locator(".passages").text_content()) < len(ARTICLE) / 3
    expect(damaged).to_contain_text(client.translate("too few columns"))
    expect(empty).to_contain_text(client.translate("empty text"))
    assert_no_horizontal_overflow(page)
    page.emulate_media(media="print")
    expect(keywords.first).to_have_css("print-color-adjust", "exact")
    expect(keywords.first).to_have_css("background-color", re.compile(r"rgba\(240, 128, 32"))


def test_evaluation_report_truncates_errors_to_size_limit(visit, run_cli, demo_corpus, tmp_path, monkeypatch):
    labels = [f"类别{row % 100:02}" for row in range(len(demo_corpus))]
    model = wenlei.train(demo_corpus.texts, labels, model="tfidf-nb", progress=False)
    model.save(tmp_path / "model")
    texts, true_labels = demo_corpus.texts[:300], labels[1:301]
    (tmp_path / "a.tsv").write_text("".join(map("{}\t{}\n".format, true_labels, texts)), "utf-8")
    monkeypatch.setattr(pages, "MAX_REPORT_BYTES", 300_000)
    report = tmp_path / "report.html"
    assert run_cli("evaluate", tmp_path / "model", tmp_path / "a.tsv", "--report", report).returncode == 0
    assert report.stat().st_size <= 300_000
    pairs = Counter(zip(true_labels, model.predict(texts).labels, strict=True))
    total = sum(count for (true, predicted), count in pairs.items() if true != predicted)
    for client in CLIENT_PROFILES[:2]:
        page = visit(report.as_uri(), client)
        displayed_count = page.locator("article").count()
        assert 0 < displayed_count < total
        expect(page.locator("#shown")).to_contain_text(f"Showing {displayed_count} of {total} mistakes")
        page.locator("#matrix .scroll").evaluate("box => { box.scrollIntoView(); box.scrollTo(1e5, 1e5) }")
        expect(page.locator("#matrix thead th").last).to_be_in_viewport()
        expect(page.locator("#matrix tbody th").last).to_be_in_viewport()
        assert_no_horizontal_overflow(page)


def test_only_wrong_labels_are_red(visit, reports):
    red = "rgb(184, 57, 43)"
    script = "chips => chips.map(chip => [chip.textContent, getComputedStyle(chip).borderColor])"

    def get_label_colours(name):
        return dict(visit(reports[name, "en"]).locator(".chip.given").evaluate_all(script))

    assert get_label_colours("multi-label")["财经"] == "rgb(44, 112, 80)"
    assert get_label_colours("multi-label")[XSS_PAYLOAD] == red
    assert get_label_colours("explain")["财经"] != red
