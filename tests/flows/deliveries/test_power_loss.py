"""The order of syncs and renames, which decides what is left after a power loss."""

import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest


class Sync(NamedTuple):
    inode: int


class Rename(NamedTuple):
    inode: int
    target: Path


@pytest.fixture
def calls(monkeypatch):
    """Each sync of a file or folder, and each rename, in order. A hard link counts as one."""
    made = []

    def fsync(descriptor, fsync=os.fsync):
        fsync(descriptor)
        made.append(Sync(os.fstat(descriptor).st_ino))

    def rename(call, path, target):
        call(path, target)
        made.append(Rename(os.stat(target).st_ino, Path(target)))

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(os, "replace", partial(rename, os.replace))
    monkeypatch.setattr(os, "link", partial(rename, os.link))
    return made


def sync_of(path):
    return Sync(path.stat().st_ino)


def rename_into(folder, calls):
    """Return the index of the only rename into a folder."""
    renames = (at for at, call in enumerate(calls) if isinstance(call, Rename))
    (index,) = (at for at in renames if calls[at].target.parent == folder)
    return index


@pytest.mark.parametrize("folder", ["results", "rejects"])
def test_a_file_is_synced_before_its_rename(site, calls, folder):
    site.solve("a.csv", "n\n3\nx\n")
    (file,) = (site.output / folder).iterdir()
    assert sync_of(file) in calls[: rename_into(file.parent, calls)]


def test_a_new_result_is_safe_before_another_is_superseded(site, calls):
    os.remove(site.solve("a.csv", "n\n3\n").source)
    site.put("b.csv", "n\n6\n")
    calls.clear()
    site.run(mirror=True)
    published = rename_into(site.output / "results", calls)
    superseded = rename_into(site.output / "superseded/results", calls)
    assert sync_of(site.output / "results") in calls[published:superseded]


def test_the_superseded_copy_is_safe_before_its_original_is_replaced(site, calls):
    site.solve("a.csv", "n\n3\n")
    calls.clear()
    site.solve("a.csv", "n\n6\n")
    copied = rename_into(site.output / "superseded/results", calls)
    replaced = rename_into(site.output / "results", calls)
    assert sync_of(site.output / "superseded/results") in calls[copied:replaced]


def test_rejects_are_safe_before_their_result_and_in_sight_only_after_it(site, calls):
    site.solve("a.csv", "n\n3\nx\n")
    published = rename_into(site.output / "results", calls)
    shown = rename_into(site.output / "rejects", calls)
    set_aside = next(
        call for call in calls if isinstance(call, Rename) and call.inode == calls[shown].inode
    )
    assert sync_of(set_aside.target.parent) in calls[calls.index(set_aside) : published]
    assert sync_of(site.output / "results") in calls[published:shown]
    assert sync_of(site.output / "rejects") in calls[shown:]
