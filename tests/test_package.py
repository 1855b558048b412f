import ast
import doctest
import importlib
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.site import ROOT

MODULES_WITH_EXAMPLES = [
    ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts])
    for package, folder in [("divsub", "flows"), ("solver", "solver")]
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in path.read_text()
]


@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_the_examples_in_docstrings_hold(name):
    examples = doctest.testmod(importlib.import_module(name.removesuffix(".__init__")))
    assert examples.attempted > 0
    assert examples.failed == 0


@pytest.mark.parametrize("files", [["mine.py"], ["mine.py", "__init__.py"]])
def test_a_users_own_flows_folder_and_divsub_both_import(tmp_path, files):
    (tmp_path / "flows").mkdir()
    for name in files:
        (tmp_path / "flows" / name).write_text("x = 6")
    program = "from flows.mine import x; from divsub import winner; print(winner(x))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"Arya\n"


def test_no_folders_import_each_other():
    imported = defaultdict(set)
    for path in (ROOT / "flows").glob("*/**/*.py"):
        folder, *below = path.relative_to(ROOT / "flows").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(below) + 1:
                imported[folder].add(node.module.partition(".")[0])
    order = list(TopologicalSorter(imported).static_order())  # this raises if there is a cycle
    assert order.index("deliveries") < order.index("stages")
    assert {folder for folder in imported if "repairs" in imported[folder]} == {"commands"}
