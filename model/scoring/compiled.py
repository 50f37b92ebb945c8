"""How the scoring loops are compiled, and the types of their arguments."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import float32, int32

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
