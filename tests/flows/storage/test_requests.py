"""How many requests commands make, and what they do when S3 refuses one."""

import json

import pytest
import s3fs
from botocore.exceptions import ClientError
from s3fs.errors import translate_boto_error

from divsub.catalog.footer_cache import CACHE_FILE
from divsub.errors import RunError
from divsub.storage.presence import existing_files
from divsub.storage.s3 import S3Storage
from tests.site import call_main


class Service:
    """Stands between divsub and the server: it counts requests, and may refuse or change them."""

    def __init__(self):
        self.requests = []
        self.refusal = lambda method, details: None
        self.hides_missing_keys = False
        self.page_size = 1000


def refused(code):
    return translate_boto_error(ClientError({"Error": {"Code": code, "Message": code}}, "any"))


@pytest.fixture
def service(bucket, monkeypatch):
    service = Service()
    call = s3fs.S3FileSystem._call_s3

    async def intercept(self, method, *arguments, **details):
        service.requests.append((method, details.get("Key", details.get("Prefix"))))
        if code := service.refusal(method, details):
            raise refused(code)
        if method == "list_objects_v2":
            details.setdefault("MaxKeys", service.page_size)
        try:
            return await call(self, method, *arguments, **details)
        except FileNotFoundError:
            if service.hides_missing_keys:
                raise refused("403" if method == "head_object" else "AccessDenied")  # noqa: B904
            raise

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", intercept)
    return service


@pytest.fixture
def run(site, bucket):
    def run(argument="team/in", **options):
        return site.run(f"{bucket.url}/{argument}", output=f"{bucket.url}/team/out", **options)

    return run


def command(bucket, name, *arguments):
    return call_main(name, f"{bucket.url}/team/out", *arguments)


def archive(bucket, key):
    content = bucket.get(key)
    bucket.client.put_object(Bucket=bucket.name, Key=key, Body=content, StorageClass="GLACIER")


def test_the_requests_of_a_run_follow_its_work(bucket, service, run):
    def requests_of(action):
        service.requests.clear()
        action()
        return len(service.requests)

    def monitor():
        assert command(bucket, "status", "--max-age", "1h").returncode == 0

    for n in range(300):
        bucket.put(f"team/in/day={n // 2}/{n}.csv", f"n\n{n}\n" + "x\n" * (n % 5 == 0))
    for day in range(0, 150, 2):
        bucket.put(f"team/in/day={day}/_SUCCESS", "")
    assert run().files_solved == 300
    assert requests_of(monitor) <= 50
    assert requests_of(run) <= 50
    assert requests_of(lambda: run("team/in/*/*.csv")) <= 50
    bucket.put("team/in/day=1/new.csv", "n\n1234\n")
    assert requests_of(run) <= 50
    for key in bucket.keys_below("team/in/"):
        bucket.delete(key)
    assert requests_of(monitor) <= 50


def test_a_large_folder_that_is_excluded_is_not_listed_to_its_end(bucket, service, run):
    service.page_size = 4
    for n in range(60):
        bucket.put(f"team/in/archive/{n}.csv", "")
    for name in "bc":
        bucket.put(f"team/in/{name}/a.csv", "n\n3\n")
    assert run(exclude="archive").files_solved == 2
    assert service.requests.count(("list_objects_v2", "team/in/")) <= 3


@pytest.mark.parametrize("page_size", [2, 1000])
def test_a_flat_listing_agrees_with_the_listing_of_each_folder(bucket, service, page_size):
    service.page_size = page_size
    for key in ("in/", "in//a", "in/a", "in/a/b", "in/a/c/", "in/a.b/c/d/e", "in/z", "inner/a"):
        bucket.put(key, "x")
    storage = S3Storage()
    tree = storage.tree(f"{bucket.url}/in")
    assert len(tree) == 7
    assert tree == {folder: storage.children(folder) for folder in tree}


@pytest.mark.parametrize("obstacle", ["none", "too many keys", "no wide listing"])
def test_files_are_found_whether_or_not_one_listing_can_show_them(bucket, service, obstacle):
    present = ["a/1", "a/2", "b/c/1", "b//1", "top"]
    for key in [*present, "a/folder/x", *(f"a/0{n}" for n in range(12))]:
        bucket.put(key, "")
    if obstacle == "too many keys":
        service.page_size = 2
    if obstacle == "no wide listing":
        service.refusal = lambda _, details: details.get("Prefix") == "" and "AccessDenied"
    asked = [f"{bucket.url}/{key}" for key in [*present, "a/3", "a/folder", "b/1", "c/1", "c/2"]]
    assert existing_files(asked) == set(asked[:5])


def test_credentials_for_two_prefixes_that_get_403_for_missing_keys_are_enough(
    bucket, service, run
):
    def outside(method, details):
        key = details.get("Key", details.get("Prefix", ""))
        return not key.startswith(("team/in/", "team/out/")) and "AccessDenied"

    service.refusal = outside
    service.hides_missing_keys = True
    for name in "ab":
        bucket.put(f"team/in/{name}/{name}.csv", "n\n3\n")
    assert run().files_solved == 2
    assert run().files_skipped == 2
    assert command(bucket, "status", "--max-age", "1h").returncode == 0


def test_a_policy_that_allows_no_flat_listing_of_the_inputs_is_enough(bucket, service, run):
    service.refusal = lambda _, details: (
        details.get("Prefix") == "team/in/" and "Delimiter" not in details and "AccessDenied"
    )
    for name in "ab":
        bucket.put(f"team/in/{name}/{name}.csv", "n\n3\n")
    assert run().files_solved == 2


@pytest.mark.parametrize("denied", [["get_object"], ["get_object", "list_objects_v2"]])
def test_a_403_on_a_file_that_may_be_there_stays_an_error(bucket, service, denied):
    bucket.put("seen.json", "{}")
    service.refusal = lambda method, _: method in denied and "AccessDenied"
    with pytest.raises(PermissionError):
        S3Storage().read(f"{bucket.url}/seen.json")


@pytest.mark.parametrize("folder", ["results", "rejects"])
def test_an_archived_object_in_superseded_stops_only_its_own_restore(bucket, run, folder, caplog):
    for content in ("n\n3\nx\n", "n\n6\n"):
        bucket.put("team/in/a.csv", content)
        bucket.put("team/in/b.csv", content + "7\n")
        run()
    cold, warm = (
        f"{bucket.url}/{key}" for key in bucket.keys_below("team/out/superseded/results/")
    )
    archive(bucket, bucket.keys_below(f"team/out/superseded/{folder}/")[0])
    assert run().exit_status == 0
    superseded = json.loads(command(bucket, "status", "--json").stdout)["superseded"]
    assert [file["result"] for file in superseded] == [warm]
    assert "archived files" in caplog.text
    assert command(bucket, "restore", cold).returncode == 1
    assert command(bucket, "restore", warm).returncode == 0
    held = json.loads(command(bucket, "status", "--json").stdout)
    assert held["rows_solved"] == 3


def test_the_cache_does_not_hide_that_a_result_is_archived(bucket, run):
    bucket.put("team/in/a.csv", "n\n3\n")
    run()
    assert bucket.keys_below(f"team/out/{CACHE_FILE}")
    archive(bucket, *bucket.keys_below("team/out/results/"))
    with pytest.raises(RunError, match="is archived"):
        run()


@pytest.mark.parametrize("failing", ["upload_part_copy", "complete_multipart_upload"])
def test_a_large_copy_that_fails_leaves_no_upload(bucket, service, monkeypatch, failing):
    monkeypatch.setattr(s3fs.core, "MANAGED_COPY_THRESHOLD", 1)
    bucket.put("a", "large")
    service.refusal = lambda method, _: method == failing and "AccessDenied"
    with pytest.raises(PermissionError):
        S3Storage().move(f"{bucket.url}/a", f"{bucket.url}/b")
    assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name)
    assert bucket.keys_below("") == ["a"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [("NotImplemented", "refuses conditional writes"), ("InvalidArgument", "InvalidArgument")],
)
def test_a_refused_conditional_write_names_the_lock(bucket, service, run, code, cause):
    bucket.put("team/in/a.csv", "n\n3\n")
    service.refusal = lambda _, details: "IfNoneMatch" in details and code
    with pytest.raises(RunError, match=rf"the lock {bucket.url}/team/out/\.divsub/lock.*{cause}"):
        run()


@pytest.mark.parametrize("code", ["AccessDenied", "InvalidArgument"])
def test_an_error_without_a_text_is_named_by_its_code(bucket, monkeypatch, code):
    async def refuse_as_ceph_does(*_, **__):
        raise translate_boto_error(ClientError({"Error": {"Code": code, "Message": None}}, "any"))

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", refuse_as_ceph_does)
    places = (f"{bucket.url}/in", "--output", f"{bucket.url}/out")
    done = call_main("run", *places, "--no-tracking")
    assert done.stderr.endswith(f"S3 answered {code}\n")


def test_a_result_with_a_new_etag_and_the_same_data_is_read_once(bucket, service, run):
    bucket.put("team/in/a.csv", "n\n3\n")
    run()
    (key,) = bucket.keys_below("team/out/results/")
    place = {"Bucket": bucket.name, "Key": key}
    place["UploadId"] = bucket.client.create_multipart_upload(**place)["UploadId"]
    etag = bucket.client.upload_part(**place, PartNumber=1, Body=bucket.get(key))["ETag"]
    parts = {"Parts": [{"ETag": etag, "PartNumber": 1}]}
    bucket.client.complete_multipart_upload(**place, MultipartUpload=parts)
    assert run().files_skipped == 1
    service.requests.clear()
    assert run().files_skipped == 1
    assert key not in [asked for _, asked in service.requests]


def test_a_result_that_a_run_replaced_is_not_read_back(bucket, service, run):
    for content in ("n\n3\n", "n\n6\n"):
        bucket.put("team/in/a.csv", content)
        run()
    service.requests.clear()
    assert run().files_skipped == 1
    assert [key for _, key in service.requests if key.endswith(".parquet")] == []
