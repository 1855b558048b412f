"""A bucket on a loopback server."""

import io
import os

import boto3
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

from divsub.storage.s3 import _FileSystem


@pytest.fixture(scope="module")
def client():
    """A client of moto's server, or of the loopback server in S3_TEST_ENDPOINT."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = os.environ.get(
        "S3_TEST_ENDPOINT", "http://{}:{}".format(*server.get_host_and_port())
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        _FileSystem.clear_instance_cache()
        yield boto3.client("s3")
    server.stop()


class Bucket:
    def __init__(self, client):
        self.client, self.name = client, f"test-{os.urandom(6).hex()}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys_below(self, prefix):
        listing = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix)
        return [item["Key"] for item in listing.get("Contents", [])]

    def positions(self, folder="results"):
        files = (io.BytesIO(self.get(key)) for key in self.keys_below(f"out/{folder}/"))
        return [n for file in files for n in pq.read_table(file)["n"].to_pylist()]


@pytest.fixture
def bucket(client):
    return Bucket(client)
