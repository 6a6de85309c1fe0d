import errno
import os
from pathlib import Path

import pytest

from wenlei.files.atomic import check_writable, open_atomic
from wenlei.utils.errors import InputError

requires_permissions = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() == 0, reason="needs file permissions"
)


def test_open_atomic_replaces_file_on_success(save, tmp_path):
    path = save("model", "old")
    with open_atomic(path) as file:
        file.write(b"new")
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [path]


def test_open_atomic_uses_default_permissions(save, tmp_path):
    with open_atomic(tmp_path / "new"):
        pass
    assert (tmp_path / "new").stat().st_mode == save("default", "").stat().st_mode


@pytest.mark.parametrize(
    ("exception", "expected_type"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left on device"), InputError),
    ],
)
def test_open_atomic_preserves_old_file_on_error(save, tmp_path, exception, expected_type):
    path = save("model", "old")
    with pytest.raises(expected_type), open_atomic(path) as file:
        file.write(b"new")
        raise exception
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_open_atomic_keeps_result_when_rename_fails(tmp_path, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with pytest.raises(InputError, match="kept as") as error, open_atomic(tmp_path / "out.csv") as file:
        file.write(b"new")
    [temporary] = tmp_path.iterdir()
    assert (temporary.read_bytes(), temporary.suffix) == (b"new", ".csv")
    assert str(temporary) in str(error.value)


def test_check_writable_rejects_invalid_paths(tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "model", tmp_path / ("long" * 100)):
        with pytest.raises(InputError, match="Cannot write"):
            check_writable(path)


@requires_permissions
def test_check_writable_rejects_read_only_paths(save):
    path = save("directory/model", "old")
    path.chmod(0o444)
    path.parent.chmod(0o555)
    for target in (path, path.with_name("other")):
        with pytest.raises(InputError, match="Permission denied"):
            check_writable(target)
    path.parent.chmod(0o755)
