"""Faults between divsub and S3, made by a proxy on loopback."""

import os
import re
import subprocess
import sys
import threading
from collections import Counter
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest

from divsub.errors import RunError
from divsub.storage import retry
from divsub.storage.s3 import S3Storage, _FileSystem
from tests.site import parquet

EXPIRED = b"<Error><Code>ExpiredToken</Code><Message>The token has expired.</Message></Error>"


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        proxy = self.server
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.signers.add(re.search(r"Credential=(\w+)", self.headers["Authorization"])[1])
        if proxy.has_expired:
            return self.answer(400, [("Content-Length", len(EXPIRED))], EXPIRED)
        upstream = HTTPConnection(proxy.upstream)
        upstream.request(self.command, self.path, sent, dict(self.headers))
        with upstream.getresponse() as response:
            body = response.read()
        upstream.close()
        if self.command == "GET" and response.status < 300 and "?" not in self.path:
            proxy.downloads[self.path] += 1
            if proxy.downloads[self.path] <= proxy.cuts:
                body = body[: len(body) // 2]
        return self.answer(response.status, response.getheaders(), body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in [*headers, ("Connection", "close")]:
            if name.lower() != "transfer-encoding":  # Ceph sends chunks, which are joined by now
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


@pytest.fixture
def proxy(client, monkeypatch):
    """Cuts the first ``cuts`` downloads of each object in half, or refuses the credentials."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.upstream = urlsplit(client.meta.endpoint_url).netloc
        server.cuts = 0
        server.downloads = Counter()
        server.has_expired = False
        server.signers = set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(retry, "DELAYS", (0, 0, 0))
        _FileSystem.clear_instance_cache()
        yield server
        server.shutdown()
    _FileSystem.clear_instance_cache()


def run(site, bucket):
    return site.run(f"{bucket.url}/in", output=f"{bucket.url}/out")


def test_downloads_and_footers_that_are_cut_short_are_fetched_again(site, bucket, proxy):
    noise = np.random.default_rng(0).integers(0, 2**63, 200_000)
    bucket.put("in/large.parquet", parquet(n=noise % 100, noise=noise))
    for n in range(8):
        bucket.put(f"in/small-{n}.csv", f"n\n{n}\n")
    proxy.cuts = 1
    assert run(site, bucket).files_solved == 9
    proxy.downloads.clear()
    bucket.delete("out/.divsub/footers.cache")
    assert run(site, bucket).files_skipped == 9
    footers = [count for path, count in proxy.downloads.items() if "/results/" in path]
    assert footers == [2] * 9
    assert bucket.positions() == [*noise % 100, *range(8)]


def test_a_step_starts_again_when_the_client_has_given_up(site, bucket, proxy, monkeypatch, caplog):
    monkeypatch.setattr(_FileSystem, "retries", 1)
    bucket.put("in/a.csv", "n\n3\n")
    proxy.cuts = 1
    assert run(site, bucket).files_solved == 1
    assert "trying again" in caplog.text
    assert run(site, bucket).files_skipped == 1


def test_a_download_that_is_always_cut_short_fails_its_file(site, bucket, proxy, monkeypatch):
    monkeypatch.setattr(_FileSystem, "retries", 1)
    bucket.put("in/a.csv", "n\n3\n6\n7\n")
    proxy.cuts = 1000
    (report,) = run(site, bucket).files
    assert "payload is not completed" in report.error
    assert bucket.positions() == []


@pytest.mark.parametrize("request_name", ["kind", "children", "stamp", "open", "read", "remove"])
def test_every_request_names_expired_credentials(bucket, proxy, request_name):
    proxy.has_expired = True
    with pytest.raises(RunError, match="the AWS credentials have expired"):
        getattr(S3Storage(), request_name)(f"{bucket.url}/in/a.csv")


def test_credentials_that_expire_during_a_run_end_it(site, bucket, proxy, monkeypatch):
    def read_and_expire(self, path, read=S3Storage.read):
        content = read(self, path)
        proxy.has_expired = True
        return content

    bucket.put("in/a.csv", "n\n3\n")
    monkeypatch.setattr(S3Storage, "read", read_and_expire)
    with pytest.raises(RunError, match="the AWS credentials have expired"):
        site.run(f"{bucket.url}/in")


SCAN_WITHOUT_BOTO3 = """
import sys
sys.modules["boto3"] = None
from divsub import scan_results
print(scan_results(sys.argv[1]).select("n", "shop").collect().rows())
"""


def test_a_plain_install_scans_results_with_the_profile_of_the_run(site, bucket, proxy):
    bucket.put("in/shop=a%20b/a.csv", "n\n3\n")
    run(site, bucket)
    profiles = site.root / ".aws/credentials"
    profiles.parent.mkdir()
    profiles.write_text(
        "[default]\naws_access_key_id = other\naws_secret_access_key = other\n"
        "[team]\naws_access_key_id = testing\naws_secret_access_key = hunter2\n"
    )
    env = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    env |= {"HOME": site.root, "AWS_SHARED_CREDENTIALS_FILE": profiles, "AWS_PROFILE": "team"}
    env["AWS_METADATA_ENDPOINT"] = env["AWS_ENDPOINT_URL"]  # Polars' last resort stays on loopback
    command = [sys.executable, "-c", SCAN_WITHOUT_BOTO3, f"{bucket.url}/out"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout == "[(3, 'a b')]\n", done.stderr
    assert proxy.signers == {"testing"}
