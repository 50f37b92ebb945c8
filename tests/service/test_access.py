import json

import pytest

from tests.harness import cli

EVENT = [{"user": "u", "item": "1"}]


def test_a_public_address_needs_a_key(shop_models):
    result = cli("serve", "--models", shop_models, "--host", "0.0.0.0", ok=False)
    assert "DUALVAE_API_KEY" in result.stderr


def test_keys_guard_every_route_that_gives_or_changes_data(models, serve):
    server = serve(models, DUALVAE_API_KEY="secret-one", DUALVAE_READ_KEY="secret-two")
    for template, operations in server.get("/openapi.json")["paths"].items():
        path = template.format(user="42", item="1", aspect=0)
        for method in operations:
            statuses = [
                server.http.request(method, path, json={}, headers={"x-api-key": key}).status_code
                for key in ("", "wrong", "secret-two", "secret-one")
            ]
            writes = method in ("put", "delete") or path == "/events"
            assert statuses[:2] == [200 if path.startswith("/health") else 401] * 2, path
            assert (statuses[2] == 403) == writes, path
            assert statuses[3] not in (401, 403), path
    assert "secret" not in server.log.read_text()


@pytest.mark.parametrize(("host", "status"), [("shop.example", 403), ("localhost:1", 200)])
def test_without_a_key_the_host_is_checked(api, host, status):
    response = api.http.get(
        "/recommend/42", headers={"host": host, "origin": "http://page.example"}
    )
    assert response.status_code == status
    assert not [name for name in response.headers if name.startswith("access-control")]


@pytest.mark.parametrize("headers", [{}, {"content-type": "text/plain"}])
def test_only_json_is_written(api, headers):
    assert api.http.post("/events", content=json.dumps(EVENT), headers=headers).status_code == 415
    api.get("/users/u", status=404)


def test_logs_hold_templates_and_request_ids_but_no_user_ids(api):
    api.http.get("/explain/private-user/private-item", headers={"x-request-id": "trace-7"})
    api.http.get("/private-path?private-query")
    api.get("/health/live")
    assert "private" not in api.log.read_text()
    (line,) = (line for line in api.log.read_text().splitlines() if "trace-7" in line)
    assert json.loads(line).items() >= {"route": "/explain/{user}/{item}", "status": 404}.items()
