import pytest

from dualvae_model.events.signals import Vocabulary
from dualvae_training.reading import read_inputs

PAIRS = [(user, 100 + (user + step) % 9) for user in range(12) for step in range(3)]
ROWS = "user,item\n" + "".join(f"u{user},{item}\n" for user, item in PAIRS)
WIDE = "user,item,town,headline\n" + "".join(f"u{u},{i},Town {u},Thing {i}\n" for u, i in PAIRS)
ITEMS = "id,category,link,state,headline\n" + "".join(
    f"{item},Tools,https://shop.example/{item},Good,Thing {item}\n" for item in range(100, 109)
)


def report(save, rows, items, **columns):
    data, items = save(rows), items and save(items, "items.csv")
    options = {"columns": columns, "min_rating": None, "event_types": Vocabulary({})}
    return "\n".join(read_inputs([data], items, **options).lines())


@pytest.mark.parametrize(("rows", "items"), [(WIDE, None), (ROWS, ITEMS)])
def test_with_no_titles_the_report_suggests_a_column_that_gives_them(save, rows, items):
    assert report(save, rows, items).endswith("Perhaps add --column title=headline")
    assert "No item has a title" not in report(save, rows, items, title="headline")


def test_with_no_such_column_it_points_to_the_items_file(save):
    assert report(save, ROWS, None).endswith("--items can give them.")
