"""The Compose file's own commands and environment, run as local processes."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from dualvae_model.store.versions import ModelDirectory
from tests.harness import QUICK_FLAGS, ROOT, RedisServer, Server, environment, free_port, ids

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


class Stack:
    def __init__(self, folder):
        self.data, self.models, self.port = folder / "data", folder / "volume", free_port()
        self.data.mkdir()
        self.models.mkdir()
        (self.data / ".gitkeep").touch()
        self.redis = RedisServer(folder, SERVICES["redis"]["command"][1:])
        self.variables, self.api = {}, None

    def local(self, text):
        """Fill in variables as Compose does, and map the containers' paths and addresses here."""
        text = re.sub(r"\$\{(\w+):-(.*?)\}", lambda m: self.variables.get(m[1], m[2]), text)
        places = {
            "/app/train.sh": ROOT / "docker" / "train.sh",
            "/models": self.models,
            "/data": self.data,
            "redis://redis:6379": self.redis.url,
            "0.0.0.0": "127.0.0.1",
            "8000": self.port,
        }
        return re.sub("|".join(map(re.escape, places)), lambda m: str(places[m[0]]), text)

    def parts(self, name):
        service = SERVICES[name]
        variables = {key: self.local(value) for key, value in service["environment"].items()}
        return list(map(self.local, service["command"])), variables

    def train(self):
        command, variables = self.parts("trainer")
        cwd = self.local(SERVICES["trainer"]["working_dir"])
        return subprocess.run(
            command, cwd=cwd, env=environment(**variables), capture_output=True, text=True
        )

    def serve(self):
        command, variables = self.parts("api")
        self.api = Server(command, self.port, self.data.with_name("api.log"), **variables)
        return self.api.wait()


@pytest.fixture
def stack(tmp_path):
    stack = Stack(tmp_path)
    yield stack
    stack.redis.kill()
    if stack.api:
        stack.api.kill()


@pytest.mark.parametrize("own_file", [False, True])
def test_up_from_an_empty_volume(stack, sample, own_file):
    if own_file:
        shutil.copy(sample[0], stack.data / "interactions.csv")
        shutil.copy(sample[1], stack.data / "items.csv")
        stack.variables["DUALVAE_TRAIN_OPTIONS"] = " ".join(QUICK_FLAGS)
    for _ in range(2):
        result = stack.train()
        assert result.returncode == 0, result.stderr
    assert len(ModelDirectory(stack.models).versions()) == 1
    api = stack.serve()
    top = ids(api.get("/recommend/42"))[0]
    assert api.get(f"/explain/42/{top}")["because"][0]["title"]
    assert api.get("/model")["synthetic"] != own_file
    assert "redis_connected" in api.log.read_text()
    statuses = [
        api.http.get("/model", headers={"host": h}).status_code for h in ("api:1", "x.example")
    ]
    assert statuses == [200, 403]
    _, *probe = map(stack.local, SERVICES["api"]["healthcheck"]["test"])
    assert subprocess.run(probe, env=environment()).returncode == 0


def test_a_file_that_is_not_named_is_not_passed_over_for_the_sample(stack, sample):
    shutil.copy(sample[0], stack.data / "ratings.csv")
    result = stack.train()
    assert result.returncode == 1
    assert "DUALVAE_DATA=" in result.stderr


def test_only_the_api_is_published_and_only_on_loopback():
    ports = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert list(ports) == ["api"]
    assert all(port.startswith("127.0.0.1:") for port in ports["api"])


def test_an_unreadable_folder_is_not_taken_for_an_empty_one(tmp_path):
    (data := tmp_path / "data").mkdir(0o311)
    result = subprocess.run(
        ["/bin/sh"],
        input=(ROOT / "docker" / "train.sh").read_text(),
        cwd=data,
        env={"PATH": os.defpath, "DUALVAE_DATA": "", "DUALVAE_ITEMS": "", "DUALVAE_MODELS": "m"},
        user=None if os.getuid() else 10001,
        capture_output=True,
        text=True,
    )
    data.chmod(0o700)
    assert result.returncode == 1
    assert "chmod" in result.stderr


def test_the_image_sets_the_scripts_mode_itself():
    assert re.search(r"COPY --chmod=755 docker/train\.sh", (ROOT / "docker/Dockerfile").read_text())


def test_the_api_starts_only_if_there_is_a_model_to_serve(stack, shop_models):
    waits = SERVICES["api"]["depends_on"]
    assert waits["has-model"] == {"condition": "service_completed_successfully"}
    assert SERVICES["has-model"]["depends_on"]["trainer"]["required"] is False
    assert "restart" not in SERVICES["has-model"]
    command = list(map(stack.local, SERVICES["has-model"]["command"]))
    refusal = subprocess.run(command, capture_output=True, text=True)
    assert (refusal.returncode, "logs trainer" in refusal.stderr) == (1, True)
    shutil.copytree(shop_models, stack.models, dirs_exist_ok=True)
    assert subprocess.run(command).returncode == 0


def test_the_gpu_override_takes_another_torch_index():
    trainer = yaml.safe_load((ROOT / "docker/compose.gpu.yml").read_text())["services"]["trainer"]
    assert trainer["build"]["args"]["TORCH_INDEX"].startswith("${TORCH_INDEX:-")
