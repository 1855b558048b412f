import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import s3fs
from botocore.exceptions import ClientError

from divsub import scan_results
from divsub.errors import RunError
from divsub.parquet.writer import FileWriter
from divsub.storage import retry, s3
from divsub.storage.base import Entry
from divsub.storage.retry import is_transient
from divsub.storage.s3 import S3Storage
from tests.processes import free_port
from tests.site import parquet


def test_a_bucket_is_read_written_and_skipped_by_etag(site, bucket, monkeypatch):
    def run():
        return site.run(f"{bucket.url}/in/", output=f"{bucket.url}/out")

    bucket.put("in/day=1/a [1]?#.csv", "n\n3\nx\n")
    bucket.put("in/day=2/b.parquet", parquet(n=[6]))
    for marker in ("in/day=3/", "in/_SUCCESS", "in/.hidden/c.csv", "in2/d.csv"):
        bucket.put(marker, "")
    assert run().exit_status == 3
    assert bucket.positions() == [3, 6]
    assert json.loads(bucket.get("out/summary.json"))["files_solved"] == 2

    opened, read = [], S3Storage.read
    monkeypatch.setattr(S3Storage, "read", lambda s, url: opened.append(url) or read(s, url))
    assert run().files_skipped == 2
    assert not [url for url in opened if "/in/" in url]

    bucket.put("in/day=1/a [1]?#.csv", "n\n7\n8\n")
    assert [file.status for file in run().files] == ["replaced", "skipped"]
    assert (bucket.positions(), bucket.keys_below("out/rejects")) == ([7, 8, 6], [])


def test_a_glob_finds_objects_past_the_first_page(site, bucket):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bucket.put(f"in/{n:04}.pdf", ""), range(1005)))
    bucket.put("in/z/last.csv", "n\n3\n")
    assert len(site.run(f"{bucket.url}/in").ignored) == 1005
    assert site.run(f"{bucket.url}/in/**/*.csv").files_skipped == 1
    assert site.run(f"{bucket.url}/in/z/last.csv").files_skipped == 1
    assert site.column() == [3]


def test_a_failed_upload_leaves_the_earlier_result_and_a_large_one_arrives(
    site, bucket, monkeypatch
):
    options = {"output": f"{bucket.url}/out"}
    site.solve("a.parquet", parquet(n=[3]), **options)
    noise = np.random.default_rng(0).integers(0, 2**63, 3_000_000)
    for rows in (1, len(noise)):
        with monkeypatch.context() as patch:
            patch.setattr(FileWriter, "finish", lambda *_: 1 / 0)
            content = parquet(n=noise[:rows] % 100, noise=noise[:rows])
            assert site.solve("a.parquet", content, **options).status == "failed"
        assert bucket.positions() == [3]
    assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name)
    site.run(**options)
    assert bucket.positions() == (noise % 100).tolist()


def test_a_moved_prefix_does_not_double_the_results_even_after_a_fault(site, bucket, monkeypatch):
    def run(prefix):
        return site.run(f"{bucket.url}/{prefix}", output=f"{bucket.url}/out")

    def refuse(self, path, remove=S3Storage.remove):
        if "/results/" in path:
            raise PermissionError("Forbidden")
        remove(self, path)

    bucket.put("old/a.csv", "n\n3\n")
    run("old")
    bucket.put("new/a.csv", "n\n3\n")
    bucket.delete("old/a.csv")
    with monkeypatch.context() as patch:
        patch.setattr(S3Storage, "remove", refuse)
        assert run("new").files[0].error == "Forbidden"
    assert run("new").files[0].status == "replaced"
    assert bucket.positions() == [3]


@pytest.mark.parametrize(
    ("code", "passes"), [("InternalError", True), ("SlowDown", True), ("AccessDenied", False)]
)
def test_the_services_passing_errors_are_known(code, passes):
    error = ClientError({"Error": {"Code": code, "Message": code}}, "PutObject")
    assert is_transient(s3fs.errors.translate_boto_error(error)) == passes


def test_a_quiet_prefix_is_fine_on_a_schedule_but_a_missing_bucket_is_not(site, bucket):
    assert site.run(f"{bucket.url}/in", allow_empty=True).exit_status == 0
    with pytest.raises(RunError, match="does not exist"):
        site.run(f"{bucket.url}/in")
    with pytest.raises(RunError, match="does not exist"):
        site.run(f"{bucket.url}-typo/in", allow_empty=True)
    with pytest.raises(RunError, match="does not exist"):
        site.solve("a.csv", "n\n3\n", output=f"{bucket.url}-typo/out")


@pytest.mark.parametrize("name", ["processed/a.csv", "a_done.csv"])
def test_a_move_that_changes_the_etag_is_the_same_delivery(site, bucket, name):
    def run():
        return site.run(f"{bucket.url}/in", output=f"{bucket.url}/out")

    bucket.put("in/a.csv", "n\n3\n")
    run()
    place = {"Bucket": bucket.name, "Key": f"in/{name}"}
    place["UploadId"] = bucket.client.create_multipart_upload(**place)["UploadId"]
    etag = bucket.client.upload_part(**place, PartNumber=1, Body="n\n3\n")["ETag"]
    parts = {"Parts": [{"ETag": etag, "PartNumber": 1}]}
    bucket.client.complete_multipart_upload(**place, MultipartUpload=parts)
    bucket.delete("in/a.csv")
    assert run().files[0].status == "replaced"
    assert bucket.positions() == [3]
    bucket.delete(f"in/{name}")
    bucket.put("in/b.csv", "n\n3\n")
    assert run().files[0].duplicate_of == f"{bucket.url}/in/{name}"
    assert bucket.positions() == [3, 3]
    assert scan_results(f"{bucket.url}/out").collect()["n"].to_list() == [3, 3]


@pytest.mark.parametrize("has_work_folder", [False, True])
def test_another_runs_output_is_not_read(site, bucket, has_work_folder):
    bucket.put("in/a.csv", "n\n3\nx\n")
    site.run(f"{bucket.url}/in", output=f"{bucket.url}/in/other")
    if not has_work_folder:
        bucket.delete("in/other/.divsub/lock")
    assert [file.source for file in site.run(f"{bucket.url}/in").files] == [
        f"{bucket.url}/in/a.csv"
    ]


def test_a_move_to_a_sibling_folder_is_followed(site, bucket):
    for key in ("in/new/a.csv", "in/done/a.csv"):
        bucket.put(key, "n\n3\n")
        site.run(f"{bucket.url}/in")
        bucket.delete(key)
    assert site.column() == [3]


def test_no_request_is_about_more_than_the_prefix_and_parquet_is_fetched_twice(
    site, bucket, monkeypatch
):
    columns = np.random.default_rng(0).integers(0, 10**6, (40, 60_000))
    content = parquet(
        {"row_group_size": 20_000}, n=columns[0], **{f"c{i}": c for i, c in enumerate(columns)}
    )
    bucket.put("team/in/a.parquet", content)
    fetched, call = [], s3fs.S3FileSystem._call_s3

    async def limited(self, method, *arguments, **details):
        if not details.get("Key", details.get("Prefix", "")).startswith("team/"):
            raise PermissionError("Forbidden")
        answer = await call(self, method, *arguments, **details)
        fetched.append(answer["ContentLength"] if method == "get_object" else 0)
        return answer

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", limited)
    assert site.run(f"{bucket.url}/team/in", output=f"{bucket.url}/team/out").files_solved == 1
    assert len(content) < sum(fetched) < 2.2 * len(content)


def test_the_run_ends_once_s3_is_gone(site, bucket, monkeypatch, caplog):
    for n in range(30):
        bucket.put(f"in/{n}.csv", f"n\n{n}\n")
    closed = {"endpoint_url": f"http://127.0.0.1:{free_port()}"}
    gone = s3fs.S3FileSystem(**closed, config_kwargs={"retries": {"max_attempts": 0}})
    gone.retries = 1

    def read_and_lose(self, path):
        monkeypatch.setattr(s3, "_FileSystem", lambda **_: gone)
        return gone.cat_file(path)

    monkeypatch.setattr(S3Storage, "read", read_and_lose)
    monkeypatch.setattr(retry, "DELAYS", (0,))
    with pytest.raises(RunError, match="S3 does not answer"):
        site.run(f"{bucket.url}/in")
    assert 0 < caplog.text.count("trying again") < 10


def test_a_small_file_takes_three_requests_and_an_idle_run_none(site, bucket, monkeypatch):
    requests, call = [], s3fs.S3FileSystem._call_s3

    async def counted(self, method, *arguments, **details):
        if "a.csv" in details.get("Key", ""):
            requests.append(method)
        return await call(self, method, *arguments, **details)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", counted)
    bucket.put("in/a.csv", "n\n3\n")
    for expected in (["get_object", "head_object", "put_object"], []):
        requests.clear()
        assert site.run(f"{bucket.url}/in", output=f"{bucket.url}/out").exit_status == 0
        assert requests == expected


@pytest.mark.parametrize("key", ["in//a.csv", "/a.csv", "in///a.csv", "in/a.csv?versionId=1"])
def test_an_odd_key_is_not_taken_for_its_plain_twin(bucket, key):
    for twin in ("in/a.csv", "a.csv"):
        bucket.put(twin, "twin")
    bucket.put(key, "exact")
    storage = S3Storage()
    url = f"{bucket.url}/{key}"
    folder, _, name = url.rpartition("/")
    assert storage.resolve(url) == url
    assert storage.kind(url) == "file"
    assert Entry(name, False, stamp=storage.stamp(url)) in storage.children(folder)
    assert storage.read(url) == b"exact"
    assert storage.tail(url, 3) == b"act"
    with storage.open(url) as file:
        assert file.read() == b"exact"


def test_a_folder_without_a_name_is_listed(bucket):
    for key in ("in/", "in//", "in//a.csv"):
        bucket.put(key, "")
    assert S3Storage().children(f"{bucket.url}/in") == [Entry("", True)]
    assert S3Storage().kind(f"{bucket.url}/in/") == "folder"


def test_an_empty_object_has_an_empty_tail(bucket):
    bucket.put("empty", "")
    assert S3Storage().tail(f"{bucket.url}/empty", 8) == b""


def test_polars_gets_the_endpoint_and_the_session_of_a_profile(tmp_path, monkeypatch):
    def options_of(profile):
        monkeypatch.setenv("AWS_PROFILE", profile)
        s3._FileSystem.clear_instance_cache()
        return S3Storage().polars_options()

    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "aws_session_token": "c"}
    common = "region = eu-west-1\n" + "".join(f"{name} = {text}\n" for name, text in keys.items())
    endpoint = "http://127.0.0.1:9"  # no request is made
    config = tmp_path / "config"
    config.write_text(f"[profile aws]\n{common}[profile own]\n{common}endpoint_url = {endpoint}\n")
    for name in ("ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "DEFAULT_REGION"):
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    try:
        assert options_of("aws")["storage_options"] is None
        own = options_of("own")
        assert own["storage_options"] == {"aws_endpoint_url": endpoint, "aws_region": "eu-west-1"}
        assert own["credential_provider"]()[0] == keys
    finally:
        s3._FileSystem.clear_instance_cache()
