import errno
import fcntl
import os
import time
from unittest.mock import Mock

import pytest

from divsub.storage import write_file
from divsub.storage.local import LocalStorage

FULL_SYNC = 51


@pytest.fixture
def syncs(monkeypatch, tmp_path):
    """The syncs that are asked for, on a system that has F_FULLFSYNC as macOS does."""
    calls = []
    (tmp_path / ".divsub").mkdir()
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", FULL_SYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    return calls


def refuse_full_sync(monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "fcntl", refuse)


def test_files_and_folders_get_a_full_sync_where_there_is_one(tmp_path, syncs):
    write_file(f"{tmp_path}/a", "text", str(tmp_path))
    LocalStorage().sync(str(tmp_path))
    assert syncs == [FULL_SYNC, FULL_SYNC]


def test_a_share_without_full_sync_gets_a_plain_one(tmp_path, syncs, monkeypatch):
    refuse_full_sync(monkeypatch, errno.ENOTSUP)
    write_file(f"{tmp_path}/a", "text", str(tmp_path))
    assert syncs == ["fsync"]


def test_a_full_sync_that_fails_publishes_nothing(tmp_path, syncs, monkeypatch):
    refuse_full_sync(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output error"):
        write_file(f"{tmp_path}/a", "text", str(tmp_path))
    assert not (tmp_path / "a").exists()


def test_an_early_sync_that_fails_is_not_made_good_by_a_second_one(tmp_path, syncs, monkeypatch):
    with LocalStorage().draft(f"{tmp_path}/a", str(tmp_path)) as draft:
        draft.write(b"text")
        with monkeypatch.context() as failing:
            refuse_full_sync(failing, errno.EIO)
            draft.sync()
        with pytest.raises(OSError, match="Input/output error"):
            draft.publish()
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize(("later", "count"), [(b"", 1), (b"more", 2)])
def test_a_draft_is_synced_again_only_if_it_has_grown(tmp_path, syncs, later, count):
    with LocalStorage().draft(f"{tmp_path}/a", str(tmp_path)) as draft:
        draft.write(b"text")
        draft.sync()
        draft.write(later)
        draft.publish()
    assert syncs == [FULL_SYNC] * count


@pytest.mark.parametrize(("number", "status"), [(errno.EINVAL, 0), (errno.EPERM, 1)])
def test_a_share_that_cannot_sync_a_folder_is_loaded_but_other_errors_count(
    site, monkeypatch, number, status
):
    def refuse_folders(descriptor):
        if os.path.isdir(descriptor):
            raise OSError(number, os.strerror(number))

    monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)
    monkeypatch.setattr(os, "fsync", refuse_folders)
    site.put("a.csv", "n\n3\n")
    assert site.call().returncode == status


def test_a_lock_that_an_smb_share_reports_as_denied_is_waited_for(tmp_path, monkeypatch):
    errors = [OSError(errno.EACCES, "Permission denied"), None]
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=errors))
    on_wait = Mock()
    with LocalStorage().claim(str(tmp_path), on_wait):
        on_wait.assert_called_once()


def test_a_file_system_without_locks_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(errno.ENOLCK, "No locks")))
    with pytest.raises(OSError, match="No locks"), LocalStorage().claim(str(tmp_path), pytest.fail):
        pass


def test_a_stamp_is_taken_only_once_a_further_write_would_change_it(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("n\n3\n")
    LocalStorage().stamp(str(path))
    coarsest_linux_tick = 10_000_000
    assert time.time_ns() > path.stat().st_ctime_ns + coarsest_linux_tick


def test_an_earlier_runs_worker_cannot_publish_once_the_next_run_has_the_lock(tmp_path):
    storage = LocalStorage()
    (tmp_path / ".divsub").mkdir()
    with storage.draft(f"{tmp_path}/a", str(tmp_path)) as draft:
        draft.write(b"late")
        with storage.claim(str(tmp_path), pytest.fail), pytest.raises(FileNotFoundError):
            draft.publish()
    assert not (tmp_path / "a").exists()


def test_a_file_is_moved_over_its_own_copy(tmp_path):
    (tmp_path / "a").write_text("rows")
    LocalStorage().copy(f"{tmp_path}/a", f"{tmp_path}/b", str(tmp_path))
    LocalStorage().move(f"{tmp_path}/a", f"{tmp_path}/b")
    assert [path.name for path in tmp_path.iterdir()] == ["b"]


def test_a_result_is_superseded_on_a_file_system_without_hard_links(site, monkeypatch):
    def refuse(path, to):
        raise PermissionError

    monkeypatch.setattr("os.link", refuse)
    for n in (3, 4):
        site.solve("a.csv", f"n\n{n}\n")
    assert site.superseded() == [3]
