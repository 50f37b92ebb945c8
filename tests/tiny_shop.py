"""A shop that is small enough to train many times in one test."""

import os
import time
from contextlib import closing

from dualvae_model.events.entries import Erasure, ItemChange
from dualvae_model.events.log import open_log
from dualvae_model.store.versions import ModelDirectory
from tests.harness import load, train

ITEMS = [f"i{number}" for number in range(8)]
BOUGHT = {f"u{user}": {ITEMS[(user + step) % 8] for step in range(2)} for user in range(8)}


class TinyShop:
    def __init__(self, folder, url=None):
        self.models, self.url = folder / "models", url
        self.directory = ModelDirectory(self.models)
        self.orders, self.items = folder / "orders.csv", folder / "items.csv"
        rows = [f"{user},{item}\n" for user, items in BOUGHT.items() for item in sorted(items)]
        self.orders.write_text("user,item\n" + "".join(rows))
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
