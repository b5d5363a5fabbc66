import json

import pytest

from alviz.course._folder import RECORD, copy_lessons, reset_lesson


@pytest.fixture
def release(tmp_path):
    def make(**texts):
        (tmp_path / "release").mkdir(exist_ok=True)
        for name, content in texts.items():
            (tmp_path / "release" / name).write_text(content)
        return [tmp_path / "release" / name for name in texts]

    return make


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my course" / "week 1"


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != RECORD}


def test_an_upgrade_replaces_only_what_the_student_left_alone(release, folder):
    assert copy_lessons(folder, release(a="1", b="1", c="1", d="1")).added == list("abcd")
    (folder / "b").write_text("mine")
    (folder / "c").write_text("mine")
    (folder / "d").unlink()
    for expected in [(["a"], {"b": "b.new"}, ["c"]), ([], {}, ["b", "c"])]:
        copied = copy_lessons(folder, release(a="2", b="2", c="1", d="1", e="2"))
        assert (copied.updated, copied.beside, copied.kept) == expected
        others = {"a": "2", "c": "mine", "d": "1", "e": "2"}
        assert contents(folder) == others | {"b": "mine", "b.new": "2"}


def test_the_copy_beside_is_the_students_too(release, folder):
    copy_lessons(folder, release(a="1"))
    (folder / "a").write_text("mine")
    for version in "23":
        copy_lessons(folder, release(a=version))
        assert contents(folder) == {"a": "mine", "a.new": version}
    (folder / "a.new").write_text("mine too")
    copy_lessons(folder, release(a="4"))
    assert contents(folder) == {"a": "mine", "a.new": "mine too", "a.new-2": "4"}
    (folder / "a.new-2").unlink()
    copy_lessons(folder, release(a="4"))
    assert contents(folder) == {"a": "mine", "a.new": "mine too"}


def test_a_copy_moved_into_place_counts_as_unedited(release, folder):
    copy_lessons(folder, release(a="1"))
    (folder / "a").write_text("mine")
    copy_lessons(folder, release(a="2"))
    (folder / "a.new").replace(folder / "a")
    copy_lessons(folder, release(a="3"))
    assert contents(folder) == {"a": "3"}


def test_a_reset_loses_nothing_and_touches_one_lesson(release, folder):
    a, _ = lessons = release(a="1", b="1")
    copy_lessons(folder, lessons)
    assert reset_lesson(folder, a) is None
    (folder / "b").write_text("other work")
    for work, aside in [("first try", "a.mine"), ("second try", "a.mine-2")]:
        (folder / "a").write_text(work)
        assert reset_lesson(folder, a) == folder / aside
    kept = {"b": "other work", "a.mine": "first try", "a.mine-2": "second try"}
    assert contents(folder) == {"a": "1"} | kept
    assert copy_lessons(folder, release(a="2")).updated == ["a"]


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"format": 1, "lessons": {"a": 3}}'])
def test_without_a_usable_record_nothing_is_overwritten(release, folder, damage):
    copy_lessons(folder, release(a="1"))
    (folder / RECORD).write_text(damage)
    copy_lessons(folder, release(a="2"))
    assert contents(folder) == {"a": "1", "a.new": "2"}


def test_a_format_1_record_is_understood(release, folder):
    folder.mkdir(parents=True)
    (folder / "a").write_text("1")
    digest = "6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b"
    record = {"format": 1, "lessons": {"a": {"sha256": digest, "alviz": "0.1.0"}}}
    (folder / RECORD).write_text(json.dumps(record))
    assert copy_lessons(folder, release(a="2")).updated == ["a"]


def test_a_newer_record_is_left_alone(release, folder):
    folder.mkdir(parents=True)
    (folder / RECORD).write_text('{"format": 2}')
    with pytest.raises(ValueError, match="newer alviz"):
        copy_lessons(folder, release(a="1"))
    assert (contents(folder), (folder / RECORD).read_text()) == ({}, '{"format": 2}')
