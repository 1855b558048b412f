"""Read and write Parquet's footers and page headers.

PyArrow can neither hand out a column chunk nor take one in, so footers go through Apache Thrift.
The field numbers are those of the format's ``parquet.thrift``. A field that is not declared here,
such as the offset of a page index or a Bloom filter, is dropped.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, BinaryIO, ClassVar, NamedTuple, TypeVar, cast, dataclass_transform

from thrift.protocol.TBase import TBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

MAGIC = b"PAR1"
ENCRYPTED_MAGIC = b"PARE"


class PhysicalType:
    BOOLEAN = 0
    INT64 = 2
    INT96 = 3
    FLOAT = 4
    DOUBLE = 5
    BYTE_ARRAY = 6
    FIXED_LENGTH = 7


class ConvertedType:
    ENUM = 4
    TIME_MICROS = 8
    INTERVAL = 21


class Repetition:
    REQUIRED = 0
    OPTIONAL = 1
    REPEATED = 2


class Encoding:
    PLAIN = 0
    PLAIN_DICTIONARY = 2
    RLE = 3
    BIT_PACKED = 4
    DELTA_BYTE_ARRAY = 7
    RLE_DICTIONARY = 8


class Codec:
    UNCOMPRESSED = 0
    SNAPPY = 1
    GZIP = 2
    HADOOP_LZ4 = 5
    ZSTD = 6


class PageType:
    DATA = 0
    DICTIONARY = 2


class _Protocol(TCompactProtocolAccelerated):  # type: ignore[misc]
    """Without its C extension, Thrift would decode the bytes of a field that it skips as UTF-8."""

    def readString(self) -> Any:
        return self.readBinary()


class _Type(NamedTuple):
    """A field's type, in the form that the Thrift library takes."""

    code: int
    details: object = None


_BOOL = _Type(TType.BOOL)
_I8 = _Type(TType.BYTE)
_I32 = _Type(TType.I32)
_I64 = _Type(TType.I64)
_BYTES = _Type(TType.STRING, "BINARY")


class _Record:
    """A Thrift struct. A field that a file does not set is None, even one that it must set."""

    __slots__ = ()
    thrift_spec: ClassVar[tuple[object, ...]]
    read = TBase.read
    write = TBase.write


_R = TypeVar("_R", bound=_Record)


@dataclass_transform(kw_only_default=True)
def _record(declared: type[_R]) -> type[_R]:
    """Make a dataclass, and tell Thrift its fields. It has slots, as a footer may hold millions."""
    made: Any = dataclass(slots=True, kw_only=True, repr=False, eq=False)(declared)
    by_number = {}
    for each in fields(made):
        number, kind = each.metadata["number"], each.metadata["type"]
        by_number[number] = (number, kind.code, each.name, kind.details, None)
    made.thrift_spec = tuple(map(by_number.get, range(max(by_number, default=0) + 1)))
    return cast(type[_R], made)


def _field(number: int, kind: _Type) -> Any:
    return field(default=None, metadata={"number": number, "type": kind})


def _struct(record: type[_Record]) -> _Type:
    return _Type(TType.STRUCT, [record, record.thrift_spec])


def _list(item: _Type) -> _Type:
    return _Type(TType.LIST, (item.code, item.details, False))


@_record
class Case(_Record):
    """A case of a union that has no fields, or none that matter here."""


_CASE = _struct(Case)


@_record
class TimeUnit(_Record):
    milliseconds: Case | None = _field(1, _CASE)
    microseconds: Case | None = _field(2, _CASE)
    nanoseconds: Case | None = _field(3, _CASE)


@_record
class TimeType(_Record):
    in_utc: bool = _field(1, _BOOL)
    unit: TimeUnit = _field(2, _struct(TimeUnit))


@_record
class DecimalType(_Record):
    scale: int = _field(1, _I32)
    precision: int = _field(2, _I32)


@_record
class IntegerType(_Record):
    bits: int = _field(1, _I8)
    signed: bool = _field(2, _BOOL)


@_record
class LogicalType(_Record):
    string: Case | None = _field(1, _CASE)
    map: Case | None = _field(2, _CASE)
    list: Case | None = _field(3, _CASE)
    enum: Case | None = _field(4, _CASE)
    decimal: DecimalType | None = _field(5, _struct(DecimalType))
    date: Case | None = _field(6, _CASE)
    time: TimeType | None = _field(7, _struct(TimeType))
    timestamp: TimeType | None = _field(8, _struct(TimeType))
    integer: IntegerType | None = _field(10, _struct(IntegerType))
    unknown: Case | None = _field(11, _CASE)
    json: Case | None = _field(12, _CASE)
    bson: Case | None = _field(13, _CASE)
    uuid: Case | None = _field(14, _CASE)
    float16: Case | None = _field(15, _CASE)
    variant: Case | None = _field(16, _CASE)
    geometry: Case | None = _field(17, _CASE)
    geography: Case | None = _field(18, _CASE)


@_record
class SchemaElement(_Record):
    type: int | None = _field(1, _I32)
    type_length: int | None = _field(2, _I32)
    repetition: int = _field(3, _I32)
    name: bytes = _field(4, _BYTES)
    children: int | None = _field(5, _I32)
    converted_type: int | None = _field(6, _I32)
    scale: int | None = _field(7, _I32)
    precision: int | None = _field(8, _I32)
    field_id: int | None = _field(9, _I32)
    logical_type: LogicalType | None = _field(10, _struct(LogicalType))


@_record
class Statistics(_Record):
    nulls: int | None = _field(3, _I64)
    max: bytes | None = _field(5, _BYTES)
    min: bytes | None = _field(6, _BYTES)
    max_exact: bool | None = _field(7, _BOOL)
    min_exact: bool | None = _field(8, _BOOL)


@_record
class PageCount(_Record):
    """How many pages of a chunk have this type and this encoding."""

    type: int = _field(1, _I32)
    encoding: int = _field(2, _I32)
    count: int = _field(3, _I32)


@_record
class Sizes(_Record):
    text_bytes: int | None = _field(1, _I64)


@_record
class ChunkMetadata(_Record):
    type: int = _field(1, _I32)
    encodings: list[int] = _field(2, _list(_I32))
    path: list[bytes] = _field(3, _list(_BYTES))
    codec: int = _field(4, _I32)
    values: int = _field(5, _I64)
    uncompressed_bytes: int = _field(6, _I64)
    compressed_bytes: int = _field(7, _I64)
    data_offset: int = _field(9, _I64)
    dictionary_offset: int | None = _field(11, _I64)
    statistics: Statistics | None = _field(12, _struct(Statistics))
    pages: list[PageCount] | None = _field(13, _list(_struct(PageCount)))
    sizes: Sizes | None = _field(16, _struct(Sizes))


@_record
class ColumnChunk(_Record):
    offset: int = _field(2, _I64)
    metadata: ChunkMetadata = _field(3, _struct(ChunkMetadata))


@_record
class RowGroup(_Record):
    columns: list[ColumnChunk] = _field(1, _list(_struct(ColumnChunk)))
    uncompressed_bytes: int = _field(2, _I64)
    rows: int = _field(3, _I64)


@_record
class KeyValue(_Record):
    key: bytes = _field(1, _BYTES)
    value: bytes | None = _field(2, _BYTES)


@_record
class ColumnOrder(_Record):
    by_type: Case | None = _field(1, _CASE)
    ieee_754_total: Case | None = _field(2, _CASE)


@_record
class Footer(_Record):
    version: int = _field(1, _I32)
    schema: list[SchemaElement] = _field(2, _list(_struct(SchemaElement)))
    rows: int = _field(3, _I64)
    row_groups: list[RowGroup] = _field(4, _list(_struct(RowGroup)))
    key_values: list[KeyValue] | None = _field(5, _list(_struct(KeyValue)))
    created_by: bytes | None = _field(6, _BYTES)
    column_orders: list[ColumnOrder] | None = _field(7, _list(_struct(ColumnOrder)))
    encryption: Case | None = _field(8, _CASE)


@_record
class _FooterKeyValues(_Record):
    key_values: list[KeyValue] | None = _field(5, _list(_struct(KeyValue)))


@_record
class DataPage(_Record):
    encoding: int = _field(2, _I32)


@_record
class DataPageVersion2(_Record):
    encoding: int = _field(4, _I32)


@_record
class DictionaryPage(_Record):
    values: int = _field(1, _I32)


@_record
class PageHeader(_Record):
    type: int = _field(1, _I32)
    compressed_bytes: int = _field(3, _I32)
    data: DataPage | None = _field(5, _struct(DataPage))
    dictionary: DictionaryPage | None = _field(7, _struct(DictionaryPage))
    data_2: DataPageVersion2 | None = _field(8, _struct(DataPageVersion2))


class Leaf(NamedTuple):
    """A column of plain values. A nested column has several."""

    element: SchemaElement
    path: list[bytes]
    repetitions: list[int]
    """Whether each step of the path is required, optional or repeated."""
    groups: list[SchemaElement]
    """The schema elements of the lists, maps and structs that contain it."""


def footer_length(tail: bytes | memoryview) -> int:
    """Return the bytes from the start of a file's footer to its end, given the last eight."""
    return int.from_bytes(tail[-8:-4], "little") + 8


def parse_footer(tail: bytes | memoryview) -> Footer:
    """Return the footer that ``tail`` ends with."""
    return _parse(Footer(), tail)


def parse_key_values(tail: bytes) -> dict[bytes, bytes | None]:
    """Return only the key-value metadata of the footer that ``tail`` ends with."""
    return {entry.key: entry.value for entry in _parse(_FooterKeyValues(), tail).key_values or []}


def _parse(footer: _R, tail: bytes | memoryview) -> _R:
    footer.read(_Protocol(TMemoryBuffer(bytes(tail[-footer_length(tail) :]))))
    return footer


def read_footer(file: BinaryIO) -> Footer:
    """Return a Parquet file's footer."""
    file.seek(-8, io.SEEK_END)
    file.seek(-footer_length(file.read()), io.SEEK_END)
    return parse_footer(file.read())


def footer_bytes(footer: Footer) -> bytes:
    """Return the bytes that end a file with this footer."""
    buffer = TMemoryBuffer()
    footer.write(_Protocol(buffer))
    encoded = bytes(buffer.getvalue())
    return encoded + len(encoded).to_bytes(4, "little") + MAGIC


def page_headers(pages: bytes | memoryview) -> Iterator[PageHeader]:
    """Yield the header of each page in a column chunk."""
    buffer = TMemoryBuffer(bytes(pages))
    stream = buffer.cstringio_buf
    while stream.tell() < len(pages):
        header = PageHeader()
        header.read(_Protocol(buffer))
        yield header
        stream.seek(max(header.compressed_bytes, 0), io.SEEK_CUR)


def leaves_by_column(footer: Footer) -> list[list[Leaf]]:
    """Return each column's leaves, in the order of a row group's chunks."""
    elements = iter(footer.schema)

    def below(groups: list[SchemaElement]) -> Iterator[Leaf]:
        element = next(elements)
        steps = [*groups, element]
        if not element.children:
            path = [step.name for step in steps]
            yield Leaf(element, path, [step.repetition for step in steps], groups)
        for _ in range(element.children or 0):
            yield from below(steps)

    root = next(elements)
    return [list(below([])) for _ in range(root.children or 0)]
