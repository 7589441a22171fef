"""The manual's examples run, and print what the manual says.

A page runs from top to bottom in a folder that holds only diabetes.csv. A ``python`` block is
executed, a ``pycon`` block is a doctest, and in a ``console`` block each command's output is
compared likewise.
"""

import doctest
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import priorfit as pf

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FIGURE_SCRIPTS = sorted(set(ROOT.glob("examples/*.py")) - {ROOT / "examples" / "write_diabetes.py"})
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    def run_in_empty_folder(script, *arguments):
        monkeypatch.setattr(sys, "argv", [str(script), *arguments])
        runpy.run_path(str(script), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    yield run_in_empty_folder
    pyplot.close("all")


def check_commands(block, run, capsys):
    for entry in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, _, expected = entry.partition("\n")
        program, *arguments = shlex.split(command, comments=True)
        assert program == "priorfit"
        capsys.readouterr()
        outcome = run(*arguments)
        printed = outcome.err if expected.startswith("Error") else outcome.out
        assert outcome.status == (2 if expected.startswith("Error") else 0), outcome.err
        if expected.strip():
            assert doctest.OutputChecker().check_output(expected, printed, FLAGS), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, run, run_script, capsys):
    text, namespace = page.read_text(encoding="utf-8"), {}
    for target in re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"(?s)```.*?```|`.*?`", "", text)
    ):
        assert (page.parent / target).exists(), target
    run_script(ROOT / "examples" / "write_diabetes.py")
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "pycon":
            examples = doctest.DocTestParser().get_doctest(block, namespace, page.name, None, 0)
            assert (
                not doctest.DocTestRunner(optionflags=FLAGS).run(examples, clear_globs=False).failed
            )
            namespace = examples.globs
        elif language == "console":
            check_commands(block, run, capsys)


@pytest.mark.parametrize("script", FIGURE_SCRIPTS, ids=lambda script: script.name)
def test_each_example_draws_figures_that_the_docs_hold(script, run_script, tmp_path):
    run_script(script, str(tmp_path))
    drawn = {figure.name for figure in tmp_path.glob("*.png")}
    assert drawn
    assert drawn <= {figure.name for figure in ROOT.glob("docs/figures/*")}


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    for name in pf.__all__:
        assert getattr(pf, name).__doc__
        assert re.search(rf"`{name}\b", reference), name
