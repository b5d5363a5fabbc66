"""A file appears whole or not at all."""

import os

import pytest

from alviz._files import check_place, drafted, write_whole


@pytest.fixture
def path(tmp_path):
    write_whole(tmp_path / "file", b"old")
    return tmp_path / "file"


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def test_a_file_is_replaced_and_no_draft_is_left(path):
    write_whole(path, b"new")
    assert contents(path.parent) == {"file": b"new"}


def test_an_interrupted_write_leaves_what_was_there(path):
    with pytest.raises(KeyboardInterrupt), drafted(path) as file:
        file.write(b"ne")
        raise KeyboardInterrupt
    assert contents(path.parent) == {"file": b"old"}


def test_a_name_that_is_taken_can_be_refused(path):
    with pytest.raises(FileExistsError), drafted(path, replace=False) as file:
        file.write(b"new")
    assert contents(path.parent) == {"file": b"old"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_private_file_is_private_even_as_a_draft(path):
    path.chmod(0o600)
    with drafted(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_place_needs_a_folder_and_cannot_be_one(path):
    check_place(path)
    with pytest.raises(ValueError, match="it is a folder"):
        check_place(path.parent)
    with pytest.raises(ValueError, match="there is no folder"):
        check_place(path.parent / "missing" / "file")
