import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.image import imread

from chpce_lab import LabError, plots
from chpce_lab.plots.files import file_name

ODD = r"=a&b_$\frac{$<i>#1%"


def test_a_figure_is_saved_in_three_formats_with_its_data_and_alike_each_time(rate, tmp_path):
    metric = rate.isel(arch=[0], threads=[0]).assign_coords(env=["baremetal", ODD]).rename(ODD)
    first, second = (plots.save(plots.repetitions(metric), tmp_path / d, "../x") for d in "ab")
    assert {path.parent for path in first.values()} == {tmp_path / "a"}
    for form, start in {"pdf": b"%PDF", "png": b"\x89PNG", "svg": b"<?xml"}.items():
        assert first[form].read_bytes().startswith(start)
        assert first[form].read_bytes() == second[form].read_bytes()
    data = pd.read_csv(first["csv"])
    assert data["value"].tolist() == metric.to_numpy().ravel().tolist()
    assert set(data["env"]) == {"baremetal", f"'{ODD}"}


def test_a_plain_figure_is_saved_whole_and_has_a_csv_only_with_data(tmp_path):
    ax = Figure(figsize=(1, 1)).subplots()
    ax.set(xticks=[], yticks=[])
    ax.text(2, 0, "outside")
    files = plots.save(ax, tmp_path, "plain")
    assert sorted(files) == ["pdf", "png", "svg"]
    assert imread(files["png"]).shape[1] > 2 * 150
    assert ax.figure.get_layout_engine() is None
    files = plots.save(ax.figure, tmp_path, "plain", data=pd.DataFrame({"x": [1]}))
    assert pd.read_csv(files["csv"])["x"].tolist() == [1]
    with pytest.raises(LabError, match="Pass a matplotlib figure"):
        plots.save(files, tmp_path, "plain")


@given(st.text(), st.text())
def test_file_names_are_safe_and_keep_different_texts_apart(one, other):
    assert re.fullmatch(r"[A-Za-z0-9][\w-]{0,120}", file_name(one), re.ASCII)
    assert (file_name(one) == file_name(other)) == (one == other)
