"""A shop that is small enough to train many times in one test."""

import os
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from unittest.mock import patch

from fastapi.testclient import TestClient

from dualvae_model.events.entries import Erasure, ItemChange
from dualvae_model.events.log import open_log
from dualvae_model.store.versions import ModelDirectory
from dualvae_service.app import create_app
from tests.harness import load, program, train

ITEMS = [f"i{number}" for number in range(8)]
BOUGHT = {f"u{user}": {ITEMS[(user + step) % 8] for step in range(2)} for user in range(8)}


class TinyShop:
    def __init__(self, folder, url=None):
        self.models, self.url = folder / "models", url
        self.directory = ModelDirectory(self.models)
        self.orders, self.items = folder / "orders.csv", folder / "items.csv"
        rows = [f"{user},{item}\n" for user, items in BOUGHT.items() for item in sorted(items)]
        self.orders.write_text("user,item\n" + "".join(rows))
        self.backup = folder / "backup"
        self.save_items()

    def save_items(self, listed=ITEMS, **available):
        rows = [f"{item},Thing {item},{available.get(item, True)}\n" for item in listed]
        self.items.write_text("item,title,available\n" + "".join(rows))
        os.utime(self.items, (time.time(),) * 2)  # The file system's own clock is coarser.

    def train(self, force=True):
        """Returns the new version, whether or not it became the current one."""
        train(self.models, self.orders, self.items, force=force, events=self.url)
        return self.directory.manifests()[-1].version

    def load(self):
        return load(self.models, self.url)

    def log(self):
        return closing(open_log(self.models, self.url))

    def put(self, item, **fields):
        with self.log() as log:
            log.append([ItemChange(item, fields, time.time())])

    def erase(self, user, days_ago=0):
        with self.log() as log:
            log.erase(Erasure(user, time.time() - days_ago * 86_400))

    def is_available(self, item):
        catalogue = self.load().catalogue
        return catalogue.available[catalogue.index[item]]

    @contextmanager
    def worker(self, redis=""):
        """A client of one worker, which runs in this process with its background tasks."""
        variables = {"MODELS": str(self.models), "EVENTS": self.url or "", "REDIS": redis}
        with patch.dict(os.environ, {f"DUALVAE_{name}": v for name, v in variables.items()}):
            app = create_app()
        with TestClient(app, base_url="http://localhost") as client:
            yield client

    def back_up_log(self):
        if self.url:
            self._postgres_tool("pg_dump", "-Fc", "-t", "dualvae_*", "-f", self.backup)
        else:
            _copy_sqlite(self.models / "events.sqlite3", self.backup)

    def restore_log(self, *options):
        """In place, under any process that has the log open."""
        if self.url:
            self._postgres_tool("pg_restore", *(options or ["--clean"]), self.backup)
        else:
            _copy_sqlite(self.backup, self.models / "events.sqlite3")

    def _postgres_tool(self, name, *arguments):
        subprocess.run([program(name, "postgresql"), "-d", self.url, *arguments], check=True)


def _copy_sqlite(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)
