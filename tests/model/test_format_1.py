"""What a bundle of format 1 answers, beyond the answers that were stored with the fixture."""

import tarfile
from contextlib import closing

import pytest

import dualvae
from dualvae_model.events.entries import Event
from dualvae_model.events.log import open_log
from dualvae_model.events.signals import Signal
from tests.harness import ROOT


def test_buy_again_lists_still_go_by_count_and_recency(tmp_path):
    with tarfile.open(ROOT / "tests" / "fixtures" / "format-1.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    bought = [("10", 0), ("20", 88), ("20", 89), ("20", 90), ("30", 180)]
    with closing(open_log(tmp_path)) as log:
        log.append([Event("ada", item, Signal.PURCHASE, 86_400 * day) for item, day in bought])
    listed = dualvae.load(tmp_path).recommend("ada", seen="only").items
    assert [one.item for one in listed] == ["20", "30", "10"]
    assert [one.score for one in listed] == pytest.approx([3 / 2, 1, 1 / 3])
