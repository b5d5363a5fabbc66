"""Copying the lessons to a working folder, without ever touching a student's edits."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from alviz import __version__

RECORD = ".alviz-lessons.json"
_FORMAT = 1


@dataclass
class Copied:
    """The file names of the lessons, by what happened to each."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # edited, and the release has nothing new
    outdated: list[str] = field(default_factory=list)  # edited, and the release's copy differs


def shipped_lessons() -> list[Path]:
    """The notebooks inside the installed package, or in the checkout of an editable install."""
    here = Path(__file__).parent
    folder = here / "notebooks" if (here / "notebooks").is_dir() else here.parents[1] / "notebooks"
    lessons = sorted(folder.glob("*.ipynb"))
    if not lessons:
        raise FileNotFoundError("This installation of alviz has no lessons. Reinstall it.")
    return lessons


def copy_lessons(folder: Path, lessons: list[Path]) -> Copied:
    """Add missing lessons, and replace only those still exactly as an earlier release left them."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the lessons.")
    folder.mkdir(parents=True, exist_ok=True)
    before = _read_record(folder / RECORD)
    record, copied = dict(before), Copied()
    for lesson in lessons:
        target, content = folder / lesson.name, lesson.read_bytes()
        shipped, recorded = _digest(content), record.get(lesson.name, {}).get("sha256")
        present = _digest(target.read_bytes()) if target.exists() else None
        if present not in (None, shipped, recorded):
            (copied.kept if recorded == shipped else copied.outdated).append(lesson.name)
            continue
        if present != shipped:
            _write_whole(target, content)
            (copied.added if present is None else copied.updated).append(lesson.name)
        if recorded != shipped:
            record[lesson.name] = {"sha256": shipped, "alviz": __version__}
    if record != before:
        text = json.dumps({"format": _FORMAT, "lessons": record}, indent=1)
        _write_whole(folder / RECORD, text.encode())
    return copied


def _read_record(path: Path) -> dict[str, dict[str, str]]:
    """With no usable record every file counts as edited, which is the safe reading."""
    try:
        stored = json.loads(path.read_bytes())
        newer = stored["format"] > _FORMAT
        lessons = {} if newer else {name: dict(entry) for name, entry in stored["lessons"].items()}
    except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
        return {}
    if newer:
        raise ValueError(
            f"{path.parent} was set up by a newer alviz. Upgrade, or use another folder."
        )
    return lessons


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write_whole(path: Path, content: bytes) -> None:
    """A half-written lesson would look like an edited one, and never be repaired."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
