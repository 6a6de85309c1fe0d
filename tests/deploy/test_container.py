"""The container scripts. Building the image takes minutes, so it is not tested here."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_build_context_includes_all_build_inputs():
    rules = (ROOT / "container/Dockerfile.dockerignore").read_text().splitlines()
    included = [ROOT / rule[1:] for rule in rules if rule.startswith("!")]
    script = (ROOT / "container/build.sh").read_text()
    required = [ROOT / name for name in re.findall(r'"\$source/([^"]+)"', script)]
    assert required and all(path.exists() for path in included + required)
    assert all(any(map(path.is_relative_to, included)) for path in required)


@pytest.mark.skipif(sys.platform == "win32", reason="the image is Linux")
def test_start_script_copies_kernel_cache_to_writable_directory(tmp_path):
    prefix = tmp_path / "install"
    (prefix / "kernels").mkdir(parents=True)
    (prefix / "kernels/code").write_text("compiled")
    (prefix / "bin").mkdir()
    (prefix / "bin/wenlei").symlink_to(sys.executable)
    shutil.copy(ROOT / "container/start.sh", prefix)
    command = ["sh", prefix / "start.sh", "-c", "import os; print(os.environ['NUMBA_CACHE_DIR'])"]
    cache = subprocess.check_output(command, env=os.environ | {"TMPDIR": str(tmp_path)}, text=True).strip()
    assert Path(cache).parent == tmp_path and Path(cache, "code").read_text() == "compiled"
