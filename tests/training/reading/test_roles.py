import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.signals import Signal


@pytest.mark.parametrize(
    "header",
    [
        "movieId,userId",
        "ITEM_ID,USER_ID",
        "item_id:token,user_id:token",
        "StockCode,CustomerID",
        "product_id,household_id",
        "asin,reviewerID",
        "ISBN,User-ID",
        "iid,uid",
        "Product Name,Customer",
        "Lineitem sku,Email",
    ],
)
def test_usual_names_are_known_in_any_spelling(read, header):
    assert read(f"{header}\ntea,ann\n").pairs == {("ann", "tea")}


@pytest.mark.parametrize(
    "content",
    [
        ",user,item\n0,ann,tea\n",
        "id,user,item\n1,ann,tea\n",
        "user_name,user_id,product,product_id\nAnn A,ann,Green tea,tea\n",
        "user_id,item_id,item_id\nann,tea,tea\n",
        "user_id,item_id,weight,price,type\nann,tea,0,3,drink\n",
        "Details,,Product\nuser,item,price\nann,tea,3\n",
    ],
)
def test_other_columns_do_not_mislead(read, content):
    assert read(content).signals == {("ann", "tea"): Signal.INTEREST}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user_id,customer_id,item\n1,2,3\n", "'user_id' and 'customer_id'.*--column user=user_id"),
        ("user,item_id,product_id\n1,2,3\n", "--column item=item_id"),
        ("id,user,rating\n1,2,3\n", "1 'id', 2 'user', 3 'rating'.*--column item=id"),
        ("kto,co\n1,2\n3,4\n", "--column user=kto --column item=co"),
        ("klient_id,towar_id\nann,tea\n", "--column user=klient_id"),
        (",0,1\n0,ann,tea\n", "--column user=2 --column item=3"),
    ],
)
def test_doubt_stops_the_read_and_shows_the_option(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("was,wer\ntea,ann\n", {"user": "Wer", "item": "was"}),
        ("tea,ann\n", {"user": "2", "item": "1"}),
        ("tea,ann\n", {"user": "2"}),
        ("user_id,customer_id,item\n1,ann,tea\n", {"user": "customer_id"}),
        ("user,item,rating\nann,tea,PG\n", {"rating": ""}),
        ("user,item\nann,tea\n", {"id": "code", "title": "2", "categories": "Gruppe"}),
    ],
)
def test_columns_can_be_chosen(read, content, columns):
    result = read(content, columns=columns)
    assert result.pairs == {("ann", "tea")}
    assert not result.interactions.facts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"usr": "1"}}, "Unknown role 'usr'"),
        ({"columns": {"user": "nobody"}}, "no column 'nobody'"),
        ({"columns": {"time": "9"}}, "no column '9'"),
        ({"columns": {"user": "1", "item": "1"}}, "same column"),
        ({"min_rating": 4}, "needs a column of ratings"),
    ],
)
def test_an_option_that_fits_nothing_is_refused(read, options, message):
    with pytest.raises(UserError, match=message):
        read("user,item\nann,tea\n", **options)


@pytest.mark.parametrize("first", ["ann,tea", "ann,book", "NA,7"])
def test_without_a_header_the_first_row_is_data(read, first):
    result = read(f"{first}\nbob,jam\ncy,movie\n")
    assert tuple(first.split(",")) in result.pairs
    assert "Columns: user=1, item=2" in result.text


def test_without_a_header_ratings_and_times_are_told_from_quantities(read):
    ratings = read("1,2,5,881250949\n1,3,4,881250950\n2,3,1,881250951\n")
    assert "rating=3, time=4" in ratings.text
    quantities = read("1,2,1\n1,3,1\n2,3,4\n")
    assert set(quantities.signals.values()) == {Signal.INTEREST}
    assert "not used: 3" in quantities.text


@pytest.mark.parametrize("extra", ["name", "title,text"])
def test_names_of_people_and_reviews_are_not_titles(read, extra):
    assert not read(f"user,item,{extra}\nann,tea,{extra}\n").interactions.facts
