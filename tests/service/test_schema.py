import subprocess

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
