"""Number the distinct cells of a column as its batches stream by.

Arrow's `dictionary_encode` needs the whole column in memory, and takes longer than parsing it.
"""

import numpy as np
import pyarrow
from numba import int64, uint8
from numpy.typing import NDArray

from dualvae_model.compiled import kernel, readonly

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

# Read in base 257, up to this many bytes make a key that no other cell of that length has.
_EXACT_BYTES = 7
_SPREAD = 0x61C8864680B583EB  # 2**64 over the square of the golden ratio.
_NUMBER = 2**32 - 1


class Interner:
    """A hash table. Each slot holds a key, and a word's length and number in one integer."""

    def __init__(self) -> None:
        self._slots = np.zeros((0, 2), np.int64)
        self._offsets, self._text, self._count = np.zeros(1, np.int64), np.empty(0, np.uint8), 0

    def add(self, cells: pyarrow.LargeStringArray) -> NDArray[np.int32]:
        """Each cell's place in `words`. A null is the empty word."""
        cells = cells.fill_null("") if cells.null_count else cells
        offsets = np.frombuffer(cells.buffers()[1], np.int64)[cells.offset :][: len(cells) + 1]
        if len(self._text) < (size := self._offsets[self._count] + offsets[-1] - offsets[0]):
            self._text = np.pad(self._text, (0, size))
        if len(self._offsets) <= (most := self._count + len(cells)):
            known, capacity = self._offsets[: self._count + 1], 1 << most.bit_length()
            self._slots = np.zeros((2 * capacity, 2), np.int64)
            self._offsets, self._count = np.zeros(capacity, np.int64), 0
            self._number(known, self._text)
        return self._number(offsets, np.frombuffer(cells.buffers()[2], np.uint8))

    def words(self) -> list[str]:
        buffers = map(pyarrow.py_buffer, (self._offsets, self._text))
        return list(pyarrow.LargeStringArray.from_buffers(self._count, *buffers).to_pylist())

    def _number(self, offsets: Offsets, text: Bytes) -> NDArray[np.int32]:
        codes, self._count = _number(
            offsets, text, self._slots, self._offsets, self._text, self._count
        )
        return codes


@kernel(readonly(uint8), int64, readonly(uint8), int64, int64)
def _same(left: Bytes, left_start: int, right: Bytes, right_start: int, length: int) -> bool:
    differences = 0
    for place in range(length):
        differences |= left[np.uint64(left_start + place)] ^ right[np.uint64(right_start + place)]
    return differences == 0


@kernel(readonly(int64), readonly(uint8), int64[:, ::1], int64[::1], uint8[::1], int64)
def _number(
    offsets: Offsets, text: Bytes, slots: Offsets, word_offsets: Offsets, words: Bytes, count: int
) -> tuple[NDArray[np.int32], int]:
    """The cells' numbers, and the new count of words. There must be room for all to be new."""
    keys, codes = np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1, np.int32)
    for row in range(len(keys)):
        total = 0
        for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total = total * 257 + text[place]
        keys[row] = total
    # A loop of its own, so that the processor waits for several slots at once.
    last = len(slots) - 1
    for row, key in enumerate(keys):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        slot = key * _SPREAD >> 32 & last
        while True:
            entry = slots[slot, 1]
            if entry == 0:
                end = word_offsets[count]
                for place in range(length):
                    words[end + place] = text[start + place]
                count += 1
                word_offsets[count], entry = end + length, length << 32 | count
                slots[slot, 0], slots[slot, 1] = key, entry
                break
            if slots[slot, 0] == key and entry >> 32 == length:
                if length <= _EXACT_BYTES:
                    break
                if _same(text, start, words, word_offsets[(entry & _NUMBER) - 1], length):
                    break
            slot = slot + 1 & last
        codes[row] = (entry & _NUMBER) - 1
    return codes, count
