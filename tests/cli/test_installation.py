"""The installed package, with dependencies from the test environment."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]


def run_pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", *arguments, "-q", "--no-deps", "--no-build-isolation"], check=True
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_trains_and_serves(source, tmp_path):
    if source == "wheel":
        run_pip("wheel", ROOT, "-w", tmp_path)
    elif not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    site, temporary_directory = tmp_path / "site", tmp_path / "scratch"
    run_pip("install", package, "--target", site, "--no-compile")
    temporary_directory.mkdir()
    environment = os.environ | {"PYTHONPATH": str(site), "TMPDIR": str(temporary_directory)}
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    if source == "git":  # simulate a read-only install: no cache directory can be created
        for directory in [path for path in (site / "wenlei").glob("**") if path.is_dir()]:
            (directory / "__pycache__").touch()
        environment |= {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}

    def run_python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment).decode()

    assert run_python("-c", "import wenlei; print(wenlei.__file__)").startswith(str(site))
    assert (site / "wenlei/py.typed").exists()
    program = (
        "from wenlei.utils.i18n import *; print(ascii(load_catalogue('zh').gettext('Error: {message}')))"
    )
    assert run_python("-c", program).strip() == ascii("错误：{message}")
    if source == "wheel":
        assert "财经" in run_python(site / "bin/wenlei", "demo")
    assert "hybrid" in run_python(
        site / "bin/wenlei", "train", site / "wenlei/demo/news.tsv", "-o", "m.wenlei", "--epochs", "1"
    )
    # ONNX Runtime's telemetry would leave a file here.
    assert [path for path in temporary_directory.rglob("*") if path.is_file()] == []

    command = [sys.executable, site / "bin/wenlei", "workbench", "project", "--port", "0", "--no-api-key"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            address = re.search(r"http://\S+/", process.stderr.readline())[0]
            with httpx.Client(base_url=address, headers={"Accept-Language": "zh"}, trust_env=False) as http:
                assert "工作台" in http.get("screens/data").text
                assert http.get("static/main.js").is_success
        finally:
            process.kill()
