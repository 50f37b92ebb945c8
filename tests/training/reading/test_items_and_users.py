import pytest

from dualvae_model.errors import UserError
from dualvae_training.dataset import ItemFacts
from dualvae_training.reading import read_items, read_user_ids

TEA = ItemFacts("Thé, vert", ("Hot", "Drink"))


@pytest.mark.parametrize(
    "content",
    [
        'iid,title,genres\n7,"Thé, vert",Hot|Drink\n',
        'id,product_id,description,name,tags\n1,7,Long text,"Thé, vert","Hot, Drink"\n',
        "sku;name;category\n7;Thé, vert;Hot > Drink\n",
        "asin\ttitle\tcategories\n7\tThé, vert\t[['Hot', 'Drink'], ['Hot']]\n",
        "item_id:token\tmovie_title:token_seq\tclass:token_seq\n7\tThé, vert\tHot Drink\n",
        "7::Thé, vert::Hot|Drink\n".encode("latin-1"),
        '{"id": 7.0, "title": "Thé,\\nvert", "categories": ["Hot", "Drink"]}\n',
        'id,title,genres\n7,Old,Hot|Drink\n7,"Thé, vert"\n',
    ],
)
def test_titles_and_categories(save, content):
    facts, report = read_items(save(content))
    assert facts == {"7": TEA}
    assert report.rows_read == report.rows_kept + report.rows_merged


@pytest.mark.parametrize("title", ["<img src=x onerror=alert(1)>", "=1+1", "[red]", "NA"])
def test_a_title_stays_as_typed(save, title):
    assert read_items(save(f"id,title\n1,{title}\n"))[0]["1"].title == title


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("available", {"TRUE": True, "false": False, "Yes": True, "n": False, "": None}),
        ("availability", {"in stock": True, "out_of_stock": False, "ask us": None}),
        ("stock", {"12": True, "0": False, "-3": False}),
        ("discontinued", {"1": False, "0": True}),
    ],
)
def test_availability(save, name, cells):
    rows = "".join(f"{row},{cell}\n" for row, cell in enumerate(cells))
    facts, report = read_items(save(f"id,{name}\n{rows}"))
    assert [item.available for item in facts.values()] == list(cells.values())
    assert ("line 4: availability is left open" in "\n".join(report.lines())) == ("ask us" in cells)


def test_the_id_follows_the_item_column_or_its_own_role(save):
    path = save("id,sku,name\n1,tea,Tea\n")
    with pytest.raises(UserError, match="--column id=id"):
        read_items(path)
    assert list(read_items(path, columns={"item": "sku", "user": "who"})[0]) == ["tea"]
    assert list(read_items(path, columns={"item": "2", "id": "1"})[0]) == ["1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,title\n", "only a header"), ("id,Nazwa\n1,Tee\n", "--column title=Nazwa")],
)
def test_an_items_file_that_says_nothing_is_refused(save, content, message):
    with pytest.raises(UserError, match=message):
        read_items(save(content))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("bob\n\n 007 \nbob\n7\n", ["bob", "007", "7"]),
        ("ann\n1\n2\n", ["ann", "1", "2"]),
        ("Smith, Ann\r\nbob\r\n", ["Smith, Ann", "bob"]),
        ("user_id\n2\n1\n", ["2", "1"]),
        ("id,name,customer_id\n1,Bob,b\n2,Ann,a\n", ["b", "a"]),
    ],
)
def test_user_ids_come_in_file_order_once_each(save, content, expected):
    assert read_user_ids(save(content)) == expected


@pytest.mark.parametrize("content", ["user_id\n", "item,rating\n1,2\n", "user,city\na,b,c\nd,e\n"])
def test_an_unusable_user_list_is_refused(save, content):
    with pytest.raises(UserError, match=r"data\.csv"):
        read_user_ids(save(content))
