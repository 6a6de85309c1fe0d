import pytest
from workbench.harness import import_rows, run_in_thread

from wenlei.workbench.storage.project import open_project


@pytest.fixture
def client(tmp_path):
    with run_in_thread(tmp_path / "project") as instance:
        yield instance


@pytest.fixture
def project(tmp_path):
    """Change 1 imports four texts. The first three are labelled 甲, 乙 and 丙, which are classes 0, 1 and 2."""
    with open_project(tmp_path / "project") as instance:
        import_rows(instance, {"一": "甲", "二": "乙", "三": "丙", "四": None})
        yield instance
