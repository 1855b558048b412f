"""Read and write Parquet's footers and page headers.

PyArrow can neither hand out a column chunk nor take one in, so footers go through Apache Thrift.
The field numbers are those of the format's ``parquet.thrift``. A field that is not declared here,
such as the offset of a page index or a Bloom filter, is dropped.
"""

import io
from collections.abc import Iterator
from dataclasses import make_dataclass
from typing import Any, BinaryIO, NamedTuple

from thrift.protocol.TBase import TBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

MAGIC = b"PAR1"
ENCRYPTED_MAGIC = b"PARE"


class PhysicalType:
    BOOLEAN = 0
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
    DICTIONARY = 2


_Type = tuple[int, Any]
_BOOL = (TType.BOOL, None)
_I8 = (TType.BYTE, None)
_I32 = (TType.I32, None)
_I64 = (TType.I64, None)
_BYTES = (TType.STRING, "BINARY")


def _struct(**fields: tuple[int, _Type]) -> _Type:
    """Declare a Thrift struct by each field's number and type. A field that is not set is None."""
    by_number = {
        number: (number, kind, name, details, None)
        for name, (number, (kind, details)) in fields.items()
    }
    spec = tuple(by_number.get(number) for number in range(max(by_number, default=0) + 1))
    made = make_dataclass(
        "Struct",
        [(name, Any, None) for name in fields],
        bases=(TBase,),
        namespace={"thrift_spec": spec},
        repr=False,
        eq=False,
        slots=True,  # a footer may have millions of these
    )
    return TType.STRUCT, [made, spec]


def _class_of(struct: _Type) -> Any:
    _, (made, _) = struct
    return made


def _list(item: _Type) -> _Type:
    return TType.LIST, (*item, False)


_EMPTY = _struct()


def _one_of(*numbers: int) -> dict[str, tuple[int, _Type]]:
    """Declare the cases of a union that have no fields of their own."""
    return {f"case_{number}": (number, _EMPTY) for number in numbers}


_TIME = _struct(in_utc=(1, _BOOL), unit=(2, _struct(**_one_of(1, 2, 3))))
_LOGICAL_TYPE = _struct(
    decimal=(5, _struct(scale=(1, _I32), precision=(2, _I32))),
    time=(7, _TIME),
    timestamp=(8, _TIME),
    integer=(10, _struct(bits=(1, _I8), signed=(2, _BOOL))),
    float16=(15, _EMPTY),
    variant=(16, _EMPTY),
    geometry=(17, _EMPTY),
    geography=(18, _EMPTY),
    **_one_of(1, 2, 3, 4, 6, 11, 12, 13, 14),
)
_SCHEMA_ELEMENT = _struct(
    type=(1, _I32),
    type_length=(2, _I32),
    repetition=(3, _I32),
    name=(4, _BYTES),
    children=(5, _I32),
    converted_type=(6, _I32),
    scale=(7, _I32),
    precision=(8, _I32),
    field_id=(9, _I32),
    logical_type=(10, _LOGICAL_TYPE),
)
_STATISTICS = _struct(
    nulls=(3, _I64), max=(5, _BYTES), min=(6, _BYTES), max_exact=(7, _BOOL), min_exact=(8, _BOOL)
)
_CHUNK_METADATA = _struct(
    type=(1, _I32),
    encodings=(2, _list(_I32)),
    path=(3, _list(_BYTES)),
    codec=(4, _I32),
    values=(5, _I64),
    uncompressed_bytes=(6, _I64),
    compressed_bytes=(7, _I64),
    data_offset=(9, _I64),
    dictionary_offset=(11, _I64),
    statistics=(12, _STATISTICS),
    pages=(13, _list(_struct(type=(1, _I32), encoding=(2, _I32), count=(3, _I32)))),
    sizes=(16, _struct(text_bytes=(1, _I64))),
)
_COLUMN_CHUNK = _struct(offset=(2, _I64), metadata=(3, _CHUNK_METADATA))
_ROW_GROUP = _struct(
    columns=(1, _list(_COLUMN_CHUNK)), uncompressed_bytes=(2, _I64), rows=(3, _I64)
)
_KEY_VALUE = _struct(key=(1, _BYTES), value=(2, _BYTES))
_FOOTER = _struct(
    version=(1, _I32),
    schema=(2, _list(_SCHEMA_ELEMENT)),
    rows=(3, _I64),
    row_groups=(4, _list(_ROW_GROUP)),
    key_values=(5, _list(_KEY_VALUE)),
    created_by=(6, _BYTES),
    column_orders=(7, _list(_struct(**_one_of(1, 2)))),
    encryption=(8, _EMPTY),
)
_PAGE_HEADER = _struct(
    type=(1, _I32),
    compressed_bytes=(3, _I32),
    data=(5, _struct(encoding=(2, _I32))),
    dictionary=(7, _struct(values=(1, _I32))),
    data_2=(8, _struct(encoding=(4, _I32))),
)
ColumnChunk = _class_of(_COLUMN_CHUNK)
RowGroup = _class_of(_ROW_GROUP)
KeyValue = _class_of(_KEY_VALUE)
_Footer = _class_of(_FOOTER)
_PageHeader = _class_of(_PAGE_HEADER)


class Leaf(NamedTuple):
    """A column of plain values. A nested column has several."""

    element: Any
    path: list[bytes]
    repetitions: list[int]
    """Whether each step of the path is required, optional or repeated."""
    groups: list[Any]
    """The schema elements of the lists, maps and structs that contain it."""


def footer_length(tail: bytes | memoryview) -> int:
    """Return the bytes from the start of a file's footer to its end, given the last eight."""
    return int.from_bytes(tail[-8:-4], "little") + 8


def parse_footer(tail: bytes | memoryview) -> Any:
    """Return the footer that ``tail`` ends with."""
    footer = _Footer()
    footer.read(TCompactProtocolAccelerated(TMemoryBuffer(bytes(tail[-footer_length(tail) :]))))
    return footer


def read_footer(file: BinaryIO) -> Any:
    """Return a Parquet file's footer."""
    file.seek(-8, io.SEEK_END)
    file.seek(-footer_length(file.read()), io.SEEK_END)
    return parse_footer(file.read())


def footer_bytes(footer: Any) -> bytes:
    """Return the bytes that end a file with this footer."""
    buffer = TMemoryBuffer()
    footer.write(TCompactProtocolAccelerated(buffer))
    encoded = bytes(buffer.getvalue())
    return encoded + len(encoded).to_bytes(4, "little") + MAGIC


def page_headers(pages: bytes | memoryview) -> Iterator[Any]:
    """Yield the header of each page in a column chunk."""
    buffer = TMemoryBuffer(bytes(pages))
    stream = buffer.cstringio_buf
    while stream.tell() < len(pages):
        header = _PageHeader()
        header.read(TCompactProtocolAccelerated(buffer))
        yield header
        stream.seek(max(header.compressed_bytes, 0), io.SEEK_CUR)


def leaves_by_column(footer: Any) -> list[list[Leaf]]:
    """Return each column's leaves, in the order of a row group's chunks."""
    elements = iter(footer.schema)

    def below(groups: list[Any]) -> Iterator[Leaf]:
        element = next(elements)
        steps = [*groups, element]
        if not element.children:
            path = [step.name for step in steps]
            yield Leaf(element, path, [step.repetition for step in steps], groups)
        for _ in range(element.children or 0):
            yield from below(steps)

    root = next(elements)
    return [list(below([])) for _ in range(root.children or 0)]
