"""Items files with variants, translations and several columns of availability."""

import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.signals import Vocabulary
from dualvae_training.dataset import ItemFacts
from dualvae_training.reading import read_inputs, read_items
from tests.exports import PLAIN, TITLES, export

MUG, POT = ("Mug", ("Kitchen",)), ("Pot", ("Garden",))


@pytest.mark.parametrize(
    "content",
    [
        "Handle,Title,Tags,Variant SKU,Image\nmug,Mug,Kitchen,a,\nmug,,,b,\nmug,,,,x.jpg\n"
        "pot,Pot,Garden,c,\nbare,,,d,\n",
        "ID,SKU,Name,Categories,Parent\n2,a,,,id:1\n1,,Mug,Kitchen,\n3,b,,,id:1\n"
        "4,c,Pot,Garden,\n5,d,,,\n",
        "sku,name,category,parent_sku\na,Mug,Kitchen,\nb,,,a\nc,Pot,Garden,0\nd,,,0\n",
    ],
    ids=["by group", "by the parent's other id", "by the parent's id"],
)
def test_variants_take_their_products_title_and_categories(save, content):
    facts, _ = read_items(save(content), known_items=set("abcd"))
    found = {item: (one.title, one.categories) for item, one in facts.items()}
    assert found == {"a": MUG, "b": MUG, "c": POT, "d": (None, None)}


def test_a_variant_shares_its_products_flags_but_not_its_stock(save):
    rows = "mug,Mug,false,a,5\nmug,,,b,5\npot,Pot,true,c,0\npot,,,d,\n"
    facts, _ = read_items(save(f"Handle,Title,Published,Variant SKU,Variant Inventory Qty\n{rows}"))
    assert [one.available for one in facts.values()] == [False, False, False, True]


def test_a_product_is_in_stock_while_any_of_its_variants_is(save):
    facts, _ = read_items(save("product_id,sku,stock\n1,a,3\n1,b,0\n2,c,0\n2,d,0\n"))
    assert [one.available for one in facts.values()] == [True, False]


@pytest.mark.parametrize(
    ("column", "default", "other"), [("store_view_code", "", "de"), ("locale", "en", "de")]
)
def test_a_translation_does_not_replace_the_default_row(save, column, default, other):
    rows = f"a,{default},Mug,\na,{other},Becher,Küche\nb,{other},Topf,\nb,{default},Pot,Garden\n"
    facts, _ = read_items(save(f"sku,{column},name,category\n{rows}"))
    assert facts == {"a": ItemFacts("Mug", ("Küche",)), "b": ItemFacts(*POT)}


def test_any_column_that_says_no_hides_the_item(save):
    rows = [
        "1,yes,5,active,visible,no",
        "0,yes,5,active,visible,no",
        "1,no,5,active,visible,no",
        "1,yes,0,active,visible,no",
        "1,yes,5,draft,visible,no",
        "1,yes,5,active,hidden,no",
        "1,yes,5,active,visible,yes",
        ",,,,,",
    ]
    header = "id,Published,In stock?,qty,Status,Visibility,discontinued\n"
    facts, _ = read_items(save(header + "".join(f"{n},{row}\n" for n, row in enumerate(rows))))
    assert [one.available for one in facts.values()] == [True, *[False] * 6, None]


def inputs(orders, items):
    return read_inputs([orders], items, columns={}, min_rating=None, event_types=Vocabulary({}))


@pytest.mark.parametrize("header", ["ID,SKU,Name", "product_id,Variant Barcode,Name", "id,x,Name"])
def test_the_items_id_is_the_column_that_the_orders_use(save, header):
    rows = "".join(f"{n},{sku},{title}\n" for n, (sku, title) in enumerate(TITLES.items()))
    reading = inputs(save(export(PLAIN)), save(f"{header}\n{rows}", "items.csv"))
    assert {item: one.title for item, one in reading.listed.items()} == TITLES


def test_the_orders_item_is_the_column_that_the_items_file_uses(save):
    items = save("sku,name\n" + "".join(map("{0[0]},{0[1]}\n".format, TITLES.items())), "items.csv")
    orders = save(export(PLAIN | {"product_id": lambda line: line.sku[1:]}))
    assert inputs(orders, items).interactions.item_ids == list(TITLES)
    with pytest.raises(UserError, match=r"'sku' holds ids such as 'P00', and its 'id' such as 'x'"):
        inputs(save(export(PLAIN)), save("id,name\nx,Cup\n", "other.csv"))
