import subprocess
import sys
import time

import pytest

from divsub.errors import RunError
from divsub.storage import lease, write_file
from divsub.storage.base import LOCK_LOST
from divsub.storage.s3 import S3Storage
from tests.processes import until

LOCK = "out/.divsub/lock"

WORKER = """
import sys
from divsub.storage import lease, storage_for

output, token, seconds = sys.argv[1:]
lease.LEASE_SECONDS = float(seconds)
storage_for(output).confirm_claim(output, token)
"""


def new_lease(bucket, call=None):
    return lease.Lease(call or S3Storage()._call, f"{bucket.url}/{LOCK}")


def refusal_of_worker(bucket, token):
    """Return the error that `confirm_claim` gives in another process, or an empty text."""
    command = [sys.executable, "-c", WORKER, f"{bucket.url}/out", token, str(lease.LEASE_SECONDS)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120).stderr


def test_a_second_run_waits_for_a_holder_that_renews(bucket, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 3)
    with new_lease(bucket).held(pytest.fail):
        time.sleep(5)
        assert not new_lease(bucket)._take()
    assert new_lease(bucket)._take()


def test_a_second_run_outlasts_a_stalled_holder_which_then_stops(bucket, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 2)
    stalled = new_lease(bucket)
    assert stalled._take()
    with new_lease(bucket).held(lambda: None), pytest.raises(RunError, match="has lost the lock"):
        stalled.confirm()


@pytest.mark.parametrize("accepted", ["quoted", "bare", "neither"])
def test_the_lock_works_with_either_form_of_etag_or_fails(bucket, accepted):
    """AWS documents the quoted form, and Ceph takes only the bare one."""

    def call(method, url, **arguments):
        if etag := arguments.get("IfMatch"):
            form = "quoted" if etag.startswith('"') else "bare"
            # The server behind this gets the bare form, which both moto and Ceph take.
            arguments["IfMatch"] = etag.strip('"') if form == accepted else "other"
        return S3Storage()._call(method, url, **arguments)

    bucket.put(LOCK, "free")
    if accepted == "neither":
        with pytest.raises(RunError, match="is free, but the service refuses"):
            new_lease(bucket, call)._take()
    else:
        assert new_lease(bucket, call)._take()


@pytest.mark.parametrize("ignored", ["IfNoneMatch", "IfMatch"])
def test_a_lock_that_would_exclude_nobody_is_refused(bucket, ignored):
    def call(method, url, **arguments):
        arguments.pop(ignored, None)
        return S3Storage()._call(method, url, **arguments)

    with (
        pytest.raises(RunError, match="the service ignores conditional writes"),
        new_lease(bucket, call).held(pytest.fail),
    ):
        pass
    assert new_lease(bucket)._take()


def test_a_worker_is_accepted_only_while_its_run_holds_the_lock(bucket):
    with S3Storage().claim(f"{bucket.url}/out", pytest.fail) as token:
        assert refusal_of_worker(bucket, token) == ""
    assert LOCK_LOST in refusal_of_worker(bucket, token)
    with S3Storage().claim(f"{bucket.url}/out", pytest.fail):
        assert LOCK_LOST in refusal_of_worker(bucket, token)


def test_a_worker_is_refused_once_its_run_stops_renewing(bucket, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 2)
    monkeypatch.setattr(lease.Lease, "_keep_renewed", lambda *_: None)
    with S3Storage().claim(f"{bucket.url}/out", pytest.fail) as token:
        time.sleep(2)
        assert LOCK_LOST in refusal_of_worker(bucket, token)


def test_a_deleted_lock_is_named_and_stops_writes_at_the_next_renewal(bucket, monkeypatch):
    def refusal():
        try:
            S3Storage().remove(f"{bucket.url}/out/results/a.parquet")
        except RunError as error:
            return str(error)

    monkeypatch.setattr(lease, "LEASE_SECONDS", 1000)
    monkeypatch.setattr(lease, "_RENEWALS", 5000)
    cause = f"the lock {bucket.url}/{LOCK} was deleted during this run"
    with S3Storage().claim(f"{bucket.url}/out", pytest.fail) as token:
        bucket.delete(LOCK)
        assert cause in until(refusal)
        assert cause in refusal_of_worker(bucket, token)
    assert bucket.keys_below("out/") == []


def test_a_lock_deleted_just_before_its_renewal_is_not_taken_for_a_missing_bucket(bucket):
    def call(method, url, **arguments):
        if "IfMatch" in arguments:
            bucket.delete(LOCK)
        return S3Storage()._call(method, url, **arguments)

    holder = new_lease(bucket, call)
    assert holder._take()
    with pytest.raises(RunError, match="has lost the lock"):
        holder._renew()


def test_a_run_that_has_lost_the_lock_neither_publishes_nor_copies(bucket, monkeypatch):
    storage = S3Storage()
    output = f"{bucket.url}/out"
    bucket.put("out/results/a.parquet", "old")
    with storage.claim(output, pytest.fail):
        bucket.client.put_object(Bucket=bucket.name, Key=LOCK, Metadata={"holder": "another"})
        monkeypatch.setattr(lease, "LEASE_SECONDS", 0)  # as if this run had stalled meanwhile
        with pytest.raises(RunError, match="has lost the lock"):
            write_file(f"{output}/results/a.parquet", "new", output)
        with pytest.raises(RunError, match="has lost the lock"):
            storage.copy(f"{output}/results/a.parquet", f"{output}/results/b.parquet", output)
    assert bucket.keys_below("out/results/") == ["out/results/a.parquet"]
    assert bucket.get("out/results/a.parquet") == b"old"
