"""Browser test helpers."""

import shutil
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from wenlei.utils.i18n import Message, use_locale

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
needs_browser = pytest.mark.skipif(not BROWSER, reason="these tests need Chromium on PATH")
expect.set_options(timeout=60_000)


class ClientProfile(NamedTuple):
    language: str
    width: int

    def translate(self, template, **values):
        with use_locale(self.language):
            return str(Message(template, values))


CLIENT_PROFILES = [ClientProfile(language, width) for language in ("en", "zh") for width in (1280, 390)]
for_each_client = pytest.mark.parametrize(
    "client", CLIENT_PROFILES, ids=lambda client: f"{client.language}-{client.width}"
)


def assert_no_horizontal_overflow(page):
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
