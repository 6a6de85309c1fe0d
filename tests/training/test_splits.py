import random

import numpy as np

import wenlei
from wenlei.corpus.splits import assign_folds
from wenlei.text.characters import build_character_pairs
from wenlei.text.documents import TextPreprocessor
from wenlei.text.near_duplicates import find_duplicate_groups

FOOTER = (
    "本站所有内容仅供学习交流使用，如有侵权请及时与本站管理员联系，我们将在两个工作日之内核实并删除相关内容"
)


def group_duplicates(texts):
    return find_duplicate_groups(TextPreprocessor(build_character_pairs(), []).preprocess(texts), 2)


def test_assign_folds_stratifies_and_keeps_duplicates_together(demo_corpus):
    articles = ["".join(demo_corpus.texts[start : start + 5]) for start in range(0, 500, 5)]
    groups = group_duplicates([*articles, *(f"转载：{article[4:]}（完）" for article in articles), "孤例"])
    assert len(set(groups)) == 101
    classes = np.append(np.tile(np.arange(100) % 4, 2), 4)
    folds = assign_folds(np.eye(5)[classes], groups, 5, seed=0)
    assert folds[:100].tolist() == folds[100:200].tolist()
    assert folds[-1] == -1
    assert {
        np.sum((folds == fold) & (classes == class_index)) for fold in range(5) for class_index in range(4)
    } == {10}


def test_tagged_duplicates_do_not_leak_into_validation(demo_corpus):
    headlines, rng = [text[:14] for text in demo_corpus.texts], random.Random(0)
    texts = [tag + headline for tag in ("", "【晨光通讯社】", "独家快报：") for headline in headlines]
    groups = group_duplicates(texts).reshape(3, -1)
    assert (groups == groups[0]).all()
    models = [
        wenlei.train(texts, [rng.choice("AB") for _ in headlines] * 3, progress=False) for _ in range(3)
    ]
    assert np.mean([model.summary.scores["hybrid"]["accuracy"] for model in models]) < 0.57


def test_shared_footer_does_not_make_duplicates(demo_corpus):
    texts = [text[:14] + FOOTER for text in demo_corpus.texts]
    assert len(set(group_duplicates(texts))) >= 495
    assert wenlei.train(texts, demo_corpus.labels, progress=False).summary.validation_documents == 500


def test_summary_names_why_validation_was_skipped(demo_corpus):
    texts = demo_corpus.texts[:2]
    assert "copies" in wenlei.train(texts * 50, ["甲", "乙"] * 50, progress=False).summary.summary_message
    assert "too small" in wenlei.train(texts, ["甲", "乙"], progress=False).summary.summary_message


def test_train_warns_of_overlap_with_valid(demo_corpus, capsys):
    valid = [f"【转载】{text}" for text in demo_corpus.texts[380:]], demo_corpus.labels[380:]
    wenlei.train(demo_corpus.take(range(400)), valid=valid)
    assert "20 of the 120 validation documents" in capsys.readouterr().err
