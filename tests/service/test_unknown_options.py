import pytest


def test_every_route_but_the_probes_refuses_an_unknown_query_option(api):
    for template, operations in api.get("/openapi.json")["paths"].items():
        path = template.format(user="nobody", item="1", aspect=0)
        for method in operations:
            response = api.http.request(method, f"{path}?colour=red", json={})
            if path.startswith("/health"):
                assert response.status_code == 200
            else:
                assert response.status_code == 422, (method, path)
                assert "'colour'" in response.json()["detail"], (method, path)


@pytest.mark.parametrize(
    ("method", "path", "body", "nearest"),
    [
        ("GET", "/recommend/42?exclude_category=Horror", None, "category"),
        ("GET", "/similar/1?catgory=a", None, "category"),
        ("GET", "/explain/42/1?boosts=1:2", None, "boost"),
        ("GET", "/items?Q=tent", None, "q"),
        ("POST", "/recommend", {"histroy": ["1"]}, "history"),
        ("POST", "/rank", {"user": "42", "item": ["1"]}, "items"),
        ("POST", "/events", [{"user": "u", "item": "1"}, {"user_id": "u", "item": "1"}], "user"),
        ("PUT", "/items/1", {"category": ["a"]}, "categories"),
    ],
)
def test_the_nearest_option_is_named(api, method, path, body, nearest):
    assert f"Did you mean {nearest!r}?" in api.call(method, path, body, 422)["detail"]


def test_an_option_in_the_query_of_a_post_is_sent_to_the_body(api):
    assert "body" in api.call("POST", "/recommend?n=5", {"history": ["1"]}, 422)["detail"]


@pytest.mark.parametrize("path", ["/", "/docs", "/static/main.js", "/openapi.json"])
def test_pages_take_whatever_a_link_adds(api, path):
    assert api.http.get(f"{path}?utm_source=mail").status_code == 200
