import pytest
from server.harness import wait_until
from workbench.firefox import FIREFOX, run_firefox
from workbench.harness import TEXTS, build_workbook, get_label_names, read_columns, run_in_thread


@pytest.mark.skipif(not FIREFOX, reason="Firefox is not on PATH")
def test_main_path_runs_in_firefox(tmp_path):
    (tmp_path / "news.xlsx").write_bytes(build_workbook(新闻=[["标题"], *([text] for text in TEXTS)]))
    with (
        run_in_thread(tmp_path / "project", api_key="token") as client,
        run_firefox(tmp_path / "firefox") as firefox,
    ):
        firefox.send("Navigate", url=f"{client.url}/?token=token")
        firefox.type("#file", str(tmp_path / "news.xlsx"))
        firefox.click("#add-file")
        firefox.click('a.button[href="#classes"]')
        firefox.type("#new-names", "体育\n财经")
        firefox.click("#continue")
        for key in "1z2s1":
            firefox.find("main:not([data-old]) #text")
            firefox.evaluate("document.querySelector('main').dataset.old = true")
            actions = [{"type": action, "value": key} for action in ("keyDown", "keyUp")]
            firefox.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])
        firefox.find("main:not([data-old]) #text")
        labels = get_label_names(client.project)
        assert list(labels.values()) == ["财经", "体育"]
        assert client.workbench.learner.wait_until_idle(120)
        for screen in ("list", "progress", "history", "export"):
            firefox.click(f'nav a[href="#{screen}"]')
            firefox.find(f"main#{screen}")
        firefox.click('[data-download*="/files/"]')
        path = tmp_path / "firefox/news-labelled.xlsx"
        wait_until(lambda: path.exists() and path.stat().st_size)
        columns = read_columns(path.read_bytes())
        rows = zip(columns["标题"], columns["answer"], columns["answered_by"], strict=True)
        assert {text: answer for text, answer, author in rows if author == "person"} == labels
