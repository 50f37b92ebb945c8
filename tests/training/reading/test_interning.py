import numpy as np
import pyarrow
from hypothesis import given
from hypothesis import strategies as st

from dualvae_training.reading.interning import Interner

CELLS = st.none() | st.text("a\0é", max_size=10) | st.text(max_size=30)


def assert_numbered(batches):
    interner = Interner()
    arrays = [pyarrow.array(["cut off", *batch], pyarrow.large_string())[1:] for batch in batches]
    codes = np.concatenate([interner.add(array) for array in arrays])
    words, cells = interner.words(), [cell or "" for batch in batches for cell in batch]
    assert words == list(dict.fromkeys(cells))
    assert [words[code] for code in codes] == cells


@given(st.lists(st.lists(CELLS, max_size=40), min_size=1, max_size=8))
def test_every_cell_gets_the_number_of_its_own_word(batches):
    assert_numbered(batches)


def test_long_cells_with_the_same_key_stay_apart():
    # A Thue-Morse word and its complement are equal modulo 2**64 in every odd base.
    pair = ["".join(letters[n.bit_count() % 2] for n in range(2048)) for letters in ("ab", "ba")]
    assert_numbered([pair, pair[::-1]])
