import json

import pytest

NEWS = "编号,标题,类别\n1,[b]国足客场取胜,体育\n2,央行宣布降准,财经\n3,央行宣布降准,体育\n,,\n4,,财经\n"


@pytest.fixture
def news(tmp_path):
    (tmp_path / "news.csv").write_text(NEWS, "gbk")
    return tmp_path / "news.csv"


def test_inspect_prints_schema_and_counts(run_cli, news):
    result = run_cli("inspect", news, "--against", news)
    for expected in (
        "CSV, gb18030; text from 标题; labels from 类别",
        "[b]国足",
        "4 documents in 2 classes",
        "also in",
    ):
        assert expected in result.stdout
    assert "conflicting labels: 1" in result.stderr


def test_inspect_json_applies_read_flags(run_cli, news):
    def run_inspect(*arguments, stdin=None):
        report = json.loads(run_cli("inspect", *arguments, "--json", stdin=stdin).stdout)
        return report["documents"], report["labels"]

    assert run_inspect(news) == (4, {"体育": 2, "财经": 2})
    assert run_inspect(news, "--classes", "体育", "--per-class", 1, "--seed", 3) == (1, {"体育": 1})
    assert run_inspect("-", "--delimiter", "\\t", "--label-separator", "+", stdin="a+b\t国足客场取胜") == (
        1,
        {"a": 1, "b": 1},
    )
    assert run_inspect("-", stdin="没有标签的一行\n\n又是一行\n") == (2, {})


@pytest.mark.parametrize(
    ("name", "message"),
    [("hotel_label_review.csv", "class"), ("titles_sep_token.txt", '--delimiter "[SEP]"')],
)
def test_inspect_accepts_samples_that_train_rejects(run_cli, shared, tmp_path, name, message):
    assert run_cli("inspect", shared / "samples" / name).returncode == 0
    result = run_cli("train", shared / "samples" / name, "-o", tmp_path / "model")
    assert result.returncode == 2 and message in result.stderr


def test_inspect_never_overwrites_against_file(run_cli, tmp_path):
    data, other = tmp_path / "a.csv", tmp_path / "b.csv"
    for path in (data, other):
        path.write_text("text,label\n国足取胜,体育\n央行降准,财经\n", "utf-8")
    result = run_cli("inspect", data, "--against", other, "--suspects", 1, "-o", other, "--overwrite")
    assert result.returncode == 2 and "is the input" in result.stderr
    assert other.read_bytes() == data.read_bytes()
