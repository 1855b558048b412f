"""Keep what the survey has parsed and encoded, so that an input is read only once.

Staging is only a shortcut. Where there is no room for it, or a Dask worker cannot see the file that
another one staged, the input is parsed again.
"""

import io
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from ..output.batch_encoder import BatchEncoder, EncodedBatch
from ..parquet.writer import EncodedColumns, FilePlan
from ..reading.rows import Rows
from ..reading.validation import RowCounts, ValidatedBatch, Validator
from ..settings.options import Settings
from ..storage.base import WORK_FOLDER

_MEMORY_BYTES = 256 << 20
_MOST_MEMORY_FOR_ONE = 256 << 10
_SPARE_BYTES = 1 << 30
"""Staging leaves this much of a disk free, and room for the file's result too."""


@contextmanager
def staging_folder(output: str) -> Iterator[str]:
    """Yield a local folder that is emptied after the run: the output's own, if that is local."""
    if output.startswith("s3://"):
        with tempfile.TemporaryDirectory(prefix="divsub-", ignore_cleanup_errors=True) as folder:
            yield folder
    else:
        yield f"{output}/{WORK_FOLDER}"


class Room(NamedTuple):
    """Where one input may be staged."""

    folder: str
    memory: int
    """The bytes that the input may keep in memory. A small input then needs no staging file."""


def rooms(folder: str, sizes: list[int], *, in_memory: bool) -> list[Room]:
    """Share the memory budget out among inputs of these sizes."""
    left = _MEMORY_BYTES if in_memory else 0
    found = []
    for size in sizes:
        wanted = 2 * size + 4096
        memory = wanted if wanted <= min(left, _MOST_MEMORY_FOR_ONE) else 0
        left -= memory
        found.append(Room(folder, memory))
    return found


class StagedBatch(NamedTuple):
    """Where a batch lies in the staging file: its positions, lines, columns and rejects."""

    counts: RowCounts
    offset: int
    sizes: list[int]
    columns: list[list[int]]
    """The indices of the columns in each encoded piece."""
    rejects: list[list[int]]


class Staged(NamedTuple):
    """What is staged of one input: in a file or, if it is little, in memory."""

    path: str
    in_memory: bytes | None
    plan: FilePlan
    batches: list[StagedBatch]

    def is_available(self) -> bool:
        return self.in_memory is not None or os.path.exists(self.path)

    def read(self, batch: StagedBatch) -> EncodedBatch:
        with (
            open(self.path, "rb") if self.in_memory is None else io.BytesIO(self.in_memory) as file
        ):
            file.seek(batch.offset)
            data = memoryview(file.read(sum(batch.sizes)))
        if len(data) != sum(batch.sizes):
            raise OSError(f"the staging file {self.path} was cut short; run again")
        pieces = []
        for size in batch.sizes:
            pieces.append(data[:size])
            data = data[size:]
        # The copy makes them writable, as the kernels were compiled for.
        positions = np.frombuffer(pieces[0], np.int64).copy()
        lines = np.frombuffer(pieces[1], np.int64)
        encoded = list(map(EncodedColumns, batch.columns + batch.rejects, pieces[2:]))
        count = len(batch.columns)
        return EncodedBatch(batch.counts, positions, lines, encoded[:count], encoded[count:], {})

    def remove(self) -> None:
        if self.in_memory is None:
            with suppress(FileNotFoundError):
                os.remove(self.path)


class Stager:
    """Takes the batches of each pass of a survey. Only the last pass is kept."""

    def __init__(self, room: Room, settings: Settings, source: str, size: int) -> None:
        self._room = room
        self._path = f"{room.folder}/{uuid.uuid4().hex}.draft"
        self._settings = settings
        self._source = source
        self._input_bytes = size
        self._size = 0
        self._staged: Staged | None = None

    def start(self, rows: Rows, validator: Validator) -> None:
        self.discard()
        self._encoder = BatchEncoder(
            rows, validator, self._settings, self._source, self._input_bytes
        )
        self._staged = Staged(self._path, b"", self._encoder.plan, [])
        self._size = 0

    def prepare(self, validated: ValidatedBatch, counts: RowCounts) -> EncodedBatch | None:
        return self._encoder.encode(validated, counts) if self._staged else None

    def add(self, batch: EncodedBatch | None) -> None:
        if not (self._staged and batch):
            return
        encoded = [*batch.columns, *batch.rejects]
        pieces = [
            batch.positions.data,
            batch.lines.data,
            *(memoryview(each.file) for each in encoded),
        ]
        sizes = [piece.nbytes for piece in pieces]
        held = self._staged.in_memory
        if held is not None and self._size + sum(sizes) <= self._room.memory:
            self._staged = self._staged._replace(in_memory=b"".join([held, *pieces]))
        else:
            self._staged = self._staged._replace(in_memory=None)
            if not self._write([memoryview(held or b""), *pieces]):
                self.discard()
                return
        columns = [each.indices for each in batch.columns]
        rejects = [each.indices for each in batch.rejects]
        self._staged.batches.append(StagedBatch(batch.counts, self._size, sizes, columns, rejects))
        self._size += sum(sizes)

    def _write(self, pieces: list[memoryview]) -> bool:
        """Append to the staging file, and return whether there was room."""
        try:
            disk = os.statvfs(self._room.folder)
            if disk.f_bavail * disk.f_frsize < _SPARE_BYTES + self._size:
                return False
            with open(self._path, "ab") as file:
                file.writelines(pieces)
        except OSError:
            return False
        return True

    def keep(self) -> Staged | None:
        """Hand over what the last pass has staged, so that `discard` leaves it."""
        staged = self._staged
        self._staged = None
        return staged if staged and staged.batches else None

    def discard(self) -> None:
        if self._staged:
            self._staged.remove()
        self._staged = None
