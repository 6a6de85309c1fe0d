"""These tests fail if Numba changes the dispatcher internals that utils/kernels.py patches."""

import runpy

import numba
import pytest

SOURCE = "from wenlei.utils.kernels import kernel\n@kernel\ndef double(x): return 2 * x\n"


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "doubling.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda: runpy.run_module("doubling")["double"]


def test_kernel_writes_checksum_for_every_cache_file(load_kernel, tmp_path):
    assert load_kernel()(21) == 42
    suffixes = sorted("".join(file.suffixes[-2:]) for file in tmp_path.rglob("*.crc"))
    assert suffixes == [".nbc.crc", ".nbi.crc"]
    assert len([file for file in (tmp_path / "cache").rglob("*") if file.is_file()]) == 4


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_kernel_recompiles_after_cache_corruption(load_kernel, tmp_path, pattern):
    def call_kernel():
        double = load_kernel()
        return double(21), double.stats.cache_hits.total()

    assert [call_kernel(), call_kernel()] == [(42, 0), (42, 1)]
    [file] = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:20])
    assert [call_kernel(), call_kernel()] == [(42, 0), (42, 1)]
