"""The time and requests of runs and of ``status`` on an output that has many results."""

import io
import json
import logging
import os
import resource
import threading
import time
from contextlib import contextmanager
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from benchmarks.timing import DIVSUB, divsub, heading, once, row
from divsub.catalog.footer_cache import FooterCache
from divsub.catalog.paths import key_of, mirrored, relative_place

SIZES = (3_000, 30_000)
LATENCY = 0.02
FILES_A_DAY = 96


def name_of(number):
    return f"day={number // FILES_A_DAY}/{number}.csv"


def content_of(number):
    return f"n\n{number}\n".encode()


class Folder:
    """A local landing folder and its output."""

    def __init__(self, folder, count):
        self.root = folder / f"old-{count}"
        self.landing = self.root / "in"
        self.output = self.root / "out"
        for number in range(count):
            self.deliver(number)
        once(divsub(self.landing, self.output))
        once(divsub(self.landing, self.output))  # this one caches the footers

    def deliver(self, number):
        path = self.landing / name_of(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content_of(number))


class Bucket:
    """The same in moto. One result is solved, and the others are put straight into the server."""

    def __init__(self, count):
        self.backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self.name = f"old-{count}"
        self.landing = f"s3://{self.name}/in"
        self.output = f"s3://{self.name}/out"
        self.backend.create_bucket(self.name, "us-east-1")
        self.deliver(0)
        once(divsub(self.landing, self.output))
        (key,) = (key for key in self.backend.get_bucket(self.name).keys if "/results/" in key)
        model = pq.ParquetFile(pa.BufferReader(self.backend.get_object(self.name, key).value))
        table = model.read()
        record = json.loads(model.metadata.metadata[b"divsub"])
        cache = FooterCache.read(self.output)
        for number in range(1, count):
            self._add_result(number, table, record, cache)
        cache.save()

    def deliver(self, number):
        return self.backend.put_object(self.name, f"in/{name_of(number)}", content_of(number))

    def _add_result(self, number, table, record, cache):
        source = f"{self.landing}/{name_of(number)}"
        key = key_of(source)
        own = {
            "source": source,
            "name": name_of(number),
            "place": relative_place(source, self.output),
            "size": len(content_of(number)),
            "version": self.deliver(number).etag.strip('"'),
            "fingerprint": key * 2,
            "sequence": {key: 1},
            "write_id": key,
        }
        text = json.dumps(record | own)
        file = io.BytesIO()
        pq.write_table(table.replace_schema_metadata({"divsub": text}), file)
        path = f"results/{mirrored(self.landing, name_of(number), key)}"
        stored = self.backend.put_object(self.name, f"out/{path}", file.getvalue())
        cache.put(f"{self.output}/{path}", stored.size, stored.etag.strip('"'), text)


@contextmanager
def slow_s3():
    """Serve moto on loopback, and yield a list that gets the method of each request."""
    requests = []
    moto = DomainDispatcherApplication(create_backend_app)

    def delayed(environment, respond):
        time.sleep(LATENCY)
        requests.append(environment["REQUEST_METHOD"])
        return moto(environment, respond)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, delayed, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    with patch.dict(os.environ, settings):
        yield requests
    server.shutdown()


def commands(place, count):
    """Yield each command's name and arguments, after preparing for it."""
    yield "`run`, nothing to do", divsub(place.landing, place.output)
    place.deliver(count)
    yield "`run`, one new file", divsub(place.landing, place.output)
    yield "`status --max-age 2h`", [DIVSUB, "status", place.output, "--max-age", "2h"]


def processor_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    once(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder, options):
    columns = ("Local, processor s", "S3, processor s", "S3 requests")
    heading("An old output", "Results", "Command", *columns)
    with slow_s3() as requests:
        for size in SIZES:
            count = max(int(size * options.scale), 1)
            local = commands(Folder(folder, count), count)
            remote = commands(Bucket(count), count)
            for (name, on_disk), (_, on_s3) in zip(local, remote, strict=True):
                requests.clear()
                seconds = processor_seconds(on_disk), processor_seconds(on_s3)
                row(f"{count:,}", name, *seconds, len(requests))
