"""Whatever is forgotten, restored, rewritten or undone, each delivery is in the output once.

The record here knows each delivery by a modification time that no other has, and reads the output
with PyArrow alone. It knows an operation only by what the output held before it and after it. There
are just three contents and three names, so that equal files and moves over other files are common.
"""

import json
import os
import shlex
import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager, nullcontext
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from divsub.deliveries.history import newest_first
from tests.flows.deliveries.histories import model_settings
from tests.flows.deliveries.kills import failing_once, killed_after
from tests.site import Site, call_main

NAMES = st.sampled_from(["a.csv", "b.csv", "c.csv"])
PICKS = st.integers(0, 20)
FAULTS = st.tuples(st.sampled_from(["none", "kill", "error", "lost answer"]), st.integers(0, 25))


class Delivery(NamedTuple):
    time: int
    n: int


class Held(NamedTuple):
    """A delivery as the output holds it."""

    delivery: Delivery
    name: str
    has_moves: bool


class Step(NamedTuple):
    """One command. If it was killed and given again, it has made several operations."""

    ids: list[str]
    before: set[Held]
    after: set[Held]


def held_in(folder):
    """Return what each result below a folder holds, by its path, and check its rejects."""
    found = {}
    rejects = {}
    for path in (folder / "rejects").rglob("*.parquet"):
        rejects[footer_of(path)["write_id"]] = pq.ParquetFile(path).read()["value"].to_pylist()
    footers = {path: footer_of(path) for path in (folder / "results").rglob("*.parquet")}
    # A path has a hash of the temporary folder in it, so its order would differ in a replay.
    for path in sorted(
        footers, key=lambda path: itemgetter("modified", "written_at")(footers[path])
    ):
        footer = footers[path]
        table = pq.ParquetFile(path).read()
        (n,) = table["n"].to_pylist()
        assert rejects.pop(footer["write_id"], []) == [f"x{n}"] * (n % 2)
        delivery = Delivery(footer["modified"] // 10**9, n)
        found[path] = Held(delivery, Path(footer["source"]).name, "move" in table.column_names)
    return found


def footer_of(path):
    return json.loads(pq.read_metadata(path).metadata[b"divsub"])


def versions(held):
    return Counter((each.delivery, each.has_moves) for each in held)


class Repairs(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.site = Site(self.folder.name)
        self.times = count(1)
        self.files = {}
        self.held = set()
        self.ever_loaded = set()
        self.steps = []
        self.has_been_repaired = False

    def teardown(self):
        self.folder.cleanup()

    @initialize(mode=st.sampled_from(["--no-append", "--append", "--mirror"]), s3=st.booleans())
    def choose(self, mode, s3):
        self.mode = mode
        self.like_s3 = s3
        self.deliver("a.csv", 1, ("none", 0))
        self.deliver("a.csv", 2, ("none", 0))

    def call(self, arguments, fault):
        """Give a command, and give it again if it is killed."""
        kind, call = fault
        if kind == "kill":
            with killed_after(call, like_s3=self.like_s3):
                return call_main(*arguments)
            return call_main(*arguments)
        is_lost = kind == "lost answer"
        with nullcontext() if kind == "none" else failing_once(call, takes_effect=is_lost):
            return call_main(*arguments)

    def operate(self, *arguments, fault):
        """Give a command, and note what it did. Return how it ended, and what was held before."""
        before = self.held
        known = self.operation_ids()
        done = self.call(arguments, fault)
        self.has_been_repaired = arguments[0] != "run"
        assert "fault in divsub" not in done.stderr
        held = held_in(self.site.output).values()
        assert max(Counter(each.delivery for each in held).values(), default=1) == 1
        self.held = set(held)
        self.ever_loaded |= {each.delivery for each in held}
        ids = [each for each in self.operation_ids() if each not in known]
        if ids:
            self.steps.append(Step(ids, before, self.held))
        else:
            assert self.held == before
        return done, before

    def operation_ids(self):
        if not self.site.output.exists():
            return []
        return [str(operation.id) for operation in newest_first(str(self.site.output))]

    @rule(name=NAMES, n=st.integers(1, 3), fault=FAULTS)
    def deliver(self, name, n, fault):
        self.files[name] = Delivery(next(self.times), n)
        path = self.site.put(name, f"n\n{n}\n" + f"x{n}\n" * (n % 2))
        os.utime(path, (self.files[name].time,) * 2)
        self.run(fault)

    @precondition(lambda self: self.files)
    @rule(index=PICKS, to=NAMES, fault=FAULTS)
    def move(self, index, to, fault):
        name = sorted(self.files)[index % len(self.files)]
        (self.site.landing / name).rename(self.site.landing / to)
        self.files[to] = self.files.pop(name)
        self.run(fault)

    @precondition(lambda self: self.files)
    @rule(index=PICKS)
    def archive(self, index):
        self.remove(sorted(self.files)[index % len(self.files)])

    def remove(self, name):
        (self.site.landing / name).unlink()
        del self.files[name]

    def remove_resends(self):
        """Remove a file that equals the last delivery to its path, which is no new delivery."""
        for name, delivery in list(self.files.items()):
            there = [each.delivery for each in self.held if each.name == name]
            equal = [each for each in there if each.n == delivery.n]
            is_clearly_new = len(self.steps) and all(
                each in self.followed_by_another.get(name, ()) for each in equal
            )
            if equal and delivery not in there and not is_clearly_new:
                self.remove(name)

    @property
    def followed_by_another(self):
        """The deliveries beside which the last command has loaded one with another content."""
        last = self.steps[-1]
        return {
            new.name: [old.delivery for old in last.before if old.delivery.n != new.delivery.n]
            for new in last.after - last.before
            if new.delivery == max(self.ever_loaded) and last.before <= last.after
        }

    @rule(fault=FAULTS)
    def run(self, fault):
        self.remove_resends()
        if any(footer_of(path)["append"] for path in held_in(self.site.output)):
            self.mode = "--append"  # an undo may have brought `restore --append` back
        options = ["--allow-empty", "--no-tracking", "--no-moves", self.mode]
        arguments = ["run", self.site.landing, "-o", self.site.output, *options]
        done, before = self.operate(*arguments, fault=fault)
        assert done.returncode in (0, 3), done.stderr

        expected = {Held(delivery, name, False) for name, delivery in self.files.items()}
        for each in before:
            is_replaced = each.name in self.files and self.mode != "--append"
            is_mirrored = self.files and self.mode == "--mirror"
            if not (each.delivery in self.files.values() or is_replaced or is_mirrored):
                expected.add(each)
        assert self.held == expected

    @precondition(lambda self: self.held)
    @rule(index=PICKS, fault=FAULTS, undoes=st.booleans())
    def forget(self, index, fault, undoes):
        results = held_in(self.site.output)
        path = list(results)[index % len(results)]
        done, before = self.operate("forget", self.site.output, path, fault=fault)
        assert self.held == before - {results[path]}
        if undoes and fault[0] != "kill":
            self.follow_the_printed_undo(done, before)

    @precondition(lambda self: self.held)
    @rule(moves=st.sampled_from([False, True, None]), fault=FAULTS, undoes=st.booleans())
    def rewrite(self, moves, fault, undoes):
        options = {True: ["--moves"], False: ["--no-moves"], None: []}[moves]
        done, before = self.operate("rewrite", self.site.output, *options, fault=fault)
        assert done.returncode == 0, done.stderr
        if moves is None:
            assert self.held == before
        else:
            assert self.held == {each._replace(has_moves=moves) for each in before}
        if undoes and fault[0] != "kill":
            self.follow_the_printed_undo(done, before)

    @rule(index=PICKS, append=st.booleans(), fault=FAULTS, undoes=st.booleans())
    def restore(self, index, append, fault, undoes):
        superseded = held_in(self.site.output / "superseded")
        if not superseded:
            return
        path = list(superseded)[index % len(superseded)]
        chosen = superseded[path]
        append = self.mode == "--append" or (append and self.mode == "--no-append")
        arguments = ["restore", self.site.output, path, *["--append"] * append]
        append = append or footer_of(path)["append"]
        if self.takes_the_time_of_another(chosen, arguments):
            return
        done, before = self.operate(*arguments, fault=fault)
        if done.returncode == 2:
            assert self.held == before
            return
        assert done.returncode == 0 or fault[0] == "kill", done.stderr
        (restored,) = [each for each in self.held if each.delivery == chosen.delivery]
        assert restored.has_moves == chosen.has_moves
        assert self.held - {restored} == {
            each
            for each in before
            if each.delivery != chosen.delivery and (append or each.name != restored.name)
        }
        if undoes and fault[0] != "kill":
            self.follow_the_printed_undo(done, before)
        elif append:
            self.mode = "--append"

    def takes_the_time_of_another(self, chosen, arguments):
        """In the place of a resend, a result gets that file's time, so this record loses it."""
        foretold = call_main(*arguments, "--dry-run").stdout
        return any(
            footer_of(path)["write_id"] in foretold
            for path, each in held_in(self.site.output).items()
            if each.delivery.n == chosen.delivery.n and each.delivery != chosen.delivery
        )

    @precondition(lambda self: self.mode != "--mirror")
    @rule(name=NAMES, fault=FAULTS)
    def restore_all_deliveries_to_a_path(self, name, fault):
        arguments = ["restore", self.site.output, self.site.landing / name, "--append"]
        done, before = self.operate(*arguments, fault=fault)
        assert before <= self.held
        if done.returncode == 0:
            self.mode = "--append"
            superseded = held_in(self.site.output / "superseded").values()
            wanted = {each.delivery for each in superseded if each.name == name}
            assert wanted <= {each.delivery for each in self.held}
        elif self.held != before:
            self.mode = "--append"

    def follow_the_printed_undo(self, done, before):
        command = done.stdout.partition("To undo this: divsub ")[2].splitlines()[0]
        undone, _ = self.operate(*shlex.split(command), fault=("none", 0))
        assert undone.returncode == 0, undone.stderr
        assert self.held == before

    @rule(depth=st.integers(1, 4), fault=FAULTS)
    def walk_back(self, depth, fault):
        """The latest commands can always be undone, the undos among them too."""
        for step in reversed(self.steps[-depth:]):
            for operation_id in step.ids:
                done, _ = self.operate("undo", self.site.output, operation_id, fault=fault)
                if "undone already" in done.stderr:  # its undo's undo was a later step
                    return
                assert done.returncode == 0, done.stderr
            assert self.held == step.before

    @precondition(lambda self: self.steps)
    @rule(index=PICKS, fault=FAULTS)
    def undo_an_earlier_operation(self, index, fault):
        step = self.steps[index % len(self.steps)]
        if len(step.ids) > 1:
            return
        done, before = self.operate("undo", self.site.output, step.ids[0], fault=fault)
        if done.returncode:
            assert "is in the way" in done.stderr or "undone already" in done.stderr
            assert self.held == before
        else:
            written = versions(step.after) - versions(step.before)
            superseded = versions(step.before) - versions(step.after)
            assert versions(self.held) == versions(before) - written + superseded

    @invariant()
    def a_run_would_do_the_right_thing(self):
        """Follow each repair with a run, and then put the output back, so that repairs add up."""
        if self.files and self.has_been_repaired:
            with self.on_trial():
                self.run(("none", 0))

    @contextmanager
    def on_trial(self):
        saved = Path(self.folder.name, "saved")
        shutil.copytree(self.site.output, saved)
        state = self.held, set(self.ever_loaded), list(self.steps)
        yield
        self.held, self.ever_loaded, self.steps = state
        shutil.rmtree(self.site.output)
        saved.rename(self.site.output)

    @invariant()
    def nothing_is_destroyed(self):
        superseded = held_in(self.site.output / "superseded").values()
        assert self.ever_loaded <= {each.delivery for each in [*self.held, *superseded]}


TestRepairs = Repairs.TestCase
TestRepairs.settings = model_settings(10, steps=14)
