import pytest
from server.harness import FINANCE_TEXT, SPORT_TEXT

from wenlei.web.accept_language import parse_accept_language

CHINESE_HEADERS = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}


@pytest.mark.parametrize(
    ("header", "language"),
    [
        (b"zh-Hant-TW", "zh"),
        (b"en-US,en;q=0.9,zh;q=0.8", "en"),
        (b"de, en;q=0.2, ZH ; q=0.5", "zh"),
        (b"zh;q=0", None),
        (b"zhx, *", None),
        (b"zh;q=\xff", None),
    ],
)
def test_parse_accept_language_selects_highest_quality(header, language):
    assert parse_accept_language(header) == language


def test_results_are_identical_in_every_language(server):
    body = {"texts": [SPORT_TEXT, ""]}
    for route in ("/predict", "/explain"):
        chinese = server.http.post(route, json=body, headers=CHINESE_HEADERS)
        assert chinese.content == server.http.post(route, json=body).content
        assert chinese.json()["results"][1]["reason"] == "empty text"


@pytest.mark.parametrize(
    ("route", "body", "detail"),
    [
        ("/predict", {}, "缺少 texts。"),
        ("/predict", {"texts": [], "top_k": 0}, "top_k 不能小于 1。"),
        ("/predict", {"texts": [1]}, "texts.0 必须是字符串。"),
        ("/predict-file", {}, "缺少 body.file。"),
        ("/absent", {}, "没有这个接口。接口列表见 /openapi.json。"),
    ],
)
def test_error_detail_uses_request_language(server, route, body, detail):
    assert server.http.post(route, json=body, headers=CHINESE_HEADERS).json() == {"detail": detail}


def test_ambiguous_column_error_lists_option_and_candidates(server):
    table = "id,甲,乙\n" + "".join(f"{row},{SPORT_TEXT}{row},{FINANCE_TEXT}{row}\n" for row in range(8))
    error = server.http.post(
        "/predict-file", files={"file": ("a.csv", table.encode())}, headers=CHINESE_HEADERS
    ).json()
    assert "请用 `text_column` 选择" in error["detail"] and error["option"] == "text_column"
    assert [candidate["name"] for candidate in error["candidates"]] == ["甲", "乙"]
