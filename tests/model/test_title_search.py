import numpy as np
import pytest

from dualvae_model.catalogue.items import Catalogue
from dualvae_model.store.bundle import Items

# The most popular first. An item's id is its place here.
TITLES = [
    "Godfather, The (1972)",
    "Hercules (1997)",
    "Matrix Reloaded, The (2003)",
    "Talk to Her (Hable con Ella) (2002)",
    "Schindler's List (1993)",
    "It Follows (2014)",
    "Amélie (2001)",
    "Matrix, The (1999)",
    "Ocean\u2019s 11",
    "Her (2013)",
    "It",
    "C++ in 3 Days",
    "3 (2010)",
]


@pytest.mark.parametrize(
    ("query", "places"),
    [
        ("her", [9, 3, 1, 0]),
        ("IT", [10, 5]),
        ("the matrix", [7, 2]),
        ("schindler\u2019s", [4]),
        ("schindlers list", [4]),
        ("ocean's", [8]),
        ("“amelie”", [6]),
        ("c++ (", []),
        ("c++", [11]),
        ("3", [12, 3, 11, 2]),
        (" ", [0, 1, 2, 3]),
    ],
)
def test_exact_titles_come_first_then_the_id_whole_words_and_parts_of_words(query, places):
    count = len(TITLES)
    ids, unset = list(map(str, range(count))), [None] * count
    items = Items(ids, TITLES, unset, unset, np.arange(count, 0, -1, dtype=np.int32), {})
    assert Catalogue(items).search(query, 4) == places
