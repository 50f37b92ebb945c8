from dataclasses import dataclass

import numpy as np
import pytest

from dualvae_model.events.signals import Signal
from dualvae_training.dataset import Interactions
from dualvae_training.reading import ReadReport, read_interactions


@dataclass
class Result:
    """A read, with the pairs keyed by (user, item). An anonymous history's user is its number."""

    interactions: Interactions
    report: ReadReport

    def by_pair(self, values):
        data = self.interactions
        owners = [*data.user_ids, *range(data.history_count - len(data.user_ids))]
        return {
            (owners[history], data.item_ids[item]): value
            for history, item, value in zip(
                data.histories.tolist(), data.items.tolist(), values, strict=True
            )
        }

    @property
    def signals(self):
        return self.by_pair(self.interactions.signals.tolist())

    @property
    def pairs(self):
        return set(self.signals)

    @property
    def counts(self):
        return self.by_pair(self.interactions.counts)

    @property
    def times(self):
        return self.by_pair(self.interactions.times)

    @property
    def text(self):
        return "\n".join(self.report.lines())


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def is_content(source):
    return isinstance(source, bytes) or (isinstance(source, str) and not source.startswith("s3:"))


@pytest.fixture
def read(save):
    """Read contents or paths, and check what must hold of every result."""

    def read(*sources, **options):
        paths = [
            save(source, f"data{number}.csv") if is_content(source) else source
            for number, source in enumerate(sources)
        ]
        data, report = read_interactions(paths, **options)
        dropped = sum(report.rows_dropped.values())
        assert report.rows_read == report.rows_kept + report.rows_merged + dropped
        assert data.user_ids == sorted(set(data.user_ids))
        assert data.item_ids == sorted(set(data.item_ids))
        keys = data.histories.astype(np.int64) * len(data.item_ids) + data.items
        assert (np.diff(keys) > 0).all()
        assert len(np.unique(data.histories)) == data.history_count
        assert len(np.unique(data.items)) == len(data.item_ids)
        assert data.counts.min() >= 1 and data.signals.min() >= Signal.REJECTION
        arrays = (data.histories, data.items, data.counts, data.positions, data.signals, data.times)
        assert [array.dtype for array in arrays] == [*[np.int32] * 4, np.int8, np.float64]
        return Result(data, report)

    return read
