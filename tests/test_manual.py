"""The manual's examples run, its commands parse and its links lead somewhere."""

import re
import shlex

import pytest
from typer.main import get_command

from railcast.cli import app
from tests.needs import ROOT

PAGES = {
    path.relative_to(ROOT).as_posix(): path
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
NEED_KAFKA = "docs/operations.md"  # the tests of Kafka run these


def found(pattern):
    return [
        pytest.param(page, match, id=f"{page}-{number}")
        for page in sorted(PAGES)
        for number, match in enumerate(re.findall(pattern, PAGES[page].read_text("utf-8")))
    ]


@pytest.mark.parametrize(
    ("page", "code"), [p for p in found(r"(?s)```python\n(.*?)```") if p.values[0] != NEED_KAFKA]
)
def test_a_python_example_runs(page, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page, "exec"), {})


@pytest.mark.parametrize(("page", "line"), found(r"(?m)^(?:\$ |    )?railcast (.*)$"))
def test_a_command_has_the_options_that_it_is_shown_with(page, line):
    command, words = get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context(page, words)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_to_files_and_headings_that_exist(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")
    ):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)$", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
