import stat
import sys

import httpx
import pytest
from workbench.harness import run_in_process, run_in_thread

from wenlei.workbench.web.app import write_redirect_page


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "elsewhere.example"}, 400),
    ],
)
def test_middleware_rejects_cross_origin_requests(client, headers, status):
    response = client.http.post("/api/classes", json={"version": 0, "names": ["甲"]}, headers=headers)
    assert (response.status_code, client.ids) == (status, {})


def test_api_key_protects_all_but_static_routes(tmp_path):
    with run_in_thread(tmp_path, api_key="secret") as client:
        routes = ("/", "/static/main.js", "/api/next", "/screens/list", "/api/download/labels")
        assert [client.http.get(route).status_code for route in routes] == [200, 200, 401, 401, 401]
        assert client.http.get("/api/next", headers={"Authorization": "Bearer secret"}).status_code == 200


@pytest.mark.parametrize(("flags", "status"), [((), 401), (("--no-api-key",), 200)])
def test_launch_requires_token_unless_disabled(tmp_path, flags, status):
    with run_in_process(tmp_path, *flags) as (client, _process):
        assert httpx.get(f"{client.url}/screens/list", trust_env=False).status_code == status
        assert client.get("state")["documents"] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="it checks POSIX permissions")
def test_directory_with_token_page_is_closed_to_other_accounts(tmp_path):
    tmp_path.chmod(0o755)
    with run_in_thread(tmp_path):
        uri = write_redirect_page(tmp_path, "http://127.0.0.1:1/?token=secret")
        assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
        assert uri.startswith(tmp_path.as_uri()) and "secret" not in uri


def test_validation_messages_name_no_field(client):
    assert (
        client.edit(names=["长" * 201]).json()["detail"]
        == "That is too long. It may have 200 characters at most."
    )
    assert client.post("classes").json() == {
        "detail": "This request is not valid. Check the address, or reload the page.",
        "field": "body.version",
    }


def test_switch_to_one_label_reports_affected_documents(client):
    client.fill()
    client.edit("/mode", several=True)
    client.label(0)
    client.label(1, "体育", "财经")
    assert client.edit("/mode", several=False).status_code == 422
    assert 'href="#list?show=several" data-live>1 document has several' in client.get_screen("classes")
    assert list(client.get("documents", show="several")["documents"]) == ["1"]
    client.label(1, "体育")
    assert (
        client.edit("/mode", several=False)
        .json()["message"]
        .startswith("1 “none applies” answer is set aside")
    )
    client.edit("/mode", several=True)
    assert client.project.state.answers[0] == ()


def test_search_is_literal_and_folds_case_width_and_script(client):
    client.fill(truth={"ＮＢＡ 總決賽": "体育", "nba 选秀": "体育", "涨幅 5.0%": "财经", "涨幅 510%": "财经"})
    expected = {"Nba": ["0", "1"], "nba 選": ["1"], "总决赛": ["0"], "５.0%": ["2"], "(": []}
    assert {words: list(client.get("documents", words=words)["documents"]) for words in expected} == expected
    assert ">總決賽</mark>" in client.get_screen("list", words="总决赛")
