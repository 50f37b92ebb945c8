"""`dualvae serve` as a container platform starts it."""

import os

import pytest

from dualvae.commands import cli, demo, serve
from tests.harness import free_port

# What Kubernetes gives every pod beside Services named dualvae, dualvae-redis and dualvae-events.
INJECTED = {
    f"{service}_{name}": value
    for service in ("DUALVAE", "DUALVAE_REDIS", "DUALVAE_EVENTS")
    for name, value in {
        "PORT": "tcp://127.0.0.1:80",
        "PORT_80_TCP": "tcp://127.0.0.1:80",
        "PORT_80_TCP_ADDR": "127.0.0.1",
        "SERVICE_HOST": "127.0.0.1",
        "SERVICE_PORT": "80",
    }.items()
}


@pytest.mark.parametrize(("command", "module"), [("serve", serve), ("demo", demo)])
@pytest.mark.parametrize(("variable", "port"), [("tcp://127.0.0.1:80", 8000), ("8123", 8123)])
def test_the_variables_that_kubernetes_injects_are_no_settings(
    monkeypatch, command, module, variable, port
):
    calls = []
    monkeypatch.setattr(os, "environ", dict(os.environ) | INJECTED | {"DUALVAE_PORT": variable})
    monkeypatch.setattr("sys.argv", ["dualvae", command])
    runner = {"serve": "run_server", "demo": "run_demo"}[command]
    monkeypatch.setattr(module, runner, lambda *arguments: calls.append(arguments))
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    assert port in calls[0]
    assert serve.read_settings().redis is None


def test_the_printed_address_can_be_opened(shop_models, monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(serve, "serve", lambda *_: None)
    port = free_port()
    serve.run_server(shop_models, None, "0.0.0.0", port, no_auth=True, root_path="recs")
    assert f"http://127.0.0.1:{port}/recs/docs" in capsys.readouterr().err
