import numpy as np
import pytest

import wenlei

TEXT = "国足客场两球取胜，主教练赛后称赞<b>球员</b>"


def test_attention_shades_are_proportional_to_attention(model):
    explanation = model.explain(TEXT, highlight="attention")
    attention = np.array([word.attention for word in explanation.words])
    assert explanation.highlighted.strengths == pytest.approx(attention / attention.max())
    assert '<mark class="attention s5">' in explanation._repr_html_()
    assert explanation.to_dict() == model.explain(TEXT).to_dict()


def test_report_is_shaded_by_attention(run_cli, model, model_path, tmp_path):
    run_cli(
        "explain", model_path, "--text", TEXT, "--highlight", "attention", "--report", tmp_path / "a.html"
    )
    page = (tmp_path / "a.html").read_text("utf-8")
    assert model.explain(TEXT, highlight="attention").highlighted.render_html() in page
    assert "high attention" in page
    assert '<mark class="for' not in page


def test_invalid_highlight_requests_raise_input_error(model, demo_corpus):
    with pytest.raises(wenlei.InputError, match="contribution"):
        model.explain(TEXT, highlight="gradient")
    with pytest.raises(wenlei.InputError, match="no attention"):
        wenlei.train(demo_corpus, model="ngrams", progress=False).explain(TEXT, highlight="attention")
