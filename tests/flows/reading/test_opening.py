import io
import tarfile
import zipfile

import pytest


@pytest.mark.parametrize("given", [{}, {"format": "csv"}, {"format": "parquet"}])
@pytest.mark.parametrize(
    ("name", "mode", "dialect"),
    [("a.csv.tar.gz", "w:gz", tarfile.PAX_FORMAT), ("a.tar", "w", tarfile.GNU_FORMAT)],
)
def test_a_tar_archive_is_called_one(site, name, mode, dialect, given):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode, format=dialect) as archive:
        archive.add(site.put("a.csv", "n\n6\n"), "a.csv")
    assert "it is a tar archive; extract it" in site.solve(name, file.getvalue(), **given).error


def test_text_with_the_letters_of_a_tar_signature_is_read(site):
    assert site.solve("a.csv", "n,item\n6,".ljust(256) + "mustard\n").error is None


@pytest.mark.parametrize(("method", "name"), [(9, "Deflate64"), (98, "an unusual method")])
def test_a_zip_archive_that_cannot_be_decompressed_names_its_method(site, method, name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "n\n6\n")
        archive.getinfo("a.csv").compress_type = method
    error = site.solve("a.zip", file.getvalue()).error
    assert f"compressed with {name}, which divsub cannot read; extract it" in error
