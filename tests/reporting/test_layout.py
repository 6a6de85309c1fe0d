"""Long names and label colours in the reports, in a real browser."""

import csv

from playwright.sync_api import expect
from server.browsing import ClientProfile, needs_browser

import wenlei
from wenlei.reporting.pages import render_comparison_report, write_report

pytestmark = needs_browser


def test_long_names_wrap_on_narrow_screen(visit, tmp_path):
    name, long_label = "news_classifier_2024_week_37_with_corrections", "国际新闻与港澳台地区综合报道" * 2
    labels = [long_label, "体育"] * 5
    with (tmp_path / "test.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(f"第{row}条新闻的正文", label, label, "体育") for row, label in enumerate(labels)]
        csv.writer(file).writerows([("text", "label", name, "old"), *rows])
    result = wenlei.compare(models=f"column:{name},column:old", test=tmp_path / "test.csv", progress=False)
    write_report(tmp_path / "report.html", render_comparison_report(result))
    page = visit((tmp_path / "report.html").as_uri(), ClientProfile("en", 390))
    expect(page.locator("tbody th").first).to_have_text(f"★ column:{name} (best)")
    for cell in page.locator("tbody th:visible").all():
        assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth && cell.clientWidth < 195")
    short_name = page.locator("tbody th:visible .name", has_text="体育").first
    assert short_name.bounding_box()["height"] < 30  # One line.
