"""What all commands have in common."""

import os
import subprocess
import sys

import pytest
from support import data, run_cli

from linmod.cli.app import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_a_whole_summary_and_an_example_on_one_line(capsys, name):
    summary, *_, example = filter(None, map(str.strip, COMMANDS[name].__doc__.splitlines()))
    assert summary in " ".join(run_cli(capsys, "--help")[1].split())
    assert example in run_cli(capsys, name, "--help")[1]


@pytest.mark.parametrize("name", ["fit", "report", "anova"])
def test_the_order_of_r_is_put_right(capsys, name):
    code, _, errors = run_cli(capsys, name, "mpg ~ wt", "cars.csv")
    assert code == 1 and 'cars.csv "mpg ~ wt"' in errors


@pytest.mark.parametrize("name", ["fit", "table"])
@pytest.mark.parametrize("words", [["mpg", "~", "wt"], ["mpg", os.getenv("HOME", "~"), "wt"], ["mpg~wt", "+", "hp"]])
def test_a_formula_without_quotes_is_pointed_out(capsys, name, words):
    code, _, errors = run_cli(capsys, name, "mtcars", *words)
    assert code and "double quotes" in errors
    assert "double quotes" not in run_cli(capsys, name, "mtcars", "mpg ~ wtt + hp")[2]


def test_output_is_utf_8_in_any_locale(tmp_path):
    (path := tmp_path / "a.csv").write_text("y,g\n1,a\n2,a\n4,Łódź\n7,Łódź\n", "utf-8")
    command = [sys.executable, "-m", "linmod", "fit", path, "y ~ g"]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"LC_ALL": "C"})
    assert "gŁódź" in done.stdout.decode()


@pytest.mark.skipif(sys.platform == "win32", reason="the file behind stdin has no name there")
@pytest.mark.parametrize(
    ("name", "option", "file"),
    [
        ("exceptions", "-o", "cars.csv"),
        ("table", "-o", "cars.txt"),
        ("report", "-o", "cars.html"),
        ("select", "--save", "cars.json"),
    ],
)
def test_no_output_replaces_the_file_behind_stdin(tmp_path, name, option, file):
    (path := tmp_path / file).write_text(text := data("mtcars").write_csv())
    with path.open() as stdin:
        command = [sys.executable, "-m", "linmod", name, "-", "mpg ~ wt", option, path]
        done = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    assert done.returncode == 1 and "is an input" in done.stderr and path.read_text() == text


def test_a_command_loads_only_what_it_needs_and_keeps_the_garbage_collector():
    script = """import gc, sys; from linmod.cli.startup import load_for
load_for(["fit"])
assert gc.isenabled() and "matplotlib" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
