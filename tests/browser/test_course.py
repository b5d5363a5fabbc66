"""Run All in real JupyterLab. Three lessons are run, or with --every-lesson all of them."""

import json

from alviz.course._folder import shipped_lessons
from tests.browser.lab import run_all

# Between them they have the explorer, a plotly surface, the laboratory and the bandit game.
USUAL = ("01", "05", "09")

# What is wrong with one cell's output. A chart is blank if no mark in it takes up any room,
# unless it is the pad on which the reader draws points.
FAULTS = """cell => {
  const faults = [], all = selector => [...cell.querySelectorAll(selector)];
  const shown = part => part.checkVisibility();
  const size = part => part.getBoundingClientRect().width + part.getBoundingClientRect().height;
  if (!/\\[\\d+\\]/.test(cell.querySelector('.jp-InputPrompt').innerText)) faults.push('not run');
  for (const part of all('[data-mime-type$=".stderr"], [data-mime-type$=".error"], [role=alert]'))
    faults.push(`error: ${part.innerText.slice(-300)}`);
  for (const output of all('.jp-OutputArea-output')) {
    if (/Loading widget|Error displaying widget|javascript error/i.test(output.innerText))
      faults.push('a widget did not load');
    if (output.querySelector(':scope > .jupyter-widgets')?.offsetHeight === 0)
      faults.push('an empty widget');
  }
  for (const chart of all('.bqplot.figure').filter(shown)) {
    const marks = [...chart.querySelectorAll('g.curve path, g.object_grp path, image')];
    if (!chart.closest('.alviz-pad') && !marks.some(size))
      faults.push('a blank chart');
  }
  if (all('.jp-OutputArea img').some(picture => !picture.naturalWidth)) faults.push('no picture');
  return faults;
}"""


def pytest_generate_tests(metafunc):
    if "lesson" in metafunc.fixturenames:
        every = metafunc.config.getoption("--every-lesson")
        lessons = [path for path in shipped_lessons() if every or path.name[:2] in USUAL]
        metafunc.parametrize("lesson", lessons, ids=lambda path: path.stem)


def faults_of(cell, patience=20):
    """A chart is only drawn once it is in view, and a moment after its cell has run."""
    page = cell.page
    for part in [cell, *cell.locator(".bqplot.figure:visible").all()]:
        part.evaluate("part => part.scrollIntoView()")
    for _ in range(4 * patience):
        if not (faults := cell.evaluate(FAULTS)):
            break
        page.wait_for_timeout(250)
    return faults


def test_run_all_gives_no_error_and_no_blank_widget(lab, lesson):
    stored = [c for c in json.loads(lesson.read_bytes())["cells"] if c["cell_type"] == "code"]
    with lab.open(lesson.name) as page:
        page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
        run_all(page)
        cells = page.locator(".jp-CodeCell").all()[: len(stored)]
        assert len(cells) == len(stored)
        for number, (cell, before) in enumerate(zip(cells, stored, strict=True), 1):
            assert faults_of(cell) == [], f"cell {number}"
            outputs = cell.locator(".jp-OutputArea-output")
            assert bool(outputs.count()) == bool(before["outputs"]), f"cell {number}"
            if "".join(before["source"]).splitlines()[-1].startswith("alviz.explore("):
                assert cell.locator(".alviz").first.is_visible(), f"cell {number} is not live"


def test_the_check_sees_planted_faults(lab):
    planted = {
        "import bqplot; bqplot.Figure()": "a blank chart",
        "import ipywidgets; ipywidgets.VBox()": "an empty widget",
        "import warnings; warnings.warn('careful')": "error",
        "1 / 0": "error",
        "2": "not run",
    }
    with lab.open(lab.write("faulty.ipynb", *planted)) as page:
        run_all(page)
        for cell, fault in zip(page.locator(".jp-CodeCell").all(), planted.values(), strict=False):
            assert any(found.startswith(fault) for found in faults_of(cell, patience=1)), fault
