"""How the lessons are stored."""

import json
import re

import pytest

from alviz.course._catalogue import catalogue
from alviz.course._folder import shipped_lessons


@pytest.fixture(params=shipped_lessons(), ids=lambda path: path.stem)
def lesson(request):
    return request.param


def cells(lesson, kind):
    return [cell for cell in json.loads(lesson.read_bytes())["cells"] if cell["cell_type"] == kind]


def test_is_executed_small_and_without_widget_state(lesson):
    code = cells(lesson, "code")
    outputs = [output for cell in code for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(o["output_type"] == "error" or o.get("name") == "stderr" for o in outputs)
    assert lesson.stat().st_size < 1_000_000
    assert b"application/vnd.jupyter.widget" not in lesson.read_bytes()


def test_printed_numbers_are_checked_by_nbval(lesson):
    for cell in cells(lesson, "code"):
        if any(output["output_type"] == "stream" for output in cell["outputs"]):
            assert "nbval-check-output" in cell["metadata"].get("tags", []), cell["source"]


def test_has_its_three_exercises(lesson):
    source = "".join("".join(cell["source"]) for cell in cells(lesson, "code"))
    own = [name for name in catalogue() if name.startswith(lesson.name[:2])]
    assert re.findall(r'exercise\("(.+?)"\)\.check', source) == own
    assert len(own) == 3


def test_links_lead_to_lessons(lesson):
    prose = "".join("".join(cell["source"]) for cell in cells(lesson, "markdown"))
    links = re.findall(r"\]\(([^)]+\.(?:ipynb|md))\)", prose)
    assert links
    assert all(lesson.with_name(link).exists() for link in links)
