"""Real processes on a copy of the package, whose sources and cache can be changed freely."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import solver

PROBE = """
from solver.bits import read_word
from solver.kernels import kernel

@kernel
def first_word(words):
    return read_word(words, 0)
"""
CALL_PROBE = """
import numpy, probe
print(probe.first_word(numpy.array([5, 0], "u8")), len(probe.first_word.stats.cache_hits))
"""


@pytest.fixture
def copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(solver.__file__).parent, tmp_path / "solver", ignore=ignore)
    return tmp_path


def python(folder, code, **variables):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.run(command, cwd=folder, env=env | variables, capture_output=True, text=True)


def edit(path, old, new):
    """Replace text, and keep the file's modification time."""
    text, before = path.read_text(), path.stat()
    assert old in text
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_cached_kernel_is_reused_until_a_file_that_it_draws_on_changes(copy):
    (copy / "probe.py").write_text(PROBE)
    assert python(copy, CALL_PROBE).stdout == "5 0\n"
    assert python(copy, CALL_PROBE).stdout == "5 1\n"
    edit(copy / "solver/bits.py", "return words[index] >> shift", "return words[index] << U(1)")
    assert python(copy, CALL_PROBE).stdout == "10 0\n"


def test_a_cached_kernel_loads_without_the_compiler_and_another_still_compiles(copy):
    (copy / "probe.py").write_text(PROBE)
    python(copy, CALL_PROBE)
    is_set_up = "import sys; print('numba.np.linalg' in sys.modules)"
    other_type = "print(probe.first_word(numpy.array([7, 1, 0, 0], 'u8')[::2]))"
    assert python(copy, f"{CALL_PROBE}{is_set_up}\n{other_type}").stdout == "5 1\nFalse\n7\n"


@pytest.mark.parametrize("size", [0, 100])
@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_cache_that_a_power_loss_cut_short_is_made_again(copy, files, size):
    (copy / "probe.py").write_text(PROBE)
    python(copy, CALL_PROBE)
    (path,) = copy.glob(f"__pycache__/{files}")
    os.truncate(path, size)
    assert python(copy, CALL_PROBE).stdout == "5 0\n"
    assert python(copy, CALL_PROBE).stdout == "5 1\n"


def test_machine_code_that_is_damaged_is_not_loaded(copy):
    (copy / "probe.py").write_text(PROBE)
    python(copy, CALL_PROBE)
    (path,) = copy.glob("__pycache__/*.nbc")
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(b"\x7fELF" if sys.platform == "linux" else b"__text"))
        file.write(bytes(1000))
    assert python(copy, CALL_PROBE).stdout == "5 0\n"
    assert python(copy, CALL_PROBE).stdout == "5 1\n"


def test_a_cache_with_no_room_only_costs_time(copy):
    (copy / "probe.py").write_text(PROBE)
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    done = python(copy, f"import probe\n{no_room}{CALL_PROBE}")
    assert (done.stdout, done.stderr) == ("5 0\n", "")


def test_with_nowhere_to_write_kernels_compile_in_memory(copy):
    (copy / "solver/__pycache__").touch()
    (copy / "file").touch()
    before = set(copy.rglob("*"))
    code = "import solver; print(solver.winner(6), solver.__file__)"
    done = python(copy, code, HOME=str(copy / "file/home"))
    assert (done.stdout, done.stderr) == (f"Arya {copy / 'solver/__init__.py'}\n", "")
    assert set(copy.rglob("*")) == before


@pytest.mark.parametrize("operation", ["subtract", "divide"])
def test_other_moves_than_the_kernels_play_are_refused(copy, operation):
    moves = f'Move("{operation}", k) for k in range'
    edit(copy / "solver/rules.py", f"{moves}(2, 6)", f"{moves}(2, 7)")
    assert "MOVES has changed" in python(copy, "import solver").stderr
