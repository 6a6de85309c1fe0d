from server.conftest import browser, visit  # noqa: F401 (fixtures)
