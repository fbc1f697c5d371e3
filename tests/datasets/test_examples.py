"""The examples that download their data, run against the loopback mirror."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def run(mirror, monkeypatch, capsys, tmp_path):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    plt.switch_backend("agg")
    yield run
    plt.close("all")


def test_kidney_study(run, tmp_path):
    korea, tcga = run("kidney_subtypes.py", "--figures", "figures").split("758 TCGA tumours")
    assert "70 genes, and the Korean panel 26" in korea
    assert re.search(r"always ccRCC +0\.800 +0\.500", korea)

    def log_losses(way):
        return [float(found) for found in re.findall(rf"{way} .* (\S+)\n", tcga)]

    assert len(log_losses("summed out")) == 2
    assert max(log_losses("summed out")) < 0.8 * log_losses("always ccRCC")[0]
    assert "Patient SCP31R_K201" in tcga
    figures = sorted(path.name for path in (tmp_path / "figures").iterdir())
    assert figures == ["explanation.png", "networks.png", "subgroups.png"]


def test_pancancer_clusters(run):
    assert "published clusters" in run("pancancer_clusters.py", "--quick")
