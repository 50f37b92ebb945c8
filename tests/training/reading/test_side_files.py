import pytest

from dualvae_model.errors import UserError
from dualvae_training.reading import expand

SIDE_FILES = [
    "orders.csv:Zone.Identifier",
    "orders.csv\uf03aZone.Identifier",
    "orders.csv:com.dropbox.attrs",
    "._orders.csv",
    "~$orders.xlsx",
    "orders.csv~",
    "Thumbs.db",
    "desktop.ini",
]


def test_a_systems_side_files_are_passed_over(tmp_path):
    data = [tmp_path / "orders-12:30.csv", tmp_path / "orders.csv"]
    for path in [*data, *(tmp_path / name for name in SIDE_FILES)]:
        path.touch()
    assert expand([tmp_path / "*"]) == data
    assert expand(sorted(tmp_path.iterdir())) == data  # As a shell expands the glob.
    assert expand([tmp_path / "orders.csv~"]) == [tmp_path / "orders.csv~"]
    with pytest.raises(UserError, match="No file matches"):
        expand([tmp_path / "*.xlsx"])
