"""Files on S3. Credentials, region and endpoint come from the usual AWS settings.

Nothing here asks about a bucket as a whole, which credentials for one prefix may not do.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, BinaryIO, ClassVar, Literal, cast

import s3fs
from fsspec.asyn import sync, sync_wrapper
from s3fs.errors import translate_boto_error

from ..errors import RunError
from .base import WORK_FOLDER, ArchivedError, Draft, Entry, Receipt, Stamp, Storage
from .lease import Lease, error_code

_MOST_PARTS = 10_000
_SMALLEST_PART = 16 << 20
_COLD_STORAGE = ("GLACIER", "DEEP_ARCHIVE")
_DEFAULT_ENDPOINT = re.compile(r"https://s3\.([\w-]+\.)?amazonaws\.com")
_CREDENTIALS_SECONDS = 60
"""How long Polars may keep credentials. botocore renews them ten minutes before they expire."""


def _bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def _stamp(size: int, details: dict[str, Any]) -> Stamp:
    """Return a stamp in whole seconds, because only listings have fractions of a second."""
    modified = int(details["LastModified"].timestamp()) * 10**9
    return Stamp(size, modified, details["ETag"].strip('"'))


def _file_entry(listed: dict[str, Any]) -> Entry:
    return Entry(
        listed["Key"].rpartition("/")[2],
        is_folder=False,
        stamp=_stamp(listed["Size"], listed),
        is_archived=listed.get("StorageClass") in _COLD_STORAGE,
    )


def _in_order(entries: list[Entry]) -> list[Entry]:
    """Sort a folder's entries, and drop the file without a name that only marks the folder."""
    return sorted(entry for entry in entries if entry.name or entry.is_folder)


class _FileSystem(s3fs.S3FileSystem):  # type: ignore[misc]
    """s3fs, with keys taken exactly as they are, and with errors that name their cause."""

    def split_path(self, path: str) -> tuple[str, str, None]:
        return *_bucket_and_key(path), None  # s3fs would cut a key at "?versionId="

    async def _call_s3(self, method: str, *defaults: Any, **arguments: Any) -> Any:
        try:
            return await super()._call_s3(method, *defaults, **arguments)
        except OSError as error:
            code = error_code(error)
            place = {name: arguments.get(name) for name in ("Bucket", "Key")}
            url = "s3://{Bucket}/{Key}".format(**place)
            if code == "ExpiredToken":
                raise RunError("the AWS credentials have expired; renew them") from None
            if code == "InvalidObjectState" and method == "get_object":
                raise ArchivedError(f"{url} is archived; have S3 restore it first") from error
            if method in ("upload_part_copy", "complete_multipart_upload"):
                with suppress(Exception):  # s3fs would leave the parts, which are billed
                    await super()._call_s3(
                        "abort_multipart_upload", **place, UploadId=arguments["UploadId"]
                    )
            # Credentials that may list only one prefix can get a 403 for a key that is missing.
            is_denied = code in ("403", "AccessDenied") and method in ("get_object", "head_object")
            if is_denied and await self._is_unlisted(arguments["Bucket"], arguments["Key"]):
                raise FileNotFoundError(f"{url} does not exist") from error
            if method == "head_object" and code == "400":
                # The answer to HEAD has no body. The answer to GET says what is wrong.
                await self._call_s3("get_object", **arguments, Range="bytes=0-0")
            cause: Any = error.__cause__
            if code and not cause.response["Error"].get("Message"):  # Ceph gives only the code
                raise translate_boto_error(cause, f"S3 answered {code}") from cause
            raise

    call_s3 = sync_wrapper(_call_s3)

    async def current_credentials(self) -> Any:
        return await (await self.session.get_credentials()).get_frozen_credentials()

    async def _is_unlisted(self, bucket: str, key: str) -> bool:
        """Return whether a listing proves that there is no such key."""
        with suppress(PermissionError):
            page = await self._call_s3("list_objects_v2", Bucket=bucket, Prefix=key, MaxKeys=1)
            return all(listed["Key"] != key for listed in page.get("Contents", []))
        return False


class _Upload(s3fs.S3File):  # type: ignore[misc]
    """A file to write, which keeps the ETag that the service gives it."""

    etag = ""

    def _call_s3(self, method: str, *defaults: Any, **arguments: Any) -> Any:
        answer = super()._call_s3(method, *defaults, **arguments)
        if method in ("put_object", "complete_multipart_upload"):
            self.etag = answer.get("ETag", "").strip('"')
        return answer


class S3Storage(Storage):
    """S3, and the services that imitate it. A folder is the prefix of some keys."""

    is_remote = True
    scheme = "s3:/"

    _leases: ClassVar[dict[str, Lease]] = {}
    """The leases of the outputs that this process has locked."""

    def __init__(self) -> None:
        # A cached listing would hide new objects. Cloudflare R2 needs upload parts of equal size.
        # With any more concurrency, s3fs would ask for an object's size before each download.
        self._s3 = _FileSystem(use_listings_cache=False, fixed_upload_size=True, max_concurrency=1)

    def _call(self, method: str, url: str, **arguments: Any) -> Any:
        bucket, key = _bucket_and_key(url)
        return self._s3.call_s3(method, Bucket=bucket, Key=key, **arguments)

    def _list(self, folder: str, **arguments: Any) -> Any:
        bucket, prefix = _bucket_and_key(f"{folder}/")
        return self._s3.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **arguments)

    def _pages(self, folder: str, **arguments: Any) -> Iterator[Any]:
        page = self._list(folder, **arguments)
        yield page
        while page.get("IsTruncated"):
            page = self._list(folder, **arguments, ContinuationToken=page["NextContinuationToken"])
            yield page

    def absolute(self, path: str) -> str:
        return path.rstrip("/")

    resolve = absolute

    def kind(self, path: str) -> Literal["file", "folder"] | None:
        # Credentials for `prefix/*` may not ask about `prefix`; the listing then decides.
        with suppress(FileNotFoundError, PermissionError):
            # A key that ends in a slash only marks a folder.
            if _bucket_and_key(path)[1].rpartition("/")[2] and self._call("head_object", path):
                return "file"
        return "folder" if self.is_folder(path) else None

    def is_folder(self, path: str) -> bool:
        with suppress(FileNotFoundError):
            page = self._list(path, Delimiter="/", MaxKeys=1)
            return "Contents" in page or "CommonPrefixes" in page
        return False

    def children(self, folder: str) -> list[Entry]:
        entries: list[Entry] = []
        for page in self._pages(folder, Delimiter="/"):
            entries += map(_file_entry, page.get("Contents", []))
            entries += [
                Entry(p["Prefix"].split("/")[-2], True) for p in page.get("CommonPrefixes", [])
            ]
        return _in_order(entries)

    def tree(self, folder: str, most_requests: int | None = None) -> dict[str, list[Entry]] | None:
        listings: dict[str, list[Entry]] = {}
        prefix = _bucket_and_key(f"{folder}/")[1]
        for page in islice(self._pages(folder), most_requests):
            for listed in page.get("Contents", []):
                path = folder
                for name in listed["Key"].removeprefix(prefix).split("/")[:-1]:
                    if f"{path}/{name}" not in listings:
                        listings.setdefault(path, []).append(Entry(name, True))
                    path = f"{path}/{name}"
                listings.setdefault(path, []).append(_file_entry(listed))
            if not page.get("IsTruncated"):
                return {path: _in_order(entries) for path, entries in listings.items()}
        return None

    def stamp(self, path: str) -> Stamp:
        details = self._call("head_object", path)
        return _stamp(details["ContentLength"], details)

    def age(self, path: str, stamp: Stamp) -> float:
        return time.time() - stamp.modified / 10**9

    def open_for_writing(self) -> set[str]:
        return set()

    def is_unmodified_since_publish(self, path: str) -> bool:
        return True  # the service protects stored objects from damage; see also `FooterCache`

    def open(self, path: str, *, sequential: bool = False) -> BinaryIO:
        ahead = 8 << 20 if sequential else 1 << 16  # read-ahead would be wasted at each seek
        return cast(BinaryIO, self._s3.open(path, "rb", block_size=ahead, cache_type="readahead"))

    def read(self, path: str) -> bytes:
        return cast(bytes, self._s3.cat_file(path))

    def tail(self, path: str, count: int) -> bytes:
        try:
            return cast(bytes, self._s3.cat_file(path, start=-count))
        except OSError as error:
            if error_code(error) == "InvalidRange":
                return b""  # some services refuse a range request on an empty object
            raise

    def polars_options(self) -> dict[str, Any]:
        """By itself, Polars follows a profile only if boto3 is installed."""
        client = self._s3.s3.meta
        service = {"aws_endpoint_url": client.endpoint_url, "aws_region": client.region_name}
        # On AWS, a bucket may be in another region than the client's, which Polars finds out.
        is_aws = _DEFAULT_ENDPOINT.fullmatch(client.endpoint_url)
        return {"storage_options": None if is_aws else service, "credential_provider": _credentials}

    @contextmanager
    def draft(self, path: str, output: str, most_bytes: int = 0) -> Iterator[Draft]:
        part = max(_SMALLEST_PART, most_bytes // _MOST_PARTS + 1)
        file = _Upload(self._s3, path, "wb", block_size=part)

        def publish() -> Receipt:
            self._confirm_own_claim(path)
            size = file.tell()
            file.close()  # the upload becomes visible only with this request
            return Receipt(size, file.etag)

        try:
            yield Draft(file.write, publish)
        finally:
            if not file.closed or file.buffer is not None:
                file.closed = True  # otherwise garbage collection would complete the upload
                with suppress(Exception):
                    file.discard()

    def copy(self, path: str, to: str, output: str = "") -> None:
        self._confirm_own_claim(to)
        self._s3.cp_file(path, to)

    def move(self, path: str, to: str) -> None:
        self.copy(path, to)
        self.remove(path)

    def sync(self, folder: str) -> None:
        """Do nothing, because S3 has stored every write that it has acknowledged."""

    def remove(self, path: str) -> None:
        self._confirm_own_claim(path)
        self._call("delete_object", path)

    @contextmanager
    def claim(self, output: str, on_wait: Callable[[], None]) -> Iterator[str]:
        lease = self._lease(output)
        with lease.held(on_wait) as token:
            self._leases[output] = lease
            try:
                yield token
            finally:
                del self._leases[output]

    def confirm_claim(self, output: str, token: str) -> None:
        if output not in self._leases:  # in the holder's process, each write confirms the lease
            self._lease(output).confirm_holder(token)

    def _lease(self, output: str) -> Lease:
        return Lease(self._call, f"{output}/{WORK_FOLDER}/lock")

    def _confirm_own_claim(self, path: str) -> None:
        for output, lease in list(self._leases.items()):
            if path.startswith(f"{output}/"):
                lease.confirm()


def _credentials() -> tuple[dict[str, str], int]:
    """Return the credentials that a request would use now, and when Polars must ask again."""
    files = S3Storage()._s3
    keys = sync(files.loop, files.current_credentials)
    named = {"aws_access_key_id": keys.access_key, "aws_secret_access_key": keys.secret_key}
    if keys.token:
        named["aws_session_token"] = keys.token
    return named, int(time.time()) + _CREDENTIALS_SECONDS
