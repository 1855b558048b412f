"""How Numba is used: compiling, caching, and the integer types of kernels.

Numba turns a mix of signed and unsigned integers into a float. So every number that is combined
with a 64-bit word is wrapped in `U`.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import xxhash
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, serialize
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic
from numpy.typing import NDArray

U = np.uint64
Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]
Int = Any
"""A machine integer inside a kernel, where Numba and not mypy checks the types."""

leading_zeros: Callable[[Int], Int] = cast(Any, numbers.leading_zeros)
trailing_zeros: Callable[[Int], Int] = cast(Any, numbers.trailing_zeros)

_F = TypeVar("_F", bound=Callable[..., Any])


def kernel(function: _F) -> _F:
    """Compile ``function`` on first use, cache it on disk, and run it without the GIL.

    Numba only notices changes to a cached kernel's own file. So the cache key includes a hash of
    every file that the kernel may call into: those in its folder, and those of the solver.
    """
    folder = Path(function.__code__.co_filename).parent
    function.__qualname__ += f"_{_hash_of_sources(function.__module__, folder)}"
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles anew
        compiled._cache = _QuickCache(function)
    return cast(_F, compiled)


class _QuickCache(FunctionCache):
    """Loads machine code without first setting up the compiler, a sixth of a short run.

    So a kernel must not hash text: the key for that only exists once the compiler is set up.

    A cache that cannot be loaded or saved counts as empty. Numba does not sync its files, so a
    power loss can leave them damaged.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._cache_file: Any = _HashedFile(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # the allocator, which compiled code calls
        context = _WithoutRefresh(target_context)
        with self._emptied_on_error():
            return super().load_overload(sig, context)  # type: ignore[no-untyped-call]

    def save_overload(self, sig: Any, data: Any) -> None:
        with self._emptied_on_error():
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]

    @contextmanager
    def _emptied_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # the index is damaged, or may name a file that holds other code
            with suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]


class _HashedFile:
    """Numba's cache file, with a hash of each entry. Damaged machine code would crash the run."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.flush = file.flush

    def save(self, key: Any, entry: Any) -> None:
        pickled = serialize.dumps(entry)  # type: ignore[no-untyped-call]
        self._file.save(key, (xxhash.xxh3_64_digest(pickled), pickled))

    def load(self, key: Any) -> Any:
        digest, pickled = self._file.load(key) or (None, b"")
        return pickle.loads(pickled) if digest == xxhash.xxh3_64_digest(pickled) else None


class _WithoutRefresh:
    """A Numba context that does not import all that it could compile. Compiling still does."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        pass


@cache
def _hash_of_sources(module: str, folder: Path) -> str:
    files = sorted({*folder.glob("[!.]*.py"), *Path(__file__).parent.glob("[!.]*.py")})
    return xxhash.xxh3_64_hexdigest(module.encode() + b"".join(map(Path.read_bytes, files)))


def inline(function: _F) -> _F:
    """Compile ``function`` into each kernel that calls it, where its constants can fold.

    The function must not create arrays, because reference counting would cost more than its work.
    """
    options: dict[str, Any] = {"forceinline": True, "error_model": "numpy", "_nrt": False}
    return cast(_F, numba.njit(**options)(function))


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        items = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(items, [arguments[1]])
        # LLVM's flags: prefetch for reading, keep in all cache levels, and use the data cache.
        operands = [address, *map(cgutils.int32_t, (0, 3, 1))]
        shape = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(hint, operands)

    return numba.void(array, numba.uint64), generate


prefetch: Callable[[NDArray[Any], Int], None] = cast(Any, intrinsic(_prefetch))
"""Start to bring ``array[index]`` into the processor's cache. Any index is safe."""


def _word_address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0])
    at = arguments[1]
    if context.enable_boundscheck:
        for byte in (at, builder.add(at, at.type(7))):
            cast(Any, cgutils).do_boundscheck(context, builder, byte, data.nitems)
    return builder.bitcast(builder.gep(data.data, [at]), ir.IntType(64).as_pointer())


def _word_at(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _word_address(context, builder, array, arguments)
        return builder.load(address, align=1, typ=ir.IntType(64))

    return numba.uint64(array, numba.int64), generate


def _set_word_at(typing_context: Any, array: Any, index: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _word_address(context, builder, array, arguments), align=1)

    return numba.void(array, numba.int64, numba.uint64), generate


word_at: Callable[[Bytes, Int], Int] = cast(Any, intrinsic(_word_at))
"""Return the eight bytes from ``array[index]`` on as one word. The first is its lowest."""

set_word_at: Callable[[Bytes, Int, Int], None] = cast(Any, intrinsic(_set_word_at))
"""Write a word to the eight bytes from ``array[index]`` on."""


@inline
def non_digits(word: Int) -> Int:
    """Mark the first byte of a word that is no ASCII digit, by its high bit, and perhaps others."""
    values = word ^ U(0x3030303030303030)
    return (values + U(0x7676767676767676) | values) & U(0x8080808080808080)
