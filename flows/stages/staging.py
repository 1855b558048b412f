"""Keep what the survey has parsed and encoded, so that an input is read only once.

Staging is only a shortcut. Where there is no room for it, or a Dask worker cannot see the file that
another one staged, the input is parsed again.
"""

import pickle
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..output.batch_encoder import BatchEncoder, EncodedBatch
from ..reading.rows import Rows
from ..reading.validation import RowCounts, ValidatedBatch, Validator
from ..storage import storage_for

_MEMORY_BYTES = 256 << 20
_MOST_MEMORY_FOR_ONE = 64 << 10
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


class StagedValue(NamedTuple):
    """A pickle without its buffers. Only those go to the staging file, so no code comes from it."""

    pickled: bytes
    sizes: list[int]
    buffers: bytes | int
    """The buffers, or their offset in the staging file."""


class Staged(NamedTuple):
    """What is staged of one input: the plan of its result, and then each `EncodedBatch`."""

    path: str
    values: list[StagedValue]

    @property
    def is_in_memory(self) -> bool:
        return all(isinstance(value.buffers, bytes) for value in self.values)

    def load(self, value: StagedValue) -> Any:
        size = sum(value.sizes)
        if isinstance(value.buffers, int):
            data = np.fromfile(self.path, np.uint8, size, offset=value.buffers)
        else:
            data = np.frombuffer(bytearray(value.buffers), np.uint8)
        if len(data) != size:
            raise OSError(f"the staging file {self.path} was cut short; run again")
        bounds = pairwise(accumulate(value.sizes, initial=0))
        return pickle.loads(value.pickled, buffers=[data[start:stop] for start, stop in bounds])

    def remove(self) -> None:
        if not self.is_in_memory:
            storage_for(self.path).remove(self.path)


@dataclass
class Stager:
    """Takes the batches of each pass of a survey. Only the last pass is kept."""

    place: StagingPlace
    encoder_for: Callable[[Rows, Validator], BatchEncoder]
    staged: Staged | None = None

    def start(self, rows: Rows, validator: Validator) -> None:
        self.discard()
        self.staged = Staged(f"{self.place.folder}/{uuid.uuid4().hex}.draft", [])
        self._memory_left = self.place.memory
        self._file_size = 0
        self._encoder = self.encoder_for(rows, validator)
        self.add(self._encoder.plan)

    def prepare(self, validated: ValidatedBatch, counts: RowCounts) -> EncodedBatch | None:
        return self._encoder.encode(validated, counts) if self.staged else None

    def add(self, value: object) -> None:
        if not self.staged:
            return
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        sizes = [buffer.raw().nbytes for buffer in buffers]
        size = sum(sizes)
        if size <= self._memory_left:
            self._memory_left -= size
            self.staged.values.append(StagedValue(pickled, sizes, b"".join(buffers)))
            return
        self.staged.values.append(StagedValue(pickled, sizes, self._file_size))
        self._file_size += size
        with suppress(OSError):
            if shutil.disk_usage(self.place.folder).free > _SPARE_BYTES + self._file_size:
                with open(self.staged.path, "ab") as file:
                    file.writelines(buffers)
                return
        self.discard()

    def discard(self) -> None:
        if self.staged:
            self.staged.remove()
        self.staged = None
