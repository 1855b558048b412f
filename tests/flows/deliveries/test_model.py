"""Whatever users do to their files, and wherever runs are killed, the output is what they meant.

`test_model_of_repairs` does the same for the commands that repair a mistake.
"""

import gzip
import math
import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from posixpath import dirname

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from divsub.commands.forget import forget
from divsub.commands.rewrite import rewrite
from divsub.commands.undo import undo
from divsub.deliveries.history import newest_first
from divsub.errors import UsageError
from divsub.execution.executor import Executor
from divsub.execution.progress import Display
from divsub.pipeline import preview
from divsub.settings.file import load_settings
from tests.flows.deliveries.histories import model_settings
from tests.flows.deliveries.kills import killed_after
from tests.site import Site, tables

NAMES = st.sampled_from(["x/a.csv", "x/b.csv", "x/c.csv", "y/d.csv", "y/e.csv"])
PICKS = st.integers(0, 20)
KILLS = st.lists(st.integers(0, 12), max_size=3)


@dataclass(eq=False)
class Delivery:
    """One content that arrived as one file. Its only N is its number; odd ones have a bad row."""

    number: int
    loaded_from: str | None = None
    """The name that the last run saw it under, while it is in results/."""

    @property
    def content(self):
        return (f"n\n{self.number}\n" + f"x{self.number}\n" * (self.number % 2)).encode()


def plain(name):
    return name.removesuffix(".gz")


class Users(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.numbers = count(1)
        os.mkdir(root := f"{self.folder.name}/project")
        self.site = Site(root)
        self.files = {}
        self.loaded = []
        self.ever_loaded = set()
        self.options = {"allow_empty": True}
        self.has_new_place = False

    def teardown(self):
        self.folder.cleanup()

    @initialize(mode=st.sampled_from(["plain", "append", "mirror"]), like_s3=st.booleans())
    def choose(self, mode, like_s3):
        self.options |= {} if mode == "plain" else {mode: True}
        self.like_s3 = like_s3
        for name in ("x/a.csv", "x/b.csv", "y/d.csv"):
            self.deliver(name)
        self.run([])

    def write(self, name, delivery):
        self.remove(plain(name))
        self.remove(f"{plain(name)}.gz")
        content = gzip.compress(delivery.content) if name.endswith(".gz") else delivery.content
        time = next(self.numbers) * 10**9
        os.utime(self.site.put(name, content), ns=(time, time))
        self.files[name] = delivery

    def remove(self, name):
        if self.files.pop(name, None):
            (self.site.landing / name).unlink()

    def move(self, name, to):
        if plain(name) != plain(to):
            to += ".gz" * name.endswith(".gz")
            self.remove(plain(to))
            self.remove(f"{plain(to)}.gz")
            (self.site.landing / to).parent.mkdir(exist_ok=True)
            (self.site.landing / name).rename(self.site.landing / to)
            self.files[to] = self.files.pop(name)

    def pick(self, index):
        names = sorted(name for name in self.files if name[0] in "xy")
        return names[index % len(names)]

    def has_files(self):
        return any(name[0] in "xy" for name in self.files)

    @rule(name=NAMES, compressed=st.booleans())
    def deliver(self, name, compressed=False):
        """Add a file, or edit one."""
        self.write(name + ".gz" * compressed, Delivery(next(self.numbers)))

    @precondition(has_files)
    @rule(index=PICKS, to=NAMES)
    def rename(self, index, to):
        self.move(self.pick(index), to)

    @precondition(has_files)
    @rule(first=PICKS, second=PICKS)
    def swap(self, first, second):
        a, b = self.pick(first), self.pick(second)
        if a != b:
            self.move(a, "x/aside.csv")
            self.move(b, plain(a))
            self.move("x/aside.csv" + ".gz" * a.endswith(".gz"), plain(b))

    @precondition(has_files)
    @rule(index=PICKS)
    def compress_or_decompress(self, index):
        name = self.pick(index)
        before = (self.site.landing / name).stat()
        to = plain(name) if name.endswith(".gz") else f"{name}.gz"
        self.write(to, self.files[name])
        os.utime(self.site.landing / to, ns=(before.st_atime_ns, before.st_mtime_ns))

    @precondition(has_files)
    @rule(index=PICKS, kills=KILLS)
    def copy_and_then_delete_the_copy(self, index, kills):
        self.run([])
        name = f"x/copy{next(self.numbers)}.csv"
        self.write(name, Delivery(self.files[self.pick(index)].number))
        self.run(kills)
        self.remove(name)
        self.run([])

    @precondition(has_files)
    @rule(index=PICKS, kills=KILLS)
    def archive_by_copying(self, index, kills):
        self.run([])
        name = self.pick(index)
        self.write(f"x/done{next(self.numbers)}/{Path(name).name}", self.files[name])
        self.remove(name)
        self.run(kills)
        for archived in [name for name in self.files if "/done" in name]:
            self.remove(archived)

    @precondition(has_files)
    @rule(index=PICKS)
    def delete(self, index):
        self.remove(self.pick(index))

    @precondition(has_files)
    @rule(index=PICKS)
    def touch(self, index):
        self.run([])
        time = next(self.numbers) * 10**9
        os.utime(self.site.landing / self.pick(index), ns=(time, time))
        self.run([])

    @rule(partitions=st.lists(st.sampled_from("12"), max_size=3), reuses_names=st.booleans())
    def overwrite_dataset(self, partitions, reuses_names):
        for name in [name for name in self.files if name.startswith("ds/")]:
            self.remove(name)
        job = 0 if reuses_names else next(self.numbers)
        for part, partition in enumerate(partitions):
            self.deliver(f"ds/k={partition}/part-{part}-{job}.csv")
        time = next(self.numbers) * 10**9
        os.utime(self.site.put("ds/_SUCCESS", ""), ns=(time, time))

    @rule(partition=st.sampled_from("12"), kills=KILLS)
    def archive_a_partition_and_add_a_part(self, partition, kills):
        for name in [name for name in self.files if name.startswith(f"ds/k={partition}/")]:
            self.remove(name)
        self.site.put("ds/_SUCCESS", "")
        self.deliver(f"ds/k={3 - int(partition)}/part-{next(self.numbers)}.csv")
        self.run(kills)

    @precondition(lambda self: self.loaded)
    @rule(index=PICKS)
    def forget_a_result(self, index):
        self.run([])
        files = self.site.status()["files"]
        if files:
            file = files[index % len(files)]
            (number,) = tables(Path(file["result"]).parent)[Path(file["result"]).name][
                "n"
            ].to_pylist()
            equal = [each for each in self.loaded if each.number == number]
            if len(equal) == 1:
                forget(str(self.site.output), [file["result"]], gone=False)
                self.loaded.remove(equal[0])
                equal[0].loaded_from = None

    @precondition(lambda self: self.loaded)
    @rule(folder=st.sampled_from(["x", "y", "ds", ""]), kills=KILLS)
    def forget_and_undo(self, folder, kills):
        self.run([])
        output = str(self.site.output)
        status = self.site.status()
        results = [f["result"] for f in status["files"] if f"/in/{folder}" in f["source"]]
        if results:
            forget(output, results, gone=False)
            self.undo_the_last_operation(kills)
            self.check()
            self.run([])

    @rule(kills=KILLS)
    def rewrite_and_undo(self, kills):
        self.run([])
        if self.loaded:
            assert rewrite(str(self.site.output), [], {"moves": True}) == 0
            self.check()
            assert all("move" in row for row in self.site.rows())
            self.undo_the_last_operation(kills)
            self.check()
            assert self.site.run(**self.options).files_solved == 0

    def undo_the_last_operation(self, kills):
        output = str(self.site.output)
        operation_id = str(next(newest_first(output)).id)
        for calls in [*kills, math.inf]:
            with killed_after(calls, like_s3=self.like_s3):
                return undo(output, operation_id)
            self.check_nothing_is_destroyed()
        return None

    @rule()
    def dry_run_and_then_run(self):
        before = self.site.output_files()
        given = {"inputs": self.site.landing, "output": self.site.output} | self.options
        steps = preview(load_settings(given), Executor(Display())).intentions
        assert self.site.output_files() == before
        summary = self.run([])
        foretold = {step.path for step in steps if step.action in ("load", "move")}
        assert foretold == {f.source for f in summary.files if f.status in ("new", "replaced")}

    @precondition(lambda self: not self.has_new_place)
    @rule(kills=KILLS)
    def point_a_link_at_a_new_folder(self, kills):
        link = self.site.landing / "link"
        old = link.resolve() if link.exists() else None
        folder = self.site.root / f"v{next(self.numbers)}"
        folder.mkdir()
        link.unlink(missing_ok=True)
        link.symlink_to(folder)
        if old:
            shutil.rmtree(old)
        self.files = {name: each for name, each in self.files.items() if name[0] != "l"}
        self.deliver(f"link/{folder.name}.csv")
        self.run(kills)

    @rule(name=NAMES, kills=KILLS)
    def deliver_while_the_next_file_is_open(self, name, kills):
        self.deliver(name)
        unfinished = self.site.landing / "x/unfinished.csv"
        self.deliver(f"x/new{next(self.numbers)}.csv")
        with unfinished.open("w"):
            assert self.run(kills).files_waiting == 1
        unfinished.unlink()

    @rule(kills=KILLS)
    def run_on_several_arguments(self, kills):
        folders = {path.name for path in self.site.landing.iterdir()}
        if all(any(name.startswith(folder) for name in self.files) for folder in folders):
            self.run(kills, arguments=sorted(self.site.landing.iterdir()))

    @precondition(has_files)
    @rule(kills=KILLS)
    def add_an_option_and_then_omit_it(self, kills):
        self.run(kills, lineage=True)
        before = self.stored_files()
        with pytest.raises(UsageError, match="--lineage"):
            self.site.run(**self.options)
        assert self.stored_files() == before
        self.site.run(**self.options, force=True)
        self.check()

    @precondition(lambda self: not (self.site.landing / "link").exists())
    @rule()
    def move_the_project(self):
        self.run([])
        root = shutil.copytree(self.site.root, f"{self.folder.name}/p{next(self.numbers)}")
        shutil.rmtree(self.site.root)
        self.site.root = Path(root)
        self.site.landing, self.site.output = Path(root, "in"), Path(root, "out")
        self.has_new_place = True
        self.run([])

    @rule(folder=st.sampled_from(["x", "y", "ds/k=1"]), kills=KILLS)
    def run_on_a_subset(self, folder, kills):
        in_folder = {name: each for name, each in self.files.items() if name.startswith(folder)}
        leavers = [
            each
            for name, each in self.files.items()
            if name not in in_folder and (each.loaded_from or "").startswith(folder)
        ]
        if in_folder and not leavers:  # or the run could not know that a file has only moved
            self.run(kills, folder)

    @precondition(has_files)
    @rule(index=PICKS, kills=KILLS)
    def rename_between_kills(self, index, kills):
        self.run([])
        name = self.pick(index)
        for calls in kills:
            self.move(name, to := f"y/renamed{next(self.numbers)}.csv")
            name = to + ".gz" * name.endswith(".gz")
            with killed_after(calls % 5, like_s3=self.like_s3):
                self.site.run(**self.options)
        self.run([])

    @rule(damage=st.sampled_from(["deleted", "cut short", "stale"]), kills=KILLS)
    def spoil_the_cache_of_footers(self, damage, kills):
        cache = self.site.output / ".divsub/footers.cache"
        self.run([])
        before = cache.read_bytes()
        self.deliver("x/a.csv")
        self.run([])
        if damage == "deleted":
            cache.unlink()
        else:
            cache.write_bytes(before if damage == "stale" else before[: len(before) // 2])
        self.run(kills)

    @rule(kills=KILLS)
    def run_on_everything(self, kills):
        self.run(kills)

    def run(self, kills, folder="", arguments=(), **options):
        arguments = arguments or [self.site.landing / folder]
        options = self.options | options
        for calls in kills:
            with killed_after(calls, like_s3=self.like_s3):
                self.site.run(*arguments, **options)
            self.check_nothing_is_destroyed()
        summary = self.site.run(*arguments, **options)
        assert not summary.files_failed
        self.expect_a_run(folder)
        self.check()
        before = self.stored_files()
        assert self.site.run(*arguments, **options).files_solved == 0
        assert self.stored_files() == before
        return summary

    def expect_a_run(self, folder):
        found = {name: each for name, each in self.files.items() if name.startswith(folder)}
        names = set(map(plain, found))
        with_parts = {dirname(name) for name in found if name.startswith("ds/")}
        written_anew = with_parts - {dirname(name) for name in found if found[name].loaded_from}
        for each in [each for each in self.loaded if each not in found.values()]:
            is_replaced = plain(each.loaded_from) in names
            is_gone = each.loaded_from.startswith(folder) and not is_replaced
            is_mirrored = self.options.get("mirror") and found
            is_withdrawn = is_mirrored or dirname(each.loaded_from) in written_anew
            if not self.options.get("append") and (is_replaced or (is_gone and is_withdrawn)):
                self.loaded.remove(each)
                each.loaded_from = None
        for name, each in found.items():
            if not each.loaded_from:
                self.loaded.append(each)
                self.ever_loaded.add(each.number)
            each.loaded_from = name

    def stored_files(self):
        return {path: path.stat().st_mtime_ns for path in self.site.output.rglob("*.parquet")}

    def check_nothing_is_destroyed(self):
        assert self.ever_loaded <= {*self.site.column(), *self.site.superseded()}

    def check(self):
        numbers = [each.number for each in self.loaded]
        assert Counter(self.site.column()) == Counter(numbers)
        assert sorted(self.site.rejects("value")) == sorted((f"x{n}",) for n in numbers if n % 2)
        self.check_nothing_is_destroyed()
        rejected = {row["value"] for row in self.site.rows("superseded/rejects")}
        assert {f"x{n}" for n in self.ever_loaded.difference(numbers) if n % 2} <= rejected
        for file in self.site.status()["files"]:
            assert bool(file["rejects"]) == bool(file["rows_rejected"])


TestUsers = Users.TestCase
TestUsers.settings = model_settings(30, steps=12)
