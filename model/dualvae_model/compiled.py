"""How the scoring loops are compiled, and the types of their arguments."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import float32, int32
from numba.extending import intrinsic

Loop = TypeVar("Loop")


def readonly(kind: numba.types.Type, dimensions: int = 1) -> numba.types.Array:
    return numba.types.Array(kind, dimensions, "C", readonly=True)


FLOATS, MATRIX, CUBE = (readonly(float32, dimensions) for dimensions in (1, 2, 3))
INDICES = readonly(int32)


def kernel(*arguments: Any, exact: bool = False) -> Callable[[Loop], Loop]:
    """With its types given, a loop compiles or loads at import, and never in a request.

    `exact` keeps sums in their written order.
    """
    compiler = numba.njit(
        arguments, cache=True, nogil=True, fastmath=not exact, error_model="numpy"
    )
    return cast(Callable[[Loop], Loop], compiler)


def _prefetch(_: Any, address: numba.types.Integer) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # For reading, into every level, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])

    return numba.void(address), emit


# In a kernel: ask for the cache line at an address, without waiting for it. This cannot fault.
prefetch = cast(Callable[[int], None], intrinsic(_prefetch))
