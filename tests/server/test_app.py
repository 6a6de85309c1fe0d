import gzip
import io
import json
import subprocess
import sys
from urllib.parse import unquote

import pandas
import pytest
from prometheus_client.parser import text_string_to_metric_families
from server.harness import FINANCE_TEXT, KEY, SPORT_TEXT, XSS_PAYLOAD, train_multi_label_model


def test_api_results_match_cli_output(server, model, model_path, run_cli):
    texts = [SPORT_TEXT, "", "。。。", FINANCE_TEXT]
    for command in ("predict", "explain"):
        stdout = run_cli(command, model_path, "-", "--json", stdin="\n".join(texts)).stdout
        response = server.http.post(f"/{command}", json={"texts": texts}).json()
        assert response == {"model": model.id, "results": list(map(json.loads, stdout.splitlines()))}


@pytest.mark.parametrize("repeats", [0, 1, 500, 40_000], ids=["none", "short", "long", "bulk"])
def test_predict_applies_options_on_every_scheduler(server, model, repeats):
    texts = [SPORT_TEXT * repeats, "今天"] * bool(repeats)
    response = server.http.post("/predict", json={"texts": texts, "top_k": 2, "min_confidence": 0.9}).json()
    assert response["results"] == model.predict(texts, 2, 0.9).to_dicts()


def test_api_applies_threshold_and_keep(server, model):
    texts = [SPORT_TEXT, FINANCE_TEXT, ""]
    for options in ({"threshold": {"科技": 0.0}}, {"keep": ["财经", "科技"], "min_probability": 0.5}):
        response = server.http.post("/predict", json={"texts": texts, **options}).json()
        assert response["results"] == model.predict(texts, **options).to_dicts()
    assert [result["index"] for result in response["results"]] == [1]
    explained = server.http.post("/explain", json={"texts": [SPORT_TEXT], "threshold": {"科技": 0}}).json()
    assert explained["results"][0]["label"] == "科技"
    for route, options in (("/explain", {"keep": ["财经"]}), ("/predict", {"threshold": {"科枝": 0.5}})):
        assert server.http.post(route, json={"texts": texts, **options}).status_code == 422
    form = {"threshold": "科技=0", "keep": "财经", "min_probability": "0.5"}
    files = {"file": ("a.csv", f"id,text\n1,{SPORT_TEXT}\n2,{FINANCE_TEXT}\n".encode())}
    rows = pandas.read_csv(io.BytesIO(server.http.post("/predict-file", files=files, data=form).content))
    assert rows[["id", "predicted_label"]].values.tolist() == [[2, "科技"]]


def test_api_joins_columns_for_multi_label_model(restricted_server):
    (result,) = restricted_server.http.post(
        "/explain", json={"texts": [{"正文": FINANCE_TEXT, "标题": SPORT_TEXT}]}
    ).json()["results"]
    assert result == train_multi_label_model().explain(f"{SPORT_TEXT}\n{FINANCE_TEXT}").to_dict()
    assert set(result["labels"]) == {XSS_PAYLOAD, "财经"}
    response = restricted_server.http.post("/predict", json={"texts": [{"标题": SPORT_TEXT}]})
    assert response.status_code == 422 and "正文" in response.json()["detail"]


@pytest.mark.parametrize("route", ["/predict", "/explain"])
def test_api_accepts_lone_surrogates(server, route):
    body = json.dumps({"texts": [f"{SPORT_TEXT}\ud83d", {"text": f"\ud83d{SPORT_TEXT}"}]})
    assert [result["label"] for result in server.http.post(route, content=body).json()["results"]] == [
        "体育"
    ] * 2


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        (b"", "JSON"),
        ('{"texts": ["国足"]}'.encode("gbk"), "UTF-8"),
        (b"[" * 100_000, "JSON"),
        (b'{"texts": "one string"}', "texts"),
        (b'{"texts": ["a", null]}', "texts.1"),
        (b'{"texts": [], "topk": 1}', "topk"),
        (b'{"texts": [], "top_k": 0}', "top_k"),
        (b'{"texts": [], "min_confidence": NaN}', "min_confidence"),
        (b'{"texts": [{"\\ud83d": "a", "b": "c"}]}', "text"),
    ],
    ids=range(9),
)
def test_predict_error_names_invalid_field(server, body, expected_text):
    response = server.http.post("/predict", content=body)
    assert response.status_code == 422 and expected_text in response.json()["detail"]


def test_info_and_metrics_report_model_and_counts(server, model):
    def read_samples():
        families = text_string_to_metric_families(server.http.get("/metrics").text)
        return {
            (item.name, *item.labels.values()): item.value for family in families for item in family.samples
        }

    assert server.http.get("/info").json().items() >= model.info().items()
    before = read_samples()
    server.http.post("/predict", json={"texts": [SPORT_TEXT, ""]})
    server.http.get("/no/such/route")
    after = read_samples()
    for name, increase in (("wenlei_documents_total", 2), ("wenlei_abstentions_total", 1)):
        assert after[name,] - before[name,] == increase
    [changed_key] = [
        key for key in after if key[0] == "wenlei_answers_total" and after[key] != before.get(key)
    ]
    assert after[changed_key] - before.get(changed_key, 0) == 1
    low, high = map(float, min(changed_key[1:]).split("-"))
    assert "体育" in changed_key and low <= model.predict(SPORT_TEXT)[0].confidence <= high
    assert after["wenlei_model_info", model.id] == 1
    assert after["wenlei_model_swaps_total", "done"] == after["wenlei_model_swaps_total", "failed"] == 0
    assert after["wenlei_request_seconds_count", "other", "404"] >= 1


def test_predict_file_reads_compressed_gbk(server):
    table = f"编号,内容\n007,{SPORT_TEXT}\n=1+1,{FINANCE_TEXT}\n3,\n".encode("gbk")
    response = server.http.post("/predict-file", files={"file": ("新闻 1.csv.gz", gzip.compress(table))})
    rows = pandas.read_csv(io.BytesIO(response.content), dtype=str, keep_default_na=False)
    assert rows[["编号", "predicted_label"]].values.tolist() == [
        ["007", "体育"],
        ["'=1+1", "财经"],
        ["3", ""],
    ]
    assert unquote(response.headers["Content-Disposition"]).endswith("''新闻 1-labelled.csv")
    assert (response.headers["Wenlei-Documents"], response.headers["Wenlei-Abstentions"]) == ("3", "1")


def test_predict_file_requires_sheet_for_ambiguous_workbook(server):
    buffer = io.BytesIO()
    with pandas.ExcelWriter(buffer, engine="xlsxwriter") as writer:
        for sheet, text in (("一月", SPORT_TEXT), ("二月", FINANCE_TEXT)):
            pandas.DataFrame({"id": [1, 2], "text": text}).to_excel(writer, sheet_name=sheet, index=False)
    files = {"file": ("news.xlsx", buffer.getvalue())}
    response = server.http.post("/predict-file", files=files)
    assert response.status_code == 422 and "`sheet`" in response.json()["detail"]
    labelled = server.http.post("/predict-file", files=files, data={"sheet": "二月"}).content
    sheets = pandas.read_excel(io.BytesIO(labelled), sheet_name=None, engine="openpyxl")
    assert sheets["一月"].values.tolist()[0] == [1, SPORT_TEXT]
    assert sheets["二月"].values.tolist()[0][:3] == [1, FINANCE_TEXT, "财经"]
    lines = server.http.post(
        "/predict-file", files=files, data={"sheet": ["一月", "二月"], "format": "jsonl"}
    )
    assert [json.loads(line)["predicted_label"] for line in lines.iter_lines()] == ["体育"] * 2 + ["财经"] * 2


def test_api_conforms_to_openapi_schema(restricted_server, tmp_path):
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{restricted_server.url}/openapi.json",
        "--url",
        restricted_server.url,
    ]
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    flags = ["-H", f"Authorization: Bearer {KEY}", "--checks", checks, "--max-examples", "25", "--seed", "0"]
    process = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert process.returncode == 0 and "Tested: 7" in process.stdout, process.stdout + process.stderr
    assert "ERROR" not in restricted_server.log.read_text("utf-8")
