import pytest

from ecotone.cli.main import main
from ecotone.validation import reproduce


def test_with_the_data_every_difference_is_a_known_one(data_folder):
    table = reproduce(data_folder)
    assert set(table["verdict"]) == {"agrees", "differs, as documented", "not checked"}
    differing = table.loc[table["verdict"] == "differs, as documented", "ours"]
    assert differing.tolist() == pytest.approx([1.17, 0.25, 0, 1 / 35, 4.75], rel=0.03)


def test_without_the_data_it_says_where_to_get_them(monkeypatch, capsys):
    monkeypatch.delenv("ECOTONE_DATA", raising=False)
    with pytest.raises(SystemExit, match="0"):
        main(["reproduce"])
    text = " ".join(capsys.readouterr().out.split())
    assert all(
        part in text for part in ("needs data", "jhausserlab/NIPMAP", "ECOTONE_DATA", "4.75")
    )
