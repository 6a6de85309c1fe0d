"""The answer fragment of the page, with more classes than it shows at first."""

from server.browsing import needs_browser

import wenlei
from wenlei.server.page import render_prediction

pytestmark = needs_browser


def test_answer_lists_every_class_probability(browser, demo_corpus):
    labels = [f"{label}{row % 3}" for row, label in enumerate(demo_corpus.labels)]
    model = wenlei.train(demo_corpus.texts, labels, model="ngrams", progress=False)
    page = browser.new_page()
    for min_confidence in (0, 1):  # An abstention shows them too.
        explanation = model.explain(demo_corpus.texts[0], min_confidence=min_confidence)
        page.set_content(render_prediction(explanation, True).decode())
        names = page.locator(".scores li:visible > :first-child")
        assert names.count() == 8
        page.get_by_text(f"{len(model.labels) - 8} more classes").click()
        assert names.all_text_contents() == list(explanation.prediction.scores)
    page.set_content(render_prediction(model.explain(""), True).decode())
    assert page.locator(".scores").count() == 0
    page.close()
