"""Browser tests of the page. Each makes several checks, since opening a page is slow."""

import os
import re
import shutil
import socket
import subprocess

import pytest
import xlsxwriter
from playwright.sync_api import expect
from server.browsing import (
    CLIENT_PROFILES,
    ClientProfile,
    assert_no_horizontal_overflow,
    for_each_client,
    needs_browser,
)
from server.harness import (
    FINANCE_TEXT,
    KEY,
    SPORT_TEXT,
    XSS_PAYLOAD,
    start_server,
    train_multi_label_model,
    wait_until,
)

import wenlei

pytestmark = needs_browser
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


def classify_text(page, text):
    page.locator("#text").fill(text)
    page.keyboard.press("Control+Enter")


def drop_files(page, files):
    expect(page.locator("#drop")).to_be_visible()
    dropped = page.evaluate_handle(
        """files => {
            const data = new DataTransfer();
            for (const [name, text] of Object.entries(files)) data.items.add(new File([text], name));
            return data;
        }""",
        files,
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})


def download_output(page):
    with page.expect_download() as download:
        page.locator("#download").click()
    return download.value.path().read_text("utf-8")


def submit_api_key(page, key):
    page.locator("#key").fill(key)
    page.keyboard.press("Enter")


def test_page_classifies_by_keyboard(visit, server, model):
    page, text = visit(server.url), f"😀{XSS_PAYLOAD}{SPORT_TEXT}</script>"
    expect(page.get_by_label("Text", exact=True)).to_be_focused()
    page.keyboard.insert_text(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#prediction strong")).to_have_text("体育")
    assert page.locator(".passages:visible").text_content() == text
    highlighted = [
        segment for segment, strength in model.explain(text).iter_segments() if abs(strength) >= 0.05
    ]
    assert page.locator(".passages:visible mark").all_text_contents() == highlighted
    assert page.locator("#scores li > :first-child").all_text_contents() == list(
        model.predict(text)[0].scores
    )
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#prediction")).to_contain_text("置信度")


def test_attention_switch_changes_the_shading_and_survives_a_new_request(visit, server, model):
    page = visit(server.url)
    page.locator("#text").fill(FINANCE_TEXT)
    page.keyboard.press("Control+Enter")
    page.get_by_role("switch").check()
    page.locator("#text").fill(SPORT_TEXT)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".passages:visible")).to_have_text(SPORT_TEXT)
    segments = model.explain(SPORT_TEXT, highlight="attention").iter_segments()
    expected = [segment for segment, strength in segments if strength >= 0.05]
    assert page.locator(".passages:visible mark.attention").all_text_contents() == expected != []


@for_each_client
def test_page_reports_abstentions_stale_results_and_outages(visit, server, client):
    page = visit(server.url, client)
    page.get_by_role("button", name=client.translate("Classify")).click()
    expect(page.locator("#prediction")).to_contain_text(client.translate("empty text"))
    classify_text(page, FINANCE_TEXT + "W" * 300)
    expect(page.locator("#prediction strong")).to_have_text("财经")
    expect(page.locator("#prediction")).to_be_in_viewport()
    expect(page.locator("#stale")).to_be_hidden()
    assert_no_horizontal_overflow(page)

    page.locator("#text").fill("比赛")
    expect(page.locator("#stale")).to_contain_text(
        client.translate(
            "The text or the minimum confidence has changed since this answer. Classify it again."
        )
    )
    page.locator("#text-min-confidence").fill("100")
    classify_text(page, "比赛")
    expect(page.locator("#prediction")).to_contain_text(client.translate("confidence below the minimum"))
    page.locator("#text-min-confidence").fill("2")  # Per cent.
    page.locator("#text").evaluate(
        "(box, text) => { box.hidden = true; box.value = text.repeat(6000) }", SPORT_TEXT
    )
    page.locator("#text-min-confidence").press("Enter")
    expect(page.locator("#explanation .warning")).to_contain_text("100,000")
    expect(page.locator("#prediction strong")).to_have_text("体育")

    page.context.set_offline(True)
    page.locator("#text-min-confidence").press("Enter")
    expect(page.locator("#error")).to_have_text(client.translate("The server cannot be reached."))
    expect(page.locator("#error")).to_be_in_viewport()
    page.context.set_offline(False)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#error")).to_be_hidden()


def test_page_keeps_column_typed_before_drop(visit, server):
    page = visit(server.url)
    page.locator("#read-options summary").click()
    for name in ("正文", "标题"):
        page.locator(".fields [name=text_column]").fill(name)
        drop_files(page, {f"{name}.csv": f"标题,正文\n{SPORT_TEXT},{FINANCE_TEXT}\n"})
        expect(page.locator("#preview th.used")).to_have_text([name])
    drop_files(page, {"c.csv": f"标题,正文\n{SPORT_TEXT},{FINANCE_TEXT}\n"})
    expect(page.locator("#preview th.used")).to_have_text(["标题", "正文"])


def test_page_accumulates_a_column_for_each_sheet(visit, server, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        for name, header in {"一月": ["甲稿", "乙稿"], "二月": ["丙稿", "丁稿"]}.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(
                [header, *([f"{SPORT_TEXT}{n}", f"{FINANCE_TEXT}{n}"] for n in range(12))]
            ):
                sheet.write_row(number, 0, row)
    page = visit(server.url)
    page.locator("#file").set_input_files(tmp_path / "a.xlsx")
    for names in (["一月", "二月"], ["甲稿"], ["丁稿"]):
        for name in names:
            page.locator("#candidates").get_by_label(name).check()
        page.locator("#resubmit").click()
    expect(page.locator("#file-status")).to_contain_text(re.compile("24.*甲稿.*丁稿", re.DOTALL))


@for_each_client
def test_page_resets_column_selection_for_each_file(visit, server, client):
    page, status = (opened := visit(server.url, client)), opened.locator("#file-status")
    rows = "".join(f"{row},{SPORT_TEXT}{row},{FINANCE_TEXT}{row}\n" for row in range(8))
    drop_files(page, {"<b>稿件.csv": f"id,<i>甲,乙\n{rows}"})
    expect(status.locator(".error")).to_contain_text(f"“{client.translate('Text column')}”")
    expect(status.locator(".error")).to_be_in_viewport()
    for name in ("<i>甲", "乙"):
        page.locator("#candidates").get_by_label(name).check()
    page.locator("#resubmit").click()
    expect(page.locator("#preview th.used")).to_have_text(["<i>甲", "乙"])
    expect(status.locator(".error")).to_have_count(0)
    assert_no_horizontal_overflow(page)
    page.locator("#preview").get_by_label("<i>甲").uncheck()
    expect(page.locator("#stale-file")).to_be_visible()
    page.locator("#read-options summary").click()
    page.get_by_label(client.translate("Text column")).fill("3")

    page.locator("#text").focus()
    drop_files(
        page, {"b.csv": f"id,text,note\n1,{SPORT_TEXT},{FINANCE_TEXT}\n2,,\n3,a,b,c\n", "c.csv": "text\n"}
    )
    expect(page.locator("#preview th.used")).to_have_text(["text"])
    expect(page.locator("#preview tbody tr").first).to_have_text(f"体育 {SPORT_TEXT}1{FINANCE_TEXT}")
    for expected in ("<b>稿件.csv", "c.csv", "utf-8", client.translate("too many columns")):
        expect(status).to_contain_text(expected)
    expect(page.locator("#text")).to_be_focused()
    assert f"1,{SPORT_TEXT},{FINANCE_TEXT},体育," in download_output(page)


@for_each_client
def test_page_reports_upload_errors(visit, server, client, tmp_path):
    page, error = (opened := visit(server.url, client)), opened.locator("#file-status .error")
    expect(page.locator("#drop")).to_be_visible()
    (path := tmp_path / "a.csv").touch()
    page.locator("#file").set_input_files(path)
    expect(error).to_have_text(
        client.translate("{name} is empty. Choose it again once it has rows.", name="a.csv")
    )
    path.write_text(f"text\n{SPORT_TEXT}\n", "utf-8")
    page.route("**/page/file", lambda route: route.fulfill(status=502, body="Bad Gateway"), times=1)
    page.locator("#file").set_input_files(path)
    expect(error).to_contain_text("502")
    os.utime(path, (1, 1))
    page.locator("#resubmit").click()
    expect(error).to_have_text(
        client.translate("{name} has changed or moved since it was chosen. Choose it again.", name="a.csv")
    )
    (directory := tmp_path / "稿件").mkdir()
    devtools = page.context.new_cdp_session(page)  # Playwright itself cannot drag from the disk.
    for step in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(directory)], "dragOperationsMask": 1}
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 5, "y": 5, "data": data})
    expect(error).to_have_text(
        client.translate(
            "{name} is a folder. Drop a file from inside it, or use `wenlei predict`.", name="稿件"
        )
    )
    expect(error).to_be_in_viewport()


@for_each_client
def test_page_requires_api_key_and_escapes_labels(visit, restricted_server, client):
    page, text = visit(restricted_server.url, client), f"{SPORT_TEXT}\n{FINANCE_TEXT}"
    submit_api_key(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text(client.translate("That key is not right."))
    submit_api_key(page, KEY)
    expect(page.locator("#classes")).to_contain_text(XSS_PAYLOAD)
    expect(page.get_by_role("alert")).to_be_hidden()
    classify_text(page, text)
    expect(page.locator("#prediction strong")).to_have_count(2)
    explanations = train_multi_label_model().explain(text).split_by_label()
    assert {explanation.label for explanation in explanations} == {XSS_PAYLOAD, "财经"}
    for explanation, details in zip(explanations, page.locator(".explanation").all(), strict=True):
        assert details.locator("summary b").text_content() == explanation.label
        assert details.locator(".keyword:visible").all_text_contents() == explanation.keywords
    assert_no_horizontal_overflow(page)


def test_page_reports_model_reload(visit, demo_corpus, tmp_path):
    wenlei.train(demo_corpus, model="ngrams", progress=False).save(tmp_path / "model")
    with start_server(tmp_path / "model", tmp_path) as server:
        pages = {client: visit(server.url, client) for client in CLIENT_PROFILES}
        for page in pages.values():
            classify_text(page, SPORT_TEXT)
            expect(page.locator("#prediction strong")).to_have_text("体育")
        replacement = wenlei.train(demo_corpus, model="tfidf-nb", progress=False)
        replacement.save(tmp_path / "model")
        wait_until(lambda: server.http.get("/info").json()["id"] == replacement.id)
        for client, page in pages.items():
            page.evaluate("dispatchEvent(new Event('focus'))")
            expect(page.locator("#model-reloaded")).to_contain_text(replacement.id[:8])
            expect(page.locator("#stale")).to_have_text(
                client.translate("This answer is from the earlier model. Classify the text again.")
            )
            classify_text(page, SPORT_TEXT)
            expect(page.locator("#stale")).to_be_hidden()


@pytest.fixture
def proxy_url(restricted_server, tmp_path):
    """The address of an nginx that mounts the server at /news, and strips that path."""
    if not NGINX:
        pytest.skip("this test needs nginx")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    temp_paths = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {temp_paths} server {{
            listen 127.0.0.1:{port};
            location /news/ {{ proxy_pass {restricted_server.url.removesuffix("/news")}/; }}
        }} }}"""
    )
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            wait_until(lambda: process.poll() is not None or (tmp_path / "nginx.pid").exists())
            yield f"http://127.0.0.1:{port}/news/"
        finally:
            process.kill()


def test_page_works_behind_nginx(visit, proxy_url):
    page = visit(proxy_url, ClientProfile("zh", 390))
    submit_api_key(page, KEY)
    classify_text(page, FINANCE_TEXT)
    expect(page.locator("#prediction")).to_contain_text("财经")
    drop_files(page, {"大.txt": "字" * 500_000})  # Within the server's limit, but not nginx's.
    expect(page.locator("#file-status .error")).to_contain_text("代理")
    drop_files(page, {"新闻.csv": f"标题,正文\n利率,{FINANCE_TEXT}\n"})
    expect(page.locator("#download")).to_have_text("下载 新闻-labelled.csv")
    assert f"利率,{FINANCE_TEXT},财经," in download_output(page)


def test_page_scrolls_to_upload_result_and_validates_percentage(visit, server):
    page = visit(server.url)
    page.set_viewport_size({"width": 1366, "height": 650})
    expect(page.locator("#text")).to_be_focused()
    drop_files(page, {"news.csv": "id,text\n" + f"1,{SPORT_TEXT}\n2,{FINANCE_TEXT}\n" * 10})
    expect(page.locator("#download")).to_be_in_viewport(ratio=1)
    expect(page.locator("#file-status p").first).to_be_in_viewport(ratio=1)

    message = "The minimum confidence is a percentage. Enter a number from 0 to 100."
    page.locator("#read-options summary").click()
    page.locator("#file-min-confidence").fill("150")
    drop_files(page, {"news.csv": f"text\n{SPORT_TEXT}\n"})
    expect(page.locator("#file-status .error")).to_have_text(message)
    page.locator("#text-min-confidence").fill("150")
    classify_text(page, SPORT_TEXT)
    expect(page.locator("#error")).to_have_text(message)
    expect(page.locator("#error")).to_be_in_viewport()
