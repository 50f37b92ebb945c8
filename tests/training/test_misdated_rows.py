"""A wrong date must not carry a row past its user's erasure."""

import time
from contextlib import closing

import pytest

from dualvae_model.events.entries import Erasure
from dualvae_model.events.log import open_log
from tests.harness import train

YEAR = 365 * 86_400


@pytest.mark.parametrize("lost", [None, "misdated.npy"])
def test_a_misdated_row_stays_erased_even_once_its_date_has_passed(tmp_path, monkeypatch, lost):
    def trained(*more):
        rows = [f"u{n % 9},i{n % 7},{now - 1000 * n}" for n in range(40)]
        rows += [f"ann,i1,{now - YEAR}", f"ann,i2,{now + YEAR}", *more]
        (tmp_path / "rows.csv").write_text("\n".join(["user,item,timestamp", *rows]))
        live = train(models, tmp_path / "rows.csv")
        return [live.catalogue.ids[item] for item in live.history("ann").items]

    models, now = tmp_path / "models", int(time.time())
    assert trained() == ["i1", "i2"]
    with closing(open_log(models)) as log:
        log.erase(Erasure("ann", time.time()))
    if lost:  # As in a directory of a version that kept no such file.
        (models / lost).unlink(missing_ok=True)
    else:
        assert trained() == []
    monkeypatch.setattr(time, "time", lambda: now + 2 * YEAR)
    assert trained(f"ann,i3,{now + YEAR // 2}") == ["i3"]
