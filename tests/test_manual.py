"""The README's code runs, and the manual covers what is public."""

import re
import shlex
from pathlib import Path

import markdown
import pandas as pd
import pytest

import neuromultiscale as nms

ROOT = Path(__file__).parents[1]


def code(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.S))


@pytest.fixture
def study_folder(gordon, tmp_path, monkeypatch):
    """A simulated cohort, under the names that the README uses."""
    monkeypatch.chdir(tmp_path)
    people = pd.read_csv(nms.simulate_hcp("HCP_1200", gordon, 100).phenotypes)
    people["Gender"] = people["Group"].map({"A": "F", "B": "M"})
    people.to_csv("unrestricted.csv", index=False)
    return tmp_path


def test_readme(study_folder, cli):
    (command,) = re.findall("^neuromultiscale (.*)", code("sh").replace("\\\n", ""), re.M)
    assert cli(*shlex.split(command, comments=True)).status == 0
    exec(code("python"), names := {})
    written = pd.read_csv(study_folder / "out/regions.tsv", sep="\t")
    assert names["model"].summary()["mean"].to_numpy() == pytest.approx(written["mean"], abs=1e-9)
    assert (study_folder / "levels.png").exists()


def test_reference_lists_every_public_name():
    listed = re.findall(r"^::: \S+\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.M)
    assert sorted(listed) == sorted(nms.__all__)


def test_getting_started_shows_the_example():
    page = markdown.markdown(
        (ROOT / "docs/index.md").read_text(),
        extensions=["pymdownx.snippets"],
        extension_configs={"pymdownx.snippets": {"base_path": [str(ROOT)]}},
    )
    assert "nms.simulate_hcp(" in page
