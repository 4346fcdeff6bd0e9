"""The examples and the Python blocks of the manual run, and its generated pages are current."""

import re
import runpy
import sys
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
LOCAL_LINK = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")


def read_script(path):
    text = path.read_text("utf-8")
    return text if path.suffix == ".py" else "\n".join(PYTHON_BLOCK.findall(text))


def list_scripts():
    for path in [*sorted(ROOT.glob("examples/*.py")), *PAGES]:
        if script := read_script(path):
            marks = [pytest.mark.requires("minari", "torch")] if "learn.collect" in script else []
            yield pytest.param(script, id=path.name, marks=marks)


@pytest.mark.parametrize("script", list(list_scripts()))
def test_script_runs(script, tmp_path, monkeypatch):
    path = tmp_path / "script.py"
    path.write_text(script, "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", [str(path)])
    with warnings.catch_warnings():  # a script may change the filters
        runpy.run_path(str(path), run_name="__main__")


def test_generated_pages_match_the_source():
    for name, render in runpy.run_path(ROOT / "docs/reference.py")["PAGES"].items():
        assert render() == (ROOT / "docs" / name).read_text("utf-8"), "Run docs/reference.py."


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_have_targets(page):
    for file, anchor in LOCAL_LINK.findall(page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
