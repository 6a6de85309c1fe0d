"""Each error is written as its provider sends it."""

import json
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest
from llm.mock_endpoint import HANG, KEEP_ALIVE, HttpReply, make_completion, make_error, serve_mock_endpoint

import wenlei
from wenlei.llm import throttle
from wenlei.llm.endpoint import require_endpoint

KEY = "sk-test-0123456789"
CLASSES = ["体育", "娱乐"]


def fail_when(endpoint, predicate, reply):
    respond = endpoint.respond
    endpoint.respond = lambda text, body: reply if predicate(text, body) else respond(text, body)
    return respond


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (make_error(400, "Content Exists Risk", "invalid_request_error"), "refused by content moderation"),
        (
            make_error(400, "Input data may contain ...", "DataInspectionFailed"),
            "refused by content moderation",
        ),
        (
            make_error(400, "Input data may contain ...", "data_inspection_failed"),
            "refused by content moderation",
        ),
        (make_completion(None, "content_filter"), "refused by content moderation"),
        (make_completion(""), "empty answer"),
        (make_completion('{"label": "军事"}'), """the answer names no class: '{"label": "军事"}'"""),
        (make_completion("体育、娱乐"), "the answer names several classes: '体育、娱乐'"),
        (make_completion('{"label": "体育"}', "length"), ""),
    ],
)
def test_unusable_answer_skips_one_row_and_is_cached(
    reply, reason, endpoint, texts, annotate_arguments, run_cli, read_output
):
    fail_when(endpoint, lambda text, body: text == texts[3], reply)
    for _run in range(2):
        assert run_cli(*annotate_arguments).returncode == 0
        assert [row["llm_reason"] for row in read_output()] == [""] * 3 + [reason] + [""] * (len(texts) - 4)
        assert sorted(endpoint.texts) == sorted(texts)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (make_error(401, f"Incorrect API key provided: {KEY}"), "rejected the API key"),
        (make_error(402, "Insufficient Balance"), "has no balance"),
        (make_error(400, "Access denied, please make sure your account ...", "Arrearage"), "has no balance"),
        (make_error(429, "You exceeded your current quota", "insufficient_quota"), "has no balance"),
        (make_error(404, 'model "mock" not found'), "has no such model"),
        (make_error(429, "Daily limit reached", headers=[("Retry-After", "86400")]), "still rate-limited"),
    ],
)
def test_fatal_error_stops_and_keeps_answers(
    reply, message, endpoint, texts, annotate_arguments, run_cli, read_output, monkeypatch, tmp_path
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("WENLEI_LLM_CONCURRENCY", "1")
    respond = fail_when(endpoint, lambda text, body: len(endpoint.bodies) > 10, reply)
    result = run_cli(*annotate_arguments)
    assert (result.returncode, len(endpoint.bodies)) == (2, 11)
    assert message in result.stderr and "10 answers so far are cached" in result.stderr
    assert sum(bool(row["llm_label"]) for row in read_output()) == 10
    assert set(endpoint.authorizations) == {f"Bearer {KEY}"} and KEY not in result.stderr
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    endpoint.respond = respond
    assert run_cli(*annotate_arguments).returncode == 0
    assert len(endpoint.bodies) == len(texts) + 1 and all(row["llm_label"] for row in read_output())


def test_bad_key_sends_one_request_and_writes_nothing(endpoint, annotate_arguments, run_cli, tmp_path):
    endpoint.respond = lambda text, body: make_error(401, "Authentication Fails")
    assert run_cli(*annotate_arguments).returncode == 2
    assert len(endpoint.bodies) == 1 and not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    "reply",
    [
        make_error(429, "Rate limit reached", headers=[("Retry-After", "0")]),
        make_error(429, "Request rate increased too quickly.", "limit_burst_rate"),
        make_error(429, "You exceeded your current quota. See error-code#token-limit", "insufficient_quota"),
        HttpReply(503, {"error": "server busy, please try again.  maximum pending requests exceeded"}),
        make_error(503, "Loading model", "unavailable_error"),
        HttpReply(502, "<html>Bad Gateway</html>"),
    ],
)
def test_transient_error_is_retried(reply, endpoint, texts, true_labels, demo_corpus):
    fail_when(endpoint, lambda text, body: len(endpoint.bodies) in (1, 2, 12), reply)
    annotations = wenlei.annotate(texts, demo_corpus.classes, **endpoint.keywords)
    assert annotations.labels == [true_labels[text] for text in texts]
    assert len(endpoint.bodies) == len(texts) + 3


def test_throttle_halves_concurrency_once_for_simultaneous_errors(monkeypatch):
    monkeypatch.setattr(throttle.time, "monotonic", lambda: now)
    now, limiter = 100.0, throttle.Throttle(8)
    assert limiter.can_start_request(0) and not limiter.can_start_request(1)
    for _request in range(20):
        limiter.record_success()
    assert limiter.can_start_request(7) and not limiter.can_start_request(8)
    for _request in range(8):
        limiter.record_overload(99.0, 2.0)
    now = 101.9
    assert not limiter.can_start_request(0)
    now = 102.0
    assert limiter.can_start_request(3) and not limiter.can_start_request(4)


@pytest.mark.parametrize(
    ("is_rejected", "message", "expected"),
    [
        (
            lambda body: "json_schema" in body.get("response_format", ()),
            "This response_format type is unavailable now",
            (True, "json_object"),
        ),
        (lambda body: "response_format" in body, "Invalid request", (True, None)),
        (lambda body: "temperature" in body, "Unsupported value: 'temperature'", (False, "json_schema")),
    ],
)
def test_rejected_parameter_is_dropped_once(is_rejected, message, expected, endpoint, texts, demo_corpus):
    fail_when(endpoint, lambda text, body: is_rejected(body), make_error(400, message))
    assert all(wenlei.annotate(texts, demo_corpus.classes, **endpoint.keywords).labels)
    last = endpoint.bodies[-1]
    assert ("temperature" in last, last.get("response_format", {}).get("type")) == expected
    assert len(endpoint.bodies) == len(texts) + (1 if expected[1] else 2)
    assert "json" in last["messages"][0]["content"]


def test_reasoning_is_disabled_unless_the_environment_enables_it(endpoint, monkeypatch):
    wenlei.annotate(["甲"], CLASSES, llm="deepseek-flash", llm_url=endpoint.url)
    monkeypatch.setenv("WENLEI_LLM_PARAMETERS", '{"thinking": {"type": "enabled"}}')
    wenlei.annotate(["甲"], CLASSES, llm="deepseek-flash", llm_url=endpoint.url)
    assert [body["thinking"]["type"] for body in endpoint.bodies] == ["disabled", "enabled"]


@pytest.mark.parametrize(
    ("reply", "reason", "attempt_count"),
    [
        (HANG, "the request timed out", 2),
        (KEEP_ALIVE, "the request timed out", 2),
        (make_error(500, "Internal error"), "the request failed", 3),
        (
            make_error(400, "the request exceeds the available context size"),
            "too long for the LLM's context",
            1,
        ),
    ],
)
def test_failed_request_skips_one_row_until_the_next_run(reply, reason, attempt_count, endpoint, monkeypatch):
    respond = fail_when(endpoint, lambda text, body: text == "乙", reply)
    wenlei.annotate(["甲"], CLASSES, **endpoint.keywords)
    if reason == "the request timed out":
        monkeypatch.setenv("WENLEI_LLM_TIMEOUT", "0.5")
    assert wenlei.annotate(["甲", "乙"], CLASSES, **endpoint.keywords).reasons == [None, reason]
    monkeypatch.delenv("WENLEI_LLM_TIMEOUT", raising=False)
    endpoint.respond = respond
    assert wenlei.annotate(["甲", "乙"], CLASSES, **endpoint.keywords).labels == ["体育", "体育"]
    assert Counter(endpoint.texts) == {"甲": 1, "乙": attempt_count + 1}


def test_persistent_failure_stops_the_run(endpoint, texts):
    endpoint.respond = lambda text, body: make_error(400, "Unknown model")
    with pytest.raises(wenlei.InputError, match=r"keep failing \(HTTP 400 Unknown model\)"):
        wenlei.annotate(texts, CLASSES, **endpoint.keywords)
    assert len(set(endpoint.texts)) == 5


def test_stopped_server_is_reported(allowed_urls):
    with serve_mock_endpoint(None) as server:
        allowed_urls.add(server.url)
    with pytest.raises(wenlei.InputError, match="Cannot connect"):
        wenlei.annotate(["甲", "乙"], CLASSES, **server.keywords)


def test_redirect_is_not_followed(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serve_mock_endpoint(lambda text, body: "体育") as target:
        endpoint.respond = lambda text, body: HttpReply(
            307, "", [("Location", f"{target.url}/chat/completions")]
        )
        with pytest.raises(wenlei.InputError, match="redirect"):
            wenlei.annotate(["甲"], CLASSES, **endpoint.keywords)
    assert not target.bodies


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_command_loses_and_repeats_no_answer(
    endpoint, texts, annotate_arguments, run_cli, read_output
):
    respond, all_hanging = endpoint.respond, threading.Event()

    def respond_then_hang(text, body):
        # The client fills its eight slots with hanging requests only after it has stored the 12 answers.
        if len(endpoint.bodies) == 12 + 8:
            all_hanging.set()
        return respond(text, body) if len(endpoint.bodies) <= 12 else HANG

    endpoint.respond = respond_then_hang
    assert endpoint.url.startswith("http://127.0.0.1:") and endpoint.url in annotate_arguments
    with subprocess.Popen([sys.executable, "-m", "wenlei", *annotate_arguments]) as process:
        try:
            assert all_hanging.wait(120)
        finally:
            process.send_signal(signal.SIGKILL)
    answered, endpoint.respond = endpoint.texts[:12], respond
    assert run_cli(*annotate_arguments).returncode == 0
    assert sorted(endpoint.texts[20:] + answered) == sorted(texts)
    assert all(row["llm_label"] for row in read_output())


@pytest.mark.parametrize(
    ("url", "variables", "message"),
    [
        (None, {}, "no default endpoint"),
        ("127.0.0.1/v1", {}, "must be an http or https URL"),
        ("http://user:secret@127.0.0.1/v1", {}, "without a password"),
        ("http://127.0.0.1/v1?key=secret", {}, "or a query"),
        ("http://127.0.0.1:port/v1", {}, "must be an http or https URL"),
        ("http://127.0.0.1/v1", {"OPENAI_API_KEY": "secret\n键"}, "not ASCII"),
        ("http://127.0.0.1/v1", {"WENLEI_LLM_TIMEOUT": "soon"}, "must be a number"),
        ("http://127.0.0.1/v1", {"WENLEI_LLM_PARAMETERS": json.dumps([1])}, "must be a JSON object"),
    ],
)
def test_invalid_configuration_is_reported_without_secrets(url, variables, message, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(wenlei.InputError, match=message) as caught:
        require_endpoint("mock", url)
    assert "secret" not in str(caught.value)


def test_damaged_cache_stops_before_any_request(endpoint, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/llm.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(wenlei.InputError, match="Cannot use the cache"):
        wenlei.annotate(["甲"], CLASSES, **endpoint.keywords)
    assert not endpoint.bodies
