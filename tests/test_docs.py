"""Every Python block and every `linmod` command in the manual runs."""

import re
import shlex
from pathlib import Path

import pytest
from support import run_cli

import linmod
from linmod.cli.app import COMMANDS

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            if (command := line.rpartition("&& ")[2]).startswith("linmod "):
                status, _, errors = run_cli(capsys, *shlex.split(command, comments=True)[1:])
                assert status == 0 or "--strict" in command, f"{command}\n{errors}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_everything_public():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    names = [*linmod.__all__, *(name for name in dir(linmod.Model) if not name.startswith("_"))]
    names += [f"linmod {command}" for command in COMMANDS]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []
