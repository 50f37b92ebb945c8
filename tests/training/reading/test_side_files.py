import pytest

from dualvae_model.errors import UserError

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


def test_a_systems_side_files_are_passed_over(read, tmp_path):
    data = ["orders-12:30.csv", "orders.csv"]
    for name in [*data, *SIDE_FILES]:
        (tmp_path / name).write_text(f"user,item\nann,{name}\n")

    def read_from(*paths):
        return read(*paths).interactions.item_ids

    assert read_from(tmp_path / "*") == read_from(tmp_path) == data
    assert read_from(*sorted(tmp_path.iterdir())) == data  # As a shell expands the glob.
    assert read_from(tmp_path / "orders.csv~") == ["orders.csv~"]
    with pytest.raises(UserError, match="No file matches"):
        read_from(tmp_path / "*.xlsx")
