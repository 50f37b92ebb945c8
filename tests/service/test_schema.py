import subprocess

from pydantic import TypeAdapter

from dualvae_service.app import ROUTERS
from tests.harness import BIN

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)
# Random ids would only ever reach the 404s.
KNOWN_IDS = '[parameters]\n"path.user" = "42"\n"path.item" = "1"\n"path.aspect" = 0\n'


def test_schemathesis_finds_no_server_error_and_no_departure_from_the_schema(
    models, serve, tmp_path
):
    server = serve(models)
    for config, extra in ((KNOWN_IDS, ["--exclude-method", "DELETE"]), ("", [])):
        (tmp_path / "schemathesis.toml").write_text(config)
        options = ["--checks", CHECKS, "--phases", "fuzzing", "--max-examples", "15", "--seed", "0"]
        options += ["--suppress-health-check", "all"]
        command = [BIN / "schemathesis", "run", f"{server.url}/openapi.json", *options, *extra]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stdout
    assert '"crash"' not in server.log.read_text()


def test_answers_have_the_declared_fields_and_types_and_no_others(api):
    bodies = {
        "/recommend": {"history": ["1", "unknown"], "breakdown": True},
        "/explain": {"history": ["1"], "item": "2"},
        "/rank": {"user": "42", "items": ["1", "unknown"]},
    }
    checked = 0
    for route in (route for router in ROUTERS for route in router.routes):
        (method,), path = route.methods, route.path.format(user="42", item="1", aspect=0)
        reads = method == "GET" or path in bodies
        if reads and route.response_model and not path.startswith("/rating"):
            answer = api.http.request(method, path, json=bodies.get(path)).raise_for_status()
            declared = TypeAdapter(route.response_model)
            declared.validate_json(answer.content, strict=True, extra="forbid")
            checked += 1
    assert checked >= 14
