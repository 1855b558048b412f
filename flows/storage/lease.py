"""A lock on S3: an object that is written conditionally, and expires unless it is renewed."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

from ..errors import RunError
from .base import LOCK_LOST
from .retry import with_retries

LEASE_SECONDS = 30.0
_RENEWALS = 6
"""How often a lease is renewed within `LEASE_SECONDS`."""
_MOST_REFUSALS = 3


class Lease:
    """The lock object's metadata names its holder. A released lock stays, and names nobody."""

    def __init__(self, call: Callable[..., Any], url: str) -> None:
        self._call = call
        self._url = url
        self._holder = uuid.uuid4().hex
        self._etag = ""
        self._renewed = 0.0
        self._refused_etag = ""
        self._refusals = 0
        self._writing = threading.Lock()

    @contextmanager
    def held(self, on_wait: Callable[[], None]) -> Iterator[str]:
        """Take the lease and keep it renewed. Yield the holder's token."""
        waited = False
        done = threading.Event()
        while not with_retries(self._take):
            if not waited:
                on_wait()
            waited = True
            time.sleep(1)

        def keep_renewed() -> None:
            while not done.wait(LEASE_SECONDS / _RENEWALS):
                with suppress(Exception):  # `confirm` checks the lease before the next commit
                    self._take(only_if_ours=True)

        renewer = threading.Thread(target=keep_renewed, daemon=True)
        renewer.start()
        try:
            yield self._holder
        finally:
            done.set()
            with self._writing, suppress(Exception):  # the lease expires by itself
                self._holder = ""
                self._replace(self._etag)

    def confirm(self) -> None:
        """Stop a run that was held up for so long that another took over."""
        overdue = time.time() - self._renewed > LEASE_SECONDS / 2
        if overdue and not self._take(only_if_ours=True):
            raise RunError(LOCK_LOST)

    def confirm_holder(self, token: str) -> None:
        """Stop a worker whose run no longer holds the lease, or no longer renews it."""
        holder, age, _ = self._read()
        if holder != token or age > LEASE_SECONDS / 2:
            raise RunError(LOCK_LOST)

    def _read(self) -> tuple[str | None, float, str]:
        """Return the lock's holder, the seconds since it was renewed, and its ETag."""
        head = self._call("head_object", self._url)
        holder = {key.lower(): value for key, value in head["Metadata"].items()}.get("holder")
        # Both times come from the service, so the clocks of the machines need not agree.
        now = parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"][:29])
        return holder, (now - head["LastModified"]).total_seconds(), head["ETag"]

    def _take(self, *, only_if_ours: bool = False) -> bool:
        with self._writing:
            if not only_if_ours and self._write(IfNoneMatch="*"):
                return True
            holder, age, etag = self._read()
            free = not holder or age > LEASE_SECONDS
            ours = holder == self._holder
            if not ours and (only_if_ours or not free):
                return False
            if self._replace(etag):
                return True
            # Another run that got there first would have changed the ETag.
            self._refusals = self._refusals + 1 if etag == self._refused_etag else 1
            self._refused_etag = etag
            if self._refusals >= _MOST_REFUSALS:
                raise RunError(
                    f"the lock {self._url} is free, but the service refuses conditional writes "
                    "(If-Match) to it; use a service that supports them, or a local output"
                )
            return False

    def _replace(self, etag: str) -> bool:
        """Write if the object has this ETag. AWS documents it in quotes, and Ceph needs it bare."""
        return self._write(IfMatch=etag) or self._write(IfMatch=etag.strip('"'))

    def _write(self, **condition: str) -> bool:
        started = time.time()
        content = uuid.uuid4().hex.encode()  # a new ETag each time
        metadata = {"holder": self._holder} if self._holder else {}
        try:
            done = self._call("put_object", self._url, Body=content, Metadata=metadata, **condition)
        except FileNotFoundError:
            raise RunError(f"the bucket {self._url.split('/')[2]} does not exist") from None
        except OSError as error:
            answer = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
            if answer.get("HTTPStatusCode") in (409, 412):
                return False
            raise
        self._etag = done["ETag"]
        self._renewed = started
        return True
