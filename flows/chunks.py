"""Parquet as column chunks, and a footer that says where they lie.

PyArrow can neither hand out a chunk nor take one in, so footers go through Apache Thrift. The
field numbers are those of the format's ``parquet.thrift``. A field that is not declared here, such
as the place of a page index or a Bloom filter, is dropped.
"""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from thrift.protocol.TBase import TBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

MAGIC = b"PAR1"


class Code:
    """The format's numbers for types, repetitions, encodings, codecs and pages."""

    BOOLEAN, INT96, BYTE_ARRAY, FIXED_LENGTH = 0, 3, 6, 7
    INTERVAL = 21
    REQUIRED, OPTIONAL = 0, 1
    PLAIN, PLAIN_DICTIONARY, RLE, BIT_PACKED, DELTA_BYTE_ARRAY, RLE_DICTIONARY = 0, 2, 3, 4, 7, 8
    UNCOMPRESSED, SNAPPY, GZIP, ZSTD = 0, 1, 2, 6
    DATA_PAGE, DICTIONARY_PAGE = 0, 2


_Type = tuple[int, Any]
_BOOL, _I8, _I32, _I64 = ((kind, None) for kind in (TType.BOOL, TType.BYTE, TType.I32, TType.I64))
_BYTES = (TType.STRING, "BINARY")


class _Struct(TBase):  # type: ignore[misc]
    def __init__(self, **values: Any) -> None:
        self.__dict__.update(values)


def _struct(**fields: tuple[int, _Type]) -> _Type:
    """Declare a Thrift struct by each field's number and type. A field that is not set is None."""
    by_number = {number: (number, *t[:1], name, t[1], None) for name, (number, t) in fields.items()}
    spec = tuple(by_number.get(number) for number in range(max(by_number, default=0) + 1))
    made = type("Struct", (_Struct,), {"thrift_spec": spec, **dict.fromkeys(fields)})
    return TType.STRUCT, [made, spec]


def _class_of(struct: _Type) -> Any:
    _, (made, _) = struct
    return made


def _list(item: _Type) -> _Type:
    return TType.LIST, (*item, False)


def _one_of(*numbers: int) -> dict[str, tuple[int, _Type]]:
    """Declare the cases of a union that have no fields of their own."""
    return {f"case_{number}": (number, _struct()) for number in numbers}


_TIME = _struct(in_utc=(1, _BOOL), unit=(2, _struct(**_one_of(1, 2, 3))))
_LOGICAL_TYPE = _struct(
    decimal=(5, _struct(scale=(1, _I32), precision=(2, _I32))),
    time=(7, _TIME),
    timestamp=(8, _TIME),
    integer=(10, _struct(bits=(1, _I8), signed=(2, _BOOL))),
    **_one_of(1, 2, 3, 4, 6, *range(11, 19)),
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
    unpacked_bytes=(6, _I64),
    stored_bytes=(7, _I64),
    data_offset=(9, _I64),
    dictionary_offset=(11, _I64),
    statistics=(12, _STATISTICS),
    pages=(13, _list(_struct(type=(1, _I32), encoding=(2, _I32), count=(3, _I32)))),
    sizes=(16, _struct(text_bytes=(1, _I64))),
)
_COLUMN_CHUNK = _struct(offset=(2, _I64), metadata=(3, _CHUNK_METADATA))
_ROW_GROUP = _struct(columns=(1, _list(_COLUMN_CHUNK)), unpacked_bytes=(2, _I64), rows=(3, _I64))
_KEY_VALUE = _struct(key=(1, _BYTES), value=(2, _BYTES))
_FOOTER = _struct(
    version=(1, _I32),
    schema=(2, _list(_SCHEMA_ELEMENT)),
    rows=(3, _I64),
    row_groups=(4, _list(_ROW_GROUP)),
    key_values=(5, _list(_KEY_VALUE)),
    created_by=(6, _BYTES),
    column_orders=(7, _list(_struct(**_one_of(1, 2)))),
)
_PAGE = _struct(values=(1, _I32), encoding=(2, _I32), definitions=(3, _I32), repetitions=(4, _I32))
_PAGE_HEADER = _struct(
    type=(1, _I32),
    unpacked=(2, _I32),
    stored=(3, _I32),
    data=(5, _PAGE),
    dictionary=(7, _PAGE),
    data_2=(8, _struct(values=(1, _I32), encoding=(4, _I32))),
)
ChunkMetadata, ColumnChunk, RowGroup = map(_class_of, (_CHUNK_METADATA, _COLUMN_CHUNK, _ROW_GROUP))
KeyValue, _Footer, _Page, _PageHeader = map(_class_of, (_KEY_VALUE, _FOOTER, _PAGE, _PAGE_HEADER))


class Chunk(NamedTuple):
    """The pages of one leaf in one row group. The offsets are those of the file it came from."""

    metadata: Any
    pages: memoryview


class Page(NamedTuple):
    """A page of values."""

    start: int
    """Within its chunk."""
    unpacked_bytes: int
    values: int
    encoding: int


class Leaf(NamedTuple):
    """A column of plain values. A nested column has several."""

    element: Any
    path: list[bytes]
    repetitions: list[int]
    """Whether each step of the path is required, optional or repeated."""


def _footer_length(tail: bytes | memoryview) -> int:
    """Return the bytes that a file's footer takes, to the very end, given the last eight."""
    return int.from_bytes(tail[-8:-4], "little") + 8


def parse_footer(tail: bytes | memoryview) -> Any:
    """Return the footer that ``tail`` ends with."""
    footer = _Footer()
    footer.read(TCompactProtocolAccelerated(TMemoryBuffer(bytes(tail[-_footer_length(tail) :]))))
    return footer


def footer_start(file: BinaryIO) -> int:
    """Return where a Parquet file's footer begins."""
    file.seek(-8, io.SEEK_END)
    return file.seek(-_footer_length(file.read()), io.SEEK_END)


def read_footer(file: BinaryIO) -> Any:
    """Return a Parquet file's footer."""
    file.seek(footer_start(file))
    return parse_footer(file.read())


def _encoded(struct: Any) -> bytes:
    struct.write(TCompactProtocolAccelerated(buffer := TMemoryBuffer()))
    return bytes(buffer.getvalue())


def footer_bytes(footer: Any) -> bytes:
    """Return what ends a file with this footer."""
    return (encoded := _encoded(footer)) + len(encoded).to_bytes(4, "little") + MAGIC


def page_header(unpacked: int, stored: int, values: int, *, is_dictionary: bool) -> bytes:
    """Return the header of a plain dictionary, or of a version 1 page of indices into one."""
    header = _PageHeader(unpacked=unpacked, stored=stored)
    if is_dictionary:
        header.type = Code.DICTIONARY_PAGE
        header.dictionary = _Page(values=values, encoding=Code.PLAIN)
    else:
        header.type = Code.DATA_PAGE
        header.data = _Page(values=values, encoding=Code.RLE_DICTIONARY)
        header.data.definitions = header.data.repetitions = Code.RLE
    return _encoded(header)


def data_pages(chunk: Chunk) -> list[Page]:
    """Return the pages of a chunk that has been decoded, and so is known to be sound."""
    pages, buffer = [], TMemoryBuffer(bytes(chunk.pages))
    stream = buffer.cstringio_buf
    while (start := stream.tell()) < len(chunk.pages):
        (header := _PageHeader()).read(TCompactProtocolAccelerated(buffer))
        if data := header.data or header.data_2:
            size = stream.tell() - start + header.unpacked
            pages.append(Page(start, size, data.values, data.encoding))
        stream.seek(max(header.stored, 0), io.SEEK_CUR)
    return pages


def chunks_of(table: pa.Table, **options: Any) -> Iterator[Chunk]:
    """Yield a table's chunks, as PyArrow encodes them into one row group."""
    pq.write_table(
        table, sink := pa.BufferOutputStream(), len(table), store_schema=False, **options
    )
    written = memoryview(sink.getvalue()).cast("B")
    (group,) = parse_footer(written).row_groups
    for column in group.columns:
        place = byte_range(column.metadata)
        yield Chunk(column.metadata, written[place.start : place.stop])


def byte_range(metadata: Any) -> range:
    """Return where a chunk lies. Some writers give 0 for an offset that does not apply."""
    start = min(filter(None, (metadata.dictionary_offset, metadata.data_offset)), default=0)
    return range(start, start + metadata.stored_bytes)


def leaves_by_column(footer: Any) -> list[list[Leaf]]:
    """Return each column's leaves, in the order of a row group's chunks."""
    elements = iter(footer.schema)

    def below(path: list[bytes], repetitions: list[int]) -> Iterator[Leaf]:
        element = next(elements)
        path, repetitions = [*path, element.name], [*repetitions, element.repetition]
        if not element.children:
            yield Leaf(element, path, repetitions)
        for _ in range(element.children or 0):
            yield from below(path, repetitions)

    return [list(below([], [])) for _ in range(next(elements).children or 0)]
