"""The report of `compare`, in a real browser."""

import pytest
from playwright.sync_api import expect
from server.browsing import assert_no_horizontal_overflow, for_each_client, needs_browser

import wenlei
from wenlei.reporting.pages import render_comparison_report, write_report
from wenlei.utils.i18n import use_locale

pytestmark = needs_browser
WEAK_MODEL = "gru-last:epochs=2:hidden_size=8:refit=false"


@pytest.fixture(scope="module")
def comparison(demo_corpus):
    with pytest.raises(wenlei.WorseModel) as error:
        wenlei.compare(demo_corpus, [WEAK_MODEL, "ngrams"], fail_if_worse=True, progress=False)
    return error.value.comparison


@for_each_client
def test_comparison_report_ranks_best_first_and_stacks_plots_on_narrow_screen(
    comparison, visit, client, tmp_path
):
    with use_locale(client.language[:2]):
        write_report(tmp_path / "page.html", render_comparison_report(comparison, ["news.tsv"]))
    page = visit((tmp_path / "page.html").as_uri(), client)
    assert_no_horizontal_overflow(page)
    expect(page.locator("tbody th").first).to_contain_text("★ ngrams")
    expect(page.locator(".warning")).to_contain_text(WEAK_MODEL)
    expect(page.locator("p.legend")).to_have_text(WEAK_MODEL)
    first, second = (plot.bounding_box() for plot in page.locator("svg").all())
    assert (second["y"] > first["y"]) == (client.width < 600) and first["width"] > 300
