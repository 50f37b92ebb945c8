"""What users stored must open in every later version. Never regenerate a fixture: add one.

Each archive is a model directory trained on the sample, with a review model and a log that has
every kind of entry. Its `answers.json` holds what the service that wrote it answered.
"""

import json
import tarfile
from pathlib import Path

import pytest

from tests.harness import cli, train

ARCHIVES = sorted(Path(__file__).with_name("fixtures").glob("format-*.tar.xz"))


def without_the_split(path, answer):
    """Format 1 divided a score among the aspects by another rule. The scores must still hold."""
    if path.startswith("/recommend"):
        for item in answer["items"]:
            del item["aspect"]
    elif path.startswith("/explain"):
        kept = ("aspect", "name", "user_probability", "item_probability")
        aspects = sorted(answer["aspects"], key=lambda aspect: aspect["aspect"])
        answer["parts"] = [sum(aspect[part] for aspect in aspects) for part in ("latent", "links")]
        answer["aspects"] = [{name: aspect[name] for name in kept} for aspect in aspects]
        answer["because"] = sorted(cited["item"] for cited in answer["because"])
    return answer


def assert_holds(found, expected):
    """Later versions may add fields."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-5)
    else:
        assert found == expected


@pytest.mark.parametrize("log", ["sqlite", "postgres"])
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_directory_serves_as_it_did_and_retrains(
    archive, log, request, sample, serve, tmp_path
):
    models, url = tmp_path / "models", None
    with tarfile.open(archive) as stored:
        stored.extractall(models, filter="data")
    if log == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        cli("move-log", "--models", models, "--events", url)
    server = serve(models, DUALVAE_EVENTS=url or "")
    for path, expected in json.loads((models / "answers.json").read_text()).items():
        found = server.http.get(path).json()
        assert_holds(without_the_split(path, found), without_the_split(path, expected))
    live = train(models, *sample, force=True, events=url)
    assert (live.knows("newcomer"), live.knows("42")) == (True, False)
