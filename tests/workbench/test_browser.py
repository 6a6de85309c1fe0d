import json
import re

import pytest
from playwright.sync_api import expect
from server.browsing import CLIENT_PROFILES, assert_no_horizontal_overflow, needs_browser
from server.conftest import browser, visit  # noqa: F401 (fixtures)
from server.harness import XSS_PAYLOAD, wait_until
from training.conftest import spacy_folder, word_table  # noqa: F401 (fixtures)
from training.hub import serve_hub
from workbench.harness import (
    CLASSES,
    TEXTS,
    TRUTH,
    build_workbook,
    get_label_names,
    import_rows,
    run_in_thread,
)

pytestmark = needs_browser


@pytest.fixture
def open_page(client, visit):  # noqa: F811
    def open_page(screen="", profile=CLIENT_PROFILES[0]):
        page = visit(client.url, profile)
        expect(page.locator("main")).to_be_visible()
        if screen:
            open_screen(page, screen)
        return page

    return open_page


def open_screen(page, screen):
    page.click(f'nav a[href="#{screen}"]')
    expect(page.locator(f"main#{screen}")).to_be_visible()


def press_and_wait(page, key, label_count):
    """Press `key`, and wait for the next document."""
    page.evaluate("document.querySelector('main').dataset.old = true")
    page.keyboard.press(key)
    expect(page.locator("main:not([data-old]) #labelled")).to_have_text(re.compile(f"^{label_count} of"))


def drop_file(page, name, content):
    page.evaluate(
        """([name, bytes]) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
          document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
        }""",
        [name, list(content)],
    )


def click_twice_slowly(page, selector, wait_for_redraw):
    """A double click whose second click lands on the redrawn screen."""
    page.hover(selector)
    for click_count in (1, 2):
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        wait_for_redraw()


def test_main_path_from_token_to_export(browser, tmp_path):  # noqa: F811
    rows = "".join(f"{XSS_PAYLOAD}{text},第{index}号备注\n" for index, text in enumerate(TEXTS[::20]))
    with (
        run_in_thread(tmp_path / "project", api_key="launch-token") as client,
        browser.new_context(locale="en") as context,
    ):
        page = context.new_page()
        page.goto(f"{client.url}/?token=launch-token")
        expect(page.locator("main#data")).to_be_visible()
        assert "token" not in page.evaluate("location.href")
        drop_file(page, "<img src=x>.csv", f"稿,标题\n{rows}".encode())
        for cell_count in (5, 10):  # Either column could be the text, so neither is guessed.
            page.locator('[name="text_columns"]:not([checked])').first.click()
            expect(page.locator("#preview td.used")).to_have_count(cell_count)
        page.click("#add-file")
        page.click('a.button[href="#classes"]')
        page.fill("#new-names", f"体育\n{XSS_PAYLOAD}\n财经")
        page.click("#continue")  # It adds the typed names first.
        expect(page.locator("#text")).to_contain_text(XSS_PAYLOAD)
        first_text = page.inner_text("#text")

        press_and_wait(page, "1", 1)
        press_and_wait(page, "z", 0)
        assert page.inner_text("#text") == first_text
        press_and_wait(page, "2", 1)
        press_and_wait(page, "s", 1)
        press_and_wait(page, "3", 2)
        for screen in ("list", "progress", "classes", "data", "history", "export"):
            open_screen(page, screen)
            assert page.locator("main img, main script").count() == 0
        with page.expect_download() as download:
            page.click('[data-download$="labels"]')
        lines = [json.loads(line) for line in download.value.path().read_text("utf-8").splitlines()]
        assert {line["label"] for line in lines} == {XSS_PAYLOAD, "财经"}
        assert [first_text, XSS_PAYLOAD] in [["{标题}\n{稿}".format(**line), line["label"]] for line in lines]
        assert page.evaluate("window.hacked") is None


def test_keys_do_nothing_while_input_method_composes(client, open_page):
    client.fill()
    page = open_page()
    session = page.context.new_cdp_session(page)

    def compose(text, key, code):
        session.send(
            "Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)}
        )
        session.send(
            "Input.dispatchKeyEvent",
            {"type": "rawKeyDown", "key": key, "code": code, "windowsVirtualKeyCode": 229},
        )

    page.keyboard.press("/")
    compose("体", "Enter", "Enter")
    compose("cai", "1", "Digit1")
    session.send("Input.insertText", {"text": "财"})
    press_and_wait(page, "Enter", 1)
    assert list(get_label_names(client.project).values()) == ["财经"]

    open_screen(page, "classes")
    page.focus("#keywords-0")
    compose("yiyuan", "Enter", "Enter")
    session.send("Input.insertText", {"text": "医院"})
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_have_text("Saved")
    assert client.project.count_history("classes") == 2
    assert client.project.state.taxonomy.classes[0].keywords == "医院"


def test_page_reports_unsaved_label(client, open_page):
    client.fill(label_interval=2)
    label_count = client.wait_until_idle()["labelled"]
    page = open_page()
    text = page.inner_text("#text")
    page.route("**/api/labels", lambda route: route.abort(), times=1)
    page.keyboard.press("1")
    expect(page.locator("#error")).to_contain_text("may not be saved")
    assert page.inner_text("#text") == text

    client.label(TEXTS.index(text), "财经")
    press_and_wait(page, "1", label_count + 1)
    expect(page.locator("#error")).to_contain_text("another tab")
    expect(page.locator("#proposal strong")).to_have_text("财经")
    press_and_wait(page, "s", label_count + 1)
    expect(page.locator("#error")).to_be_hidden()


def test_double_click_acts_once(client, open_page):
    client.fill()
    page = open_page()
    click_twice_slowly(
        page, ".choice >> nth=1", lambda: expect(page.locator("#labelled")).to_contain_text("1 of")
    )
    open_screen(page, "classes")
    click_twice_slowly(page, ".remove >> nth=0", lambda: expect(page.locator("#class-0")).to_have_count(0))
    open_screen(page, "history")
    assert (len(client.project.state.answers), list(client.ids)) == (1, CLASSES[1:])


def test_bulk_action_spares_manual_labels_and_z_undoes_it(client, open_page):
    client.fill()
    page = open_page()
    press_and_wait(page, "1", 1)
    manual = get_label_names(client.project)
    open_screen(page, "list")
    page.click("#select-all")
    expect(page.locator("#selected")).to_have_text(f"Selected: {len(TEXTS)}")
    page.uncheck(f'[data-document="{int(TEXTS[0] in manual)}"] input')
    expect(page.locator("#selected")).to_have_text(f"Selected: {len(TEXTS) - 1}")
    page.select_option("#bulk-class", label="财经")
    page.click("#bulk-label")
    expect(page.locator("#notice")).to_contain_text(
        f"saved: {len(TEXTS) - 2}. Left unchanged, since they were labelled by hand or in a file: 1."
    )
    page.click('#notice [name="overwrite"]')
    expect(page.locator("#notice")).to_contain_text("Labels saved: 1.")
    assert set(get_label_names(client.project).values()) == {"财经"}
    open_screen(page, "label")
    press_and_wait(page, "z", len(TEXTS) - 1)
    press_and_wait(page, "z", 1)
    assert get_label_names(client.project) == manual


def test_class_fields_survive_new_parent_and_show_unsaved_edits(client, open_page):
    client.fill(label_interval=1)
    page = open_page("classes")
    page.fill("#parent-0", "文体")
    page.keyboard.press("Tab")
    page.keyboard.insert_text("球")
    expect(page.locator(f"#name-{len(CLASSES)}")).to_have_value("文体")
    page.keyboard.insert_text("队")
    page.keyboard.press("Enter")
    wait_until(lambda: page.wait_for_timeout(20) or client.project.count_history("classes") == 3)
    assert client.project.state.taxonomy.classes[0].keywords == "球队"

    page.fill("#name-1", CLASSES[2])
    page.keyboard.press("Enter")
    expect(page.locator("#class-1 .unsaved")).to_contain_text("Not saved")
    page.press("#name-1", "Escape")
    expect(page.locator("#name-1")).to_have_value(CLASSES[1])
    page.route("**/api/classes/0", lambda route: route.abort(), times=1)
    page.fill("#name-0", "运动")
    page.keyboard.press("Enter")
    expect(page.locator("#name-0")).to_have_attribute("aria-invalid", "true")
    page.press("#name-0", "Enter")
    expect(page.locator("#name-0")).to_have_attribute("aria-invalid", "false")

    counts = client.project.state.class_counts
    page.click("#class-0 .merge")
    page.select_option("#merge-into", label=CLASSES[2])
    page.click("#merge-dialog button >> nth=0")
    expect(page.locator("#class-2 .count")).to_have_text(str(counts[0] + counts[2]))
    page.click("#class-history button >> nth=0")
    expect(page.locator("#name-0")).to_have_value("运动")


def test_data_screen_queues_files_and_takes_sheets_and_folders(client, open_page, tmp_path):
    sheets = {
        name: [["标题"], *([text] for text in TEXTS[index:60:3])]
        for index, name in enumerate(["一", "二", "三"])
    }
    (tmp_path / "稿件").mkdir()
    for number in (1, 2):
        (tmp_path / f"稿件/{number}.txt").write_text(f"第{number}篇的第一段。\n第二段。", "utf-8")
    page = open_page()
    drop_file(page, "sheets.xlsx", build_workbook(**sheets))
    page.click('[name="sheets"][value="一"]')
    page.click('#sheets [value="三"]')
    expect(page.locator("#label-counts")).to_contain_text("Rows: 40.")
    page.set_input_files("#directory", tmp_path / "稿件")
    expect(page.locator("#queue")).to_have_text("Next, after this one: 稿件 (2)")
    page.click("#add-file")
    expect(page.locator("#label-counts")).to_contain_text("Rows: 2.")
    page.click("#add-file")
    expect(page.locator("#files h2")).to_have_text("0 of 42 labelled")

    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#files button >> nth=0")
    page.click("#removed-files .delete")
    expect(page.locator("#removed-files")).to_have_count(0)
    assert [text for text in client.project.state.pool.texts if text] == [
        f"第{n}篇的第一段。\n第二段。" for n in (1, 2)
    ]


def test_review_moves_through_suspects_and_export_keeps_its_choice(client, open_page, monkeypatch):
    import_rows(client.project, TRUTH)
    client.wait_until_idle()
    snapshot = client.workbench.learner.snapshot
    scores = sorted(item.error_score for item in snapshot.disagreements.values())
    monkeypatch.setattr("wenlei.workbench.learning.suspects.MIN_ERROR_SCORE", scores[-3])
    monkeypatch.setattr(client.workbench.learner, "train", lambda state: snapshot)
    suspects = [TEXTS[int(document)] for document in client.get("documents", show="suspect")["documents"]]
    page = open_page("progress")
    page.click("#suspects")
    for count, text, key in zip((3, 2, 1), suspects, ("Enter", "s", "Enter"), strict=True):
        expect(page.locator(".why")).to_contain_text(f"{count} suspect label")
        assert page.inner_text("#text") == text
        page.keyboard.press(key)
    expect(page.locator(".empty h2")).to_have_text("The review is finished")
    assert list(client.get("documents", show="suspect")["documents"]) == [str(TEXTS.index(suspects[1]))]

    open_screen(page, "export")
    page.select_option("#target-accuracy", "1")
    expect(page.locator("#target-accuracy [selected]")).to_have_text("Only people's labels")
    page.click("#train")
    expect(page.locator("#model .good")).to_be_visible()
    expect(page.locator("#target-accuracy")).to_have_value("1")
    expect(page.locator("#download-model")).to_contain_text("project-quick.wenlei")
    page.click('[name="model"][value="full"]')
    expect(page.locator("#download-model")).to_contain_text("project-full.wenlei")


def test_arrow_keys_scroll_long_article(client, open_page):
    client.fill(truth={"。".join(TEXTS): "体育", "！".join(TEXTS): "财经"})
    page = open_page()
    page.keyboard.press("ArrowDown")
    assert page.evaluate("document.getElementById('text').scrollTop") > 0


def test_vectors_are_downloaded_from_hub(client, open_page, spacy_folder, tmp_path, monkeypatch):  # noqa: F811
    client.fill()
    with serve_hub("spacy/zh_core_web_md", spacy_folder) as endpoint:
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10)
        page = open_page("classes")
        page.click("#vectors button")
        expect(page.locator("#vectors .good")).to_be_visible()
    assert client.project.state.settings["vectors"].startswith(str(tmp_path))
    assert client.wait_until_idle()["learned"] == 0
    open_screen(page, "label")
    expect(page.locator("#proposal")).to_contain_text("Suggestion")


@pytest.mark.parametrize("keys", ["12", "/"])
def test_first_model_preserves_partial_selection(client, open_page, keys):
    client.fill()
    client.edit("/mode", several=True).raise_for_status()
    client.wait_until_idle()
    page, routes = open_page(), []
    page.route("**/api/next*", lambda route: routes.append(route), times=1)
    page.evaluate("document.getElementById('task').dataset.awaitsModel = ''")
    wait_until(lambda: page.wait_for_timeout(20) or routes)  # Routes are only handled inside a call.
    for key in keys:
        page.keyboard.press(key)
    with page.expect_response("**/api/next*") as response:
        routes[0].continue_()
    response.value.finished()
    if keys == "/":
        page.keyboard.insert_text("体育")
        page.keyboard.press("Enter")
    press_and_wait(page, "Enter", 1)
    assert list(client.project.state.answers.values()) == [(0,) if keys == "/" else (0, 1)]


def test_screens_fit_phone_and_report_unreadable_file(client, open_page):
    client.fill(label_interval=2)
    client.wait_until_idle()
    page = open_page(profile=CLIENT_PROFILES[-1])
    for screen in ("classes", "label", "list", "progress", "history", "export", "data"):
        open_screen(page, screen)
        assert_no_horizontal_overflow(page)
    expect(page.locator("h1")).to_have_text(CLIENT_PROFILES[-1].translate("Workbench"))
    page.set_input_files("#file", {"name": "坏.xlsx", "mimeType": "", "buffer": b"PK\x03\x04broken"})
    expect(page.locator("#preview .error")).to_contain_text("坏.xlsx")
    assert client.get("state")["documents"] == len(TRUTH)
