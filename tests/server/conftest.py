import pytest
from playwright.sync_api import sync_playwright
from server.browsing import BROWSER, CLIENT_PROFILES
from server.harness import KEY, start_server, train_multi_label_model


@pytest.fixture(scope="session")
def server(model_path, tmp_path_factory):
    with start_server(model_path, tmp_path_factory.mktemp("server")) as instance:
        yield instance


@pytest.fixture(scope="session")
def restricted_server(tmp_path_factory):
    """A multi-label model with an API key, a root path and low limits."""
    directory = tmp_path_factory.mktemp("restricted")
    train_multi_label_model().save(directory / "model")
    flags = ["--root-path", "/news/", "--allow-host", "News.example"]
    flags += ["--max-body", "1", "--max-upload", "2", "--max-texts", "5"]
    with start_server(directory / "model", directory, *flags, key=KEY) as instance:
        yield instance


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Open pages; at teardown, assert no script errors, injected markup or cross-origin requests."""
    violations = []

    def visit(url, client=CLIENT_PROFILES[0]):
        page = browser.new_page(locale=client.language, viewport={"width": client.width, "height": 700})
        page.on("pageerror", lambda error: violations.append(error))
        page.on(
            "console", lambda message: "Content Security" in message.text and violations.append(message.text)
        )
        page.on("request", lambda request: url in request.url or violations.append(request.url))
        page.goto(url)
        return page

    yield visit
    for context in browser.contexts:
        violations += context.pages[0].evaluate(
            "[window.hacked, ...document.querySelectorAll('img, div script')]"
        )
        context.close()
    assert not any(violations)
