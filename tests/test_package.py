"""The public surface, the quick import, and the files that must agree."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import alviz

ROOT = Path(__file__).parents[1]


def loaded_after(code):
    script = f"import sys, alviz; {code}; print(*sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(output.stdout.split())


def test_heavy_libraries_load_on_first_use():
    heavy = {"sklearn", "sympy", "matplotlib", "plotly", "bqplot", "ipywidgets", "pandas"}
    assert not loaded_after("import alviz.cli, alviz.course._folder") & (heavy | {"alviz.fisher"})
    assert not loaded_after("alviz.load('moons')") & heavy


@pytest.mark.parametrize(
    "module",
    [
        alviz,
        alviz.claims,
        alviz.course,
        alviz.fisher,
        alviz.optimism,
        alviz.plots,
        alviz.strategies,
    ],
)
def test_every_public_name_is_documented(module):
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in module.__all__:
        assert getattr(module, name).__doc__
        assert re.search(rf"[`.]{name}\b", manual), name


def test_conda_environment_has_the_same_dependencies():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"][
        "dependencies"
    ]
    listed = re.findall(
        r"- (\S+>=\S+)", (ROOT / "environment.yml").read_text().replace("-base", "")
    )
    assert listed == ["python>=3.11", *wanted]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_the_manuals_examples_run_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", words, flags=re.S)), {})
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", words):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), f"{link}#{anchor}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), flags=re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
