"""Synthetic data: a shop with overlapping tastes for the demo, and a power-law set of any size."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

DEPARTMENTS = {
    "Camping": "Tent, Sleeping Bag, Lantern, Camp Stove, Hammock, Rucksack, Compass, Dry Bag",
    "Baking": "Loaf Tin, Whisk, Rolling Pin, Mixing Bowl, Cake Stand, Sieve, Piping Set, Apron",
    "Coffee": "Grinder, Kettle, Moka Pot, Dripper, Milk Jug, Tamper, Travel Mug, Bean Jar",
    "Cycling": "Helmet, Bike Light, Saddle, Track Pump, Pannier, Bike Lock, Jersey, Mudguards",
    "Gardening": "Trowel, Watering Can, Pruner, Seed Tray, Planter, Hose, Kneeler, Trellis",
    "Painting": "Easel, Brush Set, Sketchbook, Palette, Gouache, Canvas, Pastels, Ink Set",
    "Music": "Ukulele, Metronome, Capo, Headphones, Harmonica, Music Stand, Tuner, Turntable",
    "Games": "Chess Set, Dice Tower, Jigsaw, Card Deck, Dominoes, Go Board, Marbles, Darts",
}
BRANDS = ("Alder", "Brook", "Cinder", "Dune", "Ember", "Fjord", "Grove", "Heath")
EVENT_TYPES = {"view": 0.5, "cart": 0.15, "like": 0.1, "purchase": 0.25}
START, YEAR = 1_767_225_600, 365 * 86_400


def write_sample(folder: Path, seed: int = 0, users: int = 1500) -> tuple[Path, Path]:
    """Write the interactions and the items, and return both paths.

    A shopper favours one to three departments and a brand or two. Ids count from 1.
    """
    random = np.random.default_rng(seed)
    products = [
        (f"{brand} {kind}", department)
        for department, kinds in DEPARTMENTS.items()
        for kind in kinds.split(", ")
        for brand in BRANDS
    ]
    departments = np.array([list(DEPARTMENTS).index(department) for _, department in products])
    brands = np.arange(len(products)) % len(BRANDS)
    appeal = random.lognormal(0, 0.7, len(products))
    rows = []
    for user in range(1, users + 1):
        tastes = np.full(len(DEPARTMENTS), 0.01)
        favourites = random.choice(len(tastes), random.integers(1, 4), replace=False)
        tastes[favourites] += random.dirichlet(np.full(len(favourites), 3))
        loyalty = random.dirichlet(np.full(len(BRANDS), 0.4)) + 0.03
        odds = appeal * tastes[departments] * loyalty[brands]
        length = min(5 + int(random.lognormal(2.3, 0.6)), 80)
        items = random.choice(len(products), length, replace=False, p=odds / odds.sum())
        types = random.choice(list(EVENT_TYPES), length, p=list(EVENT_TYPES.values()))
        # A shopper looks at one department at a time, more or less.
        turns = random.random(len(DEPARTMENTS))[departments[items]] + random.normal(0, 0.15, length)
        times = np.sort(START + random.integers(YEAR, size=length))[turns.argsort().argsort()]
        rows += [(user, *row) for row in zip(items + 1, types, times, strict=True)]
    tables: dict[str, list[tuple[object, ...]]] = {
        "synthetic-interactions.csv": [
            ("user_id", "item_id", "event_type", "timestamp"),
            *sorted(rows, key=lambda row: row[3]),
        ],
        "synthetic-items.csv": [
            ("item_id", "title", "category"),
            *((number, *product) for number, product in enumerate(products, 1)),
        ],
    }
    for name, table in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(table)
    interactions, items_file = (folder / name for name in tables)
    return interactions, items_file


def power_law_pairs(pairs: int, users: int, items: int, seed: int = 0) -> NDArray[np.int64]:
    """About `pairs` distinct (user, item) rows in no order, with a few enormous users and items.

    Items lie on a ring, and a user's picks fall around a spot or two, mostly close by.
    """
    random = np.random.default_rng(seed)

    def shares(count: int, exponent: float) -> NDArray[np.float64]:
        weights = random.permutation(np.arange(1, count + 1) ** -exponent)
        return np.asarray(weights / weights.sum())

    lengths = 3 + random.multinomial(int(1.25 * pairs) - 3 * users, shares(users, 0.65))
    owners = np.repeat(np.arange(users), lengths)
    spots = random.random((users, 2))[owners, (random.random(len(owners)) < 0.3).astype(int)]
    reach = np.maximum(lengths[owners], 200) / items
    places = (spots + reach * random.standard_cauchy(len(owners))) % 1
    hits = random.random(len(owners)) < 0.1
    places[hits] = random.random(np.count_nonzero(hits))
    # A popular item takes up more of the ring.
    picks = np.searchsorted(shares(items, 0.8).cumsum(), places).clip(max=items - 1)
    keys = random.permutation(np.unique(owners * items + picks))[:pairs]
    return np.column_stack(np.divmod(keys, items))
