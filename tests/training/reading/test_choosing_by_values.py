"""Names nominate columns, and values decide."""

import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.signals import Signal, Vocabulary
from tests.exports import LINES, PLAIN, export, on_first, pairs

ORDERED = PLAIN | {"order_id": "{order}"}


@pytest.mark.parametrize(
    "columns",
    [
        {"item_id": "{row}", **PLAIN},
        {"item_id": "{order}", **ORDERED},
        {"item_id": "7", **PLAIN},
        {"product_id": "", **PLAIN},
        {"product_id": lambda line: "NULL" if line.row else "5", **PLAIN},
        {"user_id": "", **PLAIN},
        {"user_id": "0", **PLAIN},
        {"user_id": "(not set)", "visitor_id": "{user}", "sku": "{sku}"},
        {"user_id": lambda line: "" if line.user > 2 else f"x{line.user}", **PLAIN},
        {"customer_id": "c{order}", "customer_unique_id": "{user}", "order_id": "{order}"}
        | {"product_id": "{sku}", "order_item_id": "1"},
        {"Reference": "R{order}", "customer_id": "{user}", "Product": "{sku}"},
        {"Désignation": "{title}", "Client": "{user}", "Référence": "{sku}"},
        {**PLAIN, "barcode": "40{sku}"},
        {**PLAIN, "client_id": "k{user}"},
        {**PLAIN, "shown": lambda line: line.row % 2},
    ],
    ids=" ".join,
)
def test_the_column_whose_values_fit_wins(read, columns):
    assert read(export(columns)).pairs == pairs()


def test_one_time_customers_keep_their_ids(read):
    columns = {"customer_id": "{order}", "customer_name": "N {user}", "order_id": "{order}"}
    assert read(export(columns | {"sku": "{sku}"})).pairs == pairs("{order}")


def test_a_column_that_fills_late_is_not_taken_for_empty(read):
    early = "".join(f",v{row % 50},i{row % 9}\n" for row in range(10_500))
    late = "".join(f"u{row % 5},v{row},i{row % 9}\n" for row in range(500))
    result = read("user_id,visitor_id,item_id\n" + early + late)
    assert len(result.interactions.user_ids) == 5


def test_names_stand_in_for_missing_codes(read):
    columns = {"email": "{user}", "Lineitem name": "{title}"}
    assert read(export(columns | {"Lineitem sku": ""})).pairs == pairs(item="{title}")

    def partly(line):
        return line.sku if line.sku < "P14" else ""

    result = read(export(columns | {"Lineitem sku": partly}))
    assert result.pairs == pairs(item=lambda line: partly(line) or line.title)


@pytest.mark.parametrize(
    ("extra", "order"),
    [
        ({"Name": "#{order}", "Receipt Number": "", "Id": on_first("9{order}")}, "Name"),
        ({"Transaction ID": "{row}", "Order ID": "{order}"}, "Order ID"),
        ({"increment_id": "1000{order}"}, "increment_id"),
        ({"Name": "Person {user}"}, None),
        ({"id": "{row}"}, None),
    ],
)
def test_a_vague_name_is_the_order_only_if_its_values_are(read, extra, order):
    result = read(export(PLAIN | {"date": "{date}"} | extra))
    assert result.report.columns.get("order") == order


@pytest.mark.parametrize(
    "columns",
    [
        ["{row}", "{user}", "{sku}", "{date}"],
        ["{user}", "{date}", "{sku}", "0"],
        ["{date}", "{user}", "{sku}"],
        ["{user}", "{date}", "30.2359{row:03}", "-97.7951{row:03}", "{sku}"],
        [lambda line: int(line.when.timestamp()), "{user}", "{sku}"],
        ["{user}", lambda line: int(line.when.timestamp()), "{sku}"],
        ["{user}", lambda line: f"x{line.sku}" * (line.sku > "P02"), "{sku}", "{date}"],
    ],
)
def test_without_a_header_row_numbers_and_times_are_passed_over(read, columns):
    result = read(export(dict(enumerate(columns)), header=False))
    assert result.pairs == pairs()
    assert max(result.times.values()) == LINES[-1].when.timestamp()


def test_long_numbers_without_a_header_can_be_items(read):
    columns = {1: "{user}", 2: lambda line: f"15932758{line.sku[1:]}", 3: "{row}"}
    assert read(export(columns, header=False)).pairs == pairs(item=columns[2])


@pytest.mark.parametrize(
    "extra",
    [
        {"t_dat": "{date}"},
        {"birthday": "19{user:02}-01-01", "released": lambda line: f"20{line.sku[1:]}-01-01"}
        | {"x": "{when:%d.%m.%Y %H:%M}"},
        {"phone_no": "1712345{row:03}", "moment": lambda line: int(line.when.timestamp() * 1000)},
        {"timestamp": lambda line: f"{line.when.timestamp():,.0f}"},
        {"timestamp": "", "when": "{when:%b %d, %Y %H:%M}"},
        {"time": "{when:%H:%M}", "day": "{date}"},
        {"order_id": "{order}", "created_at": on_first("{date}")},
    ],
    ids=" ".join,
)
def test_times_are_known_by_their_values(read, extra):
    expected = {(str(line.user), line.sku): line.when.timestamp() for line in LINES}
    assert read(export(PLAIN | extra)).times == expected


@pytest.mark.parametrize("name", ["FeedbackType", "kind", "x"])
def test_event_types_are_known_by_their_values(read, name):
    def opinion(line):
        return "dislike" if (line.user + int(line.sku[1:])) % 4 == 0 else "star"

    result = read(export(PLAIN | {"event": "interaction", name: opinion}))
    assert result.signals == {
        (str(line.user), line.sku): Signal.LIKE if opinion(line) == "star" else Signal.REJECTION
        for line in LINES
    }


def test_a_kind_of_product_is_no_event(read):
    result = read(export(PLAIN | {"kind": lambda line: "watch" if line.sku > "P03" else "ring"}))
    assert set(result.signals.values()) == {Signal.INTEREST}


def test_every_unused_column_is_listed(read):
    spare = {f"spare{letter}": "" for letter in "abcdefghijkl"}
    assert f"not used: {', '.join(spare)}\n" in read(export(PLAIN | spare)).text


@pytest.mark.parametrize(
    ("name", "signal"),
    [
        ("view_item", Signal.VIEW),
        ("Product Viewed", Signal.VIEW),
        ("read", Signal.VIEW),
        ("addtocart", Signal.CART),
        ("Add To Cart", Signal.CART),
        ("transaction", Signal.PURCHASE),
        ("Order Completed", Signal.PURCHASE),
        ("refund", Signal.REJECTION),
    ],
)
def test_the_usual_event_names_are_known(read, name, signal):
    assert read(f"user,item,event\nann,tea,{name}\nbob,tea,view\n").signals["ann", "tea"] == signal


def test_a_declared_type_can_mean_a_built_in_one(read):
    types = Vocabulary({"Kauf": "purchase", "retour": "return", "read": "neutral"})
    rows = "a,x,kauf\na,x,kauf\na,x,retour\nb,x,kauf\nb,x,retour\nc,x,read\n"
    result = read(f"user,item,event\n{rows}", event_types=types)
    assert result.signals == {("a", "x"): Signal.PURCHASE, ("b", "x"): Signal.REJECTION}


def test_all_unknown_types_of_all_files_are_named_at_once(read):
    with pytest.raises(UserError, match="line 2: Unknown event types 'hum', 'zap', 'poke'"):
        read("user,item,event\na,x,hum\na,y,zap\na,,page\n", "item,user,event\nx,b,poke\n")


@pytest.mark.parametrize(
    "header",
    [
        "Kunden-Nr.;Artikel-Nr.;Auftragsnummer;Anzahl;Datum",
        "KundenID;Produktnummer;Rechnungsnr;Stückzahl;Kaufdatum",
        "N° client;Réf. produit;Numéro de commande;Quantité;Date de commande",
        "Code client;Code article;Facture;Qté;Date d'achat",
        "ID de cliente;Código del producto;Nº de pedido;Cantidad;Fecha del pedido",
        "usuario;artículo;pedido;unidades;fecha",
    ],
)
def test_german_french_and_spanish_headers(read, header):
    names = header.split(";")
    columns = dict(zip(names, ["{user}", "{sku}", "{order}", "2", "{date}"], strict=True))
    result = read(export(columns, delimiter=";").encode("cp1252"))
    assert result.pairs == pairs()
    assert list(result.report.columns.values()) == names


@pytest.mark.parametrize("dates", ["2024-01-31", "31.01.2024", "1706659200", "45322"])
def test_a_stray_number_among_dates_is_not_1970(read, dates):
    result = read(f"user,item,date\na,x,{dates}\nb,x,81\nc,x,{dates}\n")
    assert result.times["a", "x"] == 1706659200
    assert "line 3: kept without a time" in result.text
