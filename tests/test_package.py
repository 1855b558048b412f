import doctest
import importlib
import pkgutil
import subprocess
import sys

import pytest

import divsub
import solver

MODULES = [
    module.name
    for package in (divsub, solver)
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_in_docstrings_hold(name):
    assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("files", [["mine.py"], ["mine.py", "__init__.py"]])
def test_a_users_own_flows_folder_and_divsub_both_import(tmp_path, files):
    (tmp_path / "flows").mkdir()
    for name in files:
        (tmp_path / "flows" / name).write_text("x = 6")
    program = "from flows.mine import x; from divsub import winner; print(winner(x))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"Arya\n"
