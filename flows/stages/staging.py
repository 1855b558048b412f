"""Keep what the survey has parsed and encoded, so that an input is read only once.

Staging is only a shortcut. Where there is no room for it, or another process or a Dask worker
cannot reach what was staged, the input is parsed again.
"""

import os
import pickle
import shutil
import uuid
from collections.abc import Callable, Generator
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..execution.batches import map_batches
from ..execution.processes import Resident
from ..output.batch_encoder import BatchEncoder, EncodedBatch
from ..parquet.writer import FilePlan
from ..reading.rows import Rows
from ..reading.validation import RowCounts, ValidatedBatch, Validator
from ..storage import storage_for

_T = TypeVar("_T")

_MEMORY_BYTES = 256 << 20
_MOST_MEMORY_FOR_ONE = 64 << 10
_BYTES_A_COLUMN = 800
"""Roughly what the objects that describe one chunk take."""
_SPARE_BYTES = 1 << 30
"""Staging leaves this much of a disk free, and room for the file's result too."""


class StagingPlace(NamedTuple):
    """Where one input may be staged."""

    folder: str
    memory: int
    """The bytes that the input may keep in memory. A small input then needs no staging file."""


def memory_for_each(inputs: int) -> int:
    """Return each input's share of the memory for staging."""
    return min(_MEMORY_BYTES // max(inputs, 1), _MOST_MEMORY_FOR_ONE)


class InMemory:
    """The plan and the batches of a small input, in the process that made them."""

    def __init__(self, plan: FilePlan, batches: list[EncodedBatch]) -> None:
        self._rows = Resident((plan, batches))

    def map(
        self, work: Callable[[FilePlan, EncodedBatch], _T]
    ) -> tuple[FilePlan, Generator[_T]] | None:
        """Return the plan, and ``work`` of each batch; or None if they are out of reach."""
        if not self._rows.value:
            return None
        plan, batches = self._rows.value
        return plan, (work(plan, batch) for batch in batches)

    def remove(self) -> None:
        self._rows.value = None


class _Pickle(NamedTuple):
    """A pickle without its buffers. Only those go to the staging file, so no code comes from it."""

    pickled: bytes
    sizes: list[int]
    offset: int


class OnDisk:
    """The plan and then the batches of an input, in a staging file."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._path = f"{folder}/{uuid.uuid4().hex}.draft"
        self._pickles: list[_Pickle] = []
        self._size = 0

    def add(self, value: FilePlan | EncodedBatch) -> bool:
        """Return whether there was room for the value."""
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        sizes = [buffer.raw().nbytes for buffer in buffers]
        self._pickles.append(_Pickle(pickled, sizes, self._size))
        self._size += sum(sizes)
        with suppress(OSError):
            if shutil.disk_usage(self._folder).free > _SPARE_BYTES + self._size:
                with open(self._path, "ab") as file:
                    file.writelines(buffers)
                return True
        return False

    def map(
        self, work: Callable[[FilePlan, EncodedBatch], _T]
    ) -> tuple[FilePlan, Generator[_T]] | None:
        """Return the plan, and ``work`` of each batch; or None if they are out of reach."""
        if not os.path.exists(self._path):
            return None
        first, *batches = self._pickles
        plan = self._load(first)
        return plan, map_batches(
            lambda batch: work(plan, self._load(batch)), batches, lambda batch: 4 * sum(batch.sizes)
        )

    def _load(self, value: _Pickle) -> Any:
        size = sum(value.sizes)
        data = np.fromfile(self._path, np.uint8, size, offset=value.offset)
        if len(data) != size:
            raise OSError(f"the staging file {self._path} was cut short; run again")
        bounds = pairwise(accumulate(value.sizes, initial=0))
        return pickle.loads(value.pickled, buffers=[data[start:stop] for start, stop in bounds])

    def remove(self) -> None:
        storage_for(self._path).remove(self._path)


Staged = InMemory | OnDisk


class Stager:
    """Takes the batches of each pass of a survey. Only the last pass is kept."""

    def __init__(
        self, place: StagingPlace, encoder_for: Callable[[Rows, Validator], BatchEncoder]
    ) -> None:
        self._place = place
        self._encoder_for = encoder_for
        self.staged: Staged | None = None

    def start(self, rows: Rows, validator: Validator) -> None:
        self.discard()
        self._encoder = self._encoder_for(rows, validator)
        self._batches: list[EncodedBatch] = []
        self._memory = 0
        self.staged = InMemory(self._encoder.plan, self._batches)
        self._take_memory(_BYTES_A_COLUMN * len(self._encoder.plan.columns))

    def prepare(self, validated: ValidatedBatch, counts: RowCounts) -> EncodedBatch | None:
        return self._encoder.encode(validated, counts) if self.staged else None

    def add(self, batch: EncodedBatch) -> None:
        if isinstance(self.staged, InMemory):
            self._batches.append(batch)
            self._take_memory(_size_of(batch))
        elif self.staged and not self.staged.add(batch):
            self.discard()

    def _take_memory(self, size: int) -> None:
        """Move everything to a staging file, if this passes the input's share of memory."""
        self._memory += size
        if self._memory > self._place.memory:
            self.staged = OnDisk(self._place.folder)
            values: list[FilePlan | EncodedBatch] = [self._encoder.plan, *self._batches]
            self._batches = []
            if not all(map(self.staged.add, values)):
                self.discard()

    def discard(self) -> None:
        if self.staged:
            self.staged.remove()
        self.staged = None


def _size_of(batch: EncodedBatch) -> int:
    size = batch.positions.nbytes + batch.lines.nbytes
    for columns in (batch.columns, batch.rejects):
        for chunks in columns.values():
            for chunk in chunks:
                size += _BYTES_A_COLUMN + len(chunk.pages)
    return size
