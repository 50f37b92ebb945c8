import pytest
from typer.testing import CliRunner

from dualvae.commands.cli import app


@pytest.fixture
def command():
    """Runs a command in this process, and returns what it printed. Its errors are raised."""

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run
