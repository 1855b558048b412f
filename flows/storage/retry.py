"""Try again after a transient I/O error."""

import errno
import logging
import time
from collections.abc import Callable
from typing import TypeVar

from ..errors import describe, printable

_T = TypeVar("_T")

DELAYS = (0.5, 2.0, 8.0)
"""Seconds before each further try."""

_TRANSIENT_NAMES = {"ClientPayloadError", "ConnectionError", "HTTPClientError", "TimeoutError"}
"""Errors are matched by name, so that local runs need not import the S3 client."""

_TRANSIENT_NUMBERS = {
    *(errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.ETIMEDOUT),
    *(errno.EMFILE, errno.ENFILE),
    *(errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH),
    getattr(errno, "EREMOTEIO", errno.EIO),  # s3fs's word for an HTTP 500
}


def is_transient(error: Exception) -> bool:
    """Return whether an error is a network or device fault, which a retry may fix."""
    if isinstance(error, OSError) and error.errno in _TRANSIENT_NUMBERS:
        return True
    return any(kind.__name__ in _TRANSIENT_NAMES for kind in type(error).__mro__)


def with_retries(work: Callable[[], _T]) -> _T:
    """Return ``work()``, which must be safe to start over."""
    for delay in DELAYS:
        try:
            return work()
        except Exception as error:
            if not is_transient(error):
                raise
            cause = printable(describe(error), 300)
            logging.getLogger("divsub").warning("%s; trying again in %g s", cause, delay)
        time.sleep(delay)
    return work()
