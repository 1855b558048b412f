import sys

import thrift.protocol

from tests.site import parquet


def test_parquet_is_read_where_thrift_has_no_c_extension(site, monkeypatch):
    monkeypatch.delattr(thrift.protocol, "fastbinary", raising=False)
    monkeypatch.setitem(sys.modules, "thrift.protocol.fastbinary", None)
    report = site.solve("a.parquet", parquet(n=[255]))  # its statistics are not UTF-8
    assert report.error is None
    assert site.column() == [255]
