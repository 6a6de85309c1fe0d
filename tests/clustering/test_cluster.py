"""`wenlei.cluster` and `wenlei cluster`."""

import json
import random
from collections import Counter

import numpy as np
import pytest

import wenlei
from wenlei.clustering import pipeline, sample
from wenlei.vectors.word_vectors import WordVectors

TOPICS = {
    "体育": ["足球", "篮球", "比赛", "冠军", "教练", "球员", "联赛", "进球", "决赛", "球迷", "主场", "裁判"],
    "财经": ["股票", "基金", "银行", "利率", "债券", "投资", "汇率", "上市", "贷款", "保险", "期货", "分红"],
    "健康": ["医院", "医生", "疫苗", "睡眠", "血压", "感冒", "手术", "营养", "患者", "药物", "体检", "护士"],
}
COMMON_WORDS = ["今天", "消息", "表示", "最新", "记者", "发布", "情况", "关注"]


def generate_documents(count, word_count=5):
    rng, labels = random.Random(0), [list(TOPICS)[index % 3] for index in range(count)]
    word_lists = [rng.choices(TOPICS[label], k=word_count) + rng.sample(COMMON_WORDS, 2) for label in labels]
    return ["".join(rng.sample(words, len(words))) for words in word_lists], labels


def compute_purity(result, labels):
    majorities = (max(Counter(labels[row] for row in cluster.rows).values()) for cluster in result.clusters)
    return sum(majorities) / len(labels)


@pytest.fixture
def data_file(tmp_path):
    path = tmp_path / "texts.txt"
    path.write_text("\n".join(generate_documents(150)[0]) + "\n", "utf-8")
    return path


def test_cluster_finds_the_topics_and_their_number():
    texts, labels = generate_documents(300)
    result = wenlei.cluster(texts, progress=False)
    assert [cluster.size for cluster in result.clusters] == [100] * 3 and compute_purity(result, labels) == 1
    for cluster in result.clusters:
        assert set(cluster.keywords) < set(TOPICS[labels[cluster.rows[0]]])
        assert cluster.name == "·".join(cluster.keywords[:2])
        assert cluster.examples == [texts[row] for row in cluster.rows[:5]]


def test_cluster_separates_the_bundled_sample(demo_corpus):
    result = wenlei.cluster(demo_corpus, 10, progress=False)
    assert compute_purity(result, demo_corpus.labels) > 0.6
    sizes = [cluster.size for cluster in result.clusters]
    assert sizes == sorted(sizes, reverse=True) and len({cluster.name for cluster in result.clusters}) == 10


def test_cluster_depends_only_on_the_seed(demo_corpus):
    first, second, third = (
        wenlei.cluster(demo_corpus, seed=seed, threads=threads, progress=False)
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    )
    assert first == second != third


@pytest.mark.parametrize("count", [1, 2, 7, 12])
def test_cluster_returns_the_requested_number(count):
    result = wenlei.cluster(generate_documents(12)[0], count, progress=False)
    assert len({cluster.name for cluster in result.clusters}) == count and None not in result.assignments


def test_cluster_counts_duplicates_once_and_leaves_unrelated_texts_unassigned():
    texts, labels = generate_documents(150)
    result = wenlei.cluster([*texts, *[texts[0]] * 200, "", None, "。！", "魑魅魍魉"], 3, progress=False)
    assert result.assignments[150:] == [0] * 200 + [None] * 4
    assert [cluster.size for cluster in result.clusters] == [250, 50, 50]
    assert len(set(result.clusters[0].examples)) == 5 and labels[result.clusters[0].rows[0]] == labels[0]


def test_cluster_assigns_documents_outside_the_sample(monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_SAMPLE_DOCUMENTS", 90)
    monkeypatch.setattr(sample, "BATCH_CHARACTERS", 5_000)
    texts, labels = generate_documents(300)
    assert compute_purity(wenlei.cluster(texts, 3, progress=False), labels) == 1


def test_vectors_group_short_texts_that_share_no_character(tmp_path, capsys):
    words, directions = [chr(0x5200 + index) for index in range(240)], np.eye(8)[np.arange(240) // 120]
    values = directions + 0.1 * np.random.default_rng(0).normal(size=directions.shape)
    WordVectors(words, values.astype(np.float32)).save(path := tmp_path / "words.vec")
    texts = ["".join(words[start : start + 4]) for start in range(0, 240, 4)]
    assert compute_purity(wenlei.cluster(texts, 2, vectors=path), [0] * 30 + [1] * 30) == 1
    with pytest.raises(wenlei.InputError, match="has a vector for no word"):
        wenlei.cluster(["ab cd", "ab ef", "cd ef", "ef gh"], vectors=path)
    articles = generate_documents(30, word_count=160)[0]
    assert wenlei.cluster(articles, 3, vectors=path) == wenlei.cluster(articles, 3)
    assert "`vectors` is not used" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([], {}, "at least 4 distinct texts"),
        (["同一句话"] * 50, {}, "the data has 1"),
        (list("甲乙丙丁戊"), {}, "the data has 0"),
        (generate_documents(6)[0], {"clusters": 7}, "`clusters=7` exceeds the 6 distinct texts"),
        (generate_documents(6)[0], {"clusters": 0}, "clusters"),
        (generate_documents(6)[0], {"seed": -1}, "seed"),
    ],
)
def test_cluster_rejects_unusable_input(texts, options, message):
    with pytest.raises(wenlei.InputError, match=message):
        wenlei.cluster(texts, progress=False, **options)


def test_command_json_has_one_assignment_per_line(run_cli, data_file):
    data_file.write_text(data_file.read_text("utf-8").replace("\n", "\n\n", 1), "utf-8")
    result = json.loads(run_cli("cluster", data_file, "--json").stdout)
    assert len(result["assignments"]) == 151 and result["assignments"][1] is None
    assert [list(cluster) for cluster in result["clusters"]] == [
        ["id", "name", "size", "keywords", "examples", "description"]
    ] * 3
    assert Counter(result["assignments"]) == {0: 50, 1: 50, 2: 50, None: 1}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_command_writes_a_label_table_that_trains_a_model(run_cli, data_file, tmp_path, suffix):
    table = tmp_path / f"classes{suffix}"
    assert "3 clusters have 150 of the 150 documents" in run_cli("cluster", data_file, "-o", table).stdout
    result = wenlei.cluster(data_file, progress=False)
    model = wenlei.train(generate_documents(150)[0], result.assignments, label_table=table, progress=False)
    predictions = model.predict(generate_documents(150)[0])
    assert predictions.labels == [result.clusters[index].name for index in result.assignments]
    repeated = run_cli("cluster", data_file, "-o", table)
    assert repeated.returncode == 2 and "--overwrite" in repeated.stderr


def test_command_report_lists_documents_as_text(run_cli, data_file, tmp_path):
    with data_file.open("a", encoding="utf-8") as file:
        file.write("足球<script>比赛</script>冠军\n")
    report = tmp_path / "clusters.html"
    assert run_cli("cluster", data_file, "--report", report).returncode == 0
    html = report.read_text("utf-8")
    assert html.count("<li>") == 151 and "足球&lt;script&gt;比赛" in html and "line 151" in html
    assert run_cli("cluster", data_file, "--report", data_file).returncode == 2
