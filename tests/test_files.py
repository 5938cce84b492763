import pytest

from crowdgauge.errors import UserError
from crowdgauge.files import replace_atomically, require_writable, write_atomic


def test_write_atomic_creates_parents_and_leaves_no_temporary_file(tmp_path):
    path = tmp_path / "models" / "lobby.onnx"
    write_atomic(path, b"old")
    write_atomic(path, b"new")
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


def test_interrupted_replacement_keeps_previous_content(tmp_path):
    (path := tmp_path / "lobby.onnx").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(b"partial")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_write_atomic_reports_directory_as_user_error(tmp_path):
    (path := tmp_path / "models").mkdir()
    with pytest.raises(UserError, match=r"cannot write .*models"):
        write_atomic(path, b"")


def test_require_writable_creates_parents_only_for_atomic_writes(tmp_path):
    path = tmp_path / "models" / "lobby.onnx"
    with pytest.raises(UserError, match="models does not exist"):
        require_writable(path)
    require_writable(path, is_atomic=True)
    assert list(path.parent.iterdir()) == []


def test_require_writable_rejects_directory_unless_allowed(tmp_path):
    require_writable(tmp_path, allow_directory=True)
    with pytest.raises(UserError, match="it is a directory"):
        require_writable(tmp_path)
