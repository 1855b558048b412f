"""A lock on S3: an object that is written conditionally, and expires unless it is renewed."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

from ..errors import RunError, describe
from .base import LOCK_LOST
from .retry import is_transient, with_retries

LEASE_SECONDS = 30.0
_RENEWALS = 6
"""How often a lease is renewed within `LEASE_SECONDS`."""
_WAY_OUT = "use a service that supports them, or a local output"
_NO_CONDITIONAL_WRITES = f"the service refuses conditional writes to it; {_WAY_OUT}"


def error_code(error: OSError) -> str | None:
    """Return the service's name for an error, such as ``NoSuchKey``."""
    answer: Any = getattr(error.__cause__, "response", None)
    return answer["Error"].get("Code") if answer else None


class Lease:
    """The lock object's metadata names its holder. A released lock stays, and names nobody."""

    def __init__(self, call: Callable[..., Any], url: str) -> None:
        self._call = call
        self._url = url
        self._holder = uuid.uuid4().hex
        self._etag = ""
        self._renewed = 0.0
        self._writing = threading.Lock()

    @contextmanager
    def held(self, on_wait: Callable[[], None]) -> Iterator[str]:
        """Take the lease and keep it renewed. Yield the holder's token."""
        if not with_retries(self._take):
            on_wait()
            while not with_retries(self._take):
                time.sleep(1)
        done = threading.Event()
        try:
            with_retries(self._check_conditions)
            threading.Thread(target=self._keep_renewed, args=[done], daemon=True).start()
            yield self._holder
        finally:
            done.set()
            with self._writing, suppress(Exception):  # the lease expires by itself
                self._holder = ""
                self._replace(self._etag)

    def confirm(self) -> None:
        """Stop a run that was held up for so long that another took over."""
        if time.time() - self._renewed > LEASE_SECONDS / 2:
            self._renew()

    def confirm_holder(self, token: str) -> None:
        """Stop a worker whose run no longer holds the lease, or no longer renews it."""
        holder, age, _ = self._read()
        if holder != token or age > LEASE_SECONDS / 2:
            raise RunError(LOCK_LOST)

    def _read(self) -> tuple[str | None, float, str]:
        """Return the lock's holder, the seconds since it was renewed, and its ETag."""
        try:
            head = self._call("head_object", self._url)
        except FileNotFoundError:
            raise RunError(
                f"the lock {self._url} was deleted during this run, perhaps by a clean-up job or "
                "a lifecycle rule; run again"
            ) from None
        holder = {key.lower(): value for key, value in head["Metadata"].items()}.get("holder")
        # Both times come from the service, so the clocks of the machines need not agree.
        now = parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"][:29])
        return holder, (now - head["LastModified"]).total_seconds(), head["ETag"]

    def _take(self) -> bool:
        if self._write(IfNoneMatch="*"):
            return True
        holder, age, etag = self._read()
        # The holder may be this one, if the answer to its write was lost.
        if holder and holder != self._holder and age <= LEASE_SECONDS:
            return False
        if self._replace(etag):
            return True
        if self._read()[2] == etag:  # another run that got there first would have changed it
            raise RunError(f"the lock {self._url} is free, but {_NO_CONDITIONAL_WRITES}")
        return False

    def _check_conditions(self) -> None:
        """Try the writes by which another run would take the lock. Both must be refused."""
        if self._write(IfNoneMatch="*") or self._write(IfMatch=uuid.uuid4().hex):
            raise RunError(
                f"the lock {self._url} would not keep another run out, because the service "
                f"ignores conditional writes; {_WAY_OUT}"
            )

    def _keep_renewed(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / _RENEWALS):
            try:
                self._renew()
            except Exception:
                self._renewed = 0.0  # so that `confirm` tries again before the next write

    def _renew(self) -> None:
        with self._writing:
            holder, _, etag = self._read()
            if holder != self._holder or not self._replace(etag):
                raise RunError(LOCK_LOST)

    def _replace(self, etag: str) -> bool:
        """Write if the object has this ETag. AWS documents it in quotes, and Ceph needs it bare."""
        return self._write(IfMatch=etag) or self._write(IfMatch=etag.strip('"'))

    def _write(self, **condition: str) -> bool:
        started = time.time()
        content = uuid.uuid4().hex.encode()  # a new ETag each time
        metadata = {"holder": self._holder} if self._holder else {}
        try:
            done = self._call("put_object", self._url, Body=content, Metadata=metadata, **condition)
        except OSError as error:
            if error_code(error) == "NoSuchBucket":
                raise RunError(f"the bucket {self._url.split('/')[2]} does not exist") from None
            if error_code(error) in ("PreconditionFailed", "NoSuchKey"):
                return False
            if error_code(error) in ("NotImplemented", "501"):
                raise RunError(
                    f"a run needs the lock {self._url}, but {_NO_CONDITIONAL_WRITES}"
                ) from None
            if is_transient(error):
                raise
            raise RunError(f"cannot write the lock {self._url}: {describe(error)}") from None
        self._etag = done["ETag"]
        self._renewed = started
        return True
