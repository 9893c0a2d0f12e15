"""What a command may replace."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import save_cifti, tiny_atlas
from matplotlib.figure import Figure
from PIL import Image
from stored.write_folders import write_inputs

from neuromultiscale.study.inputs.options import FolderOptions
from neuromultiscale.study.results.contents import written_files
from neuromultiscale.study.results.folder import publishing
from neuromultiscale.study.results.single_files import holds_our_figure, write_figure

STORED = Path(__file__).parents[1] / "stored/format-1/folders"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_predict_replaces_its_own_table_and_never_a_file_of_the_fit(cli):
    write_inputs(Path())
    shutil.copytree(STORED / "phenotypes", "out")
    shutil.copy("people.csv", "new.csv")

    def predict(out, *more):
        return cli("predict", "out", "new.csv", "--out", out, *more)

    assert [predict("predicted.tsv").status for _ in range(2)] == [0, 0]
    Path("mine.csv").write_text("subject,predicted,lower,upper,remark\n")
    assert "--overwrite" in predict("mine.csv").error
    assert predict("mine.csv", "--overwrite").status == 0
    shutil.copy("people.csv", "moved.csv")
    Path("people.csv").write_text("It has been edited since the fit.")
    for name in ("people.csv", "moved.csv", "new.csv", "out/scores.tsv"):
        before = Path(name).read_bytes()
        assert predict(name, "--overwrite").status == 2
        assert Path(name).read_bytes() == before


def test_parcellate_can_be_repeated_but_keeps_a_table_that_differs(cli):
    save_cifti(Path("1.dscalar.nii"), np.ones(12))
    command = [
        "parcellate",
        "{subject}.dscalar.nii",
        "--atlas",
        tiny_atlas(Path()),
        "--out",
        "x.csv",
    ]
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    save_cifti(Path("1.dscalar.nii"), np.full(12, 2))
    assert "--overwrite" in cli(*command).error
    assert Path("x.csv").read_text().endswith("1.0\n")
    assert cli(*command, "--overwrite").status == 0
    assert Path("x.csv").read_text().endswith("2.0\n")


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf"])
def test_a_figure_is_ours_until_it_is_edited(name, cli):
    path = Path(name)
    write_figure(Figure((1, 1)), path)
    assert holds_our_figure(path)
    if path.suffix == ".png":
        with Image.open(path) as image:
            image.verify()
    path.write_bytes(path.read_bytes() + b" ")
    assert "--overwrite" in cli("plot", "values.csv", "--out", path).error


def publish(*names):
    said = []
    with publishing(FolderOptions(out=Path("out"), overwrite=True), said.append) as folder:
        (folder / "run.json").write_text(json.dumps({"versions": {"neuromultiscale": "1"}}))
        for name in names:
            (folder / name).write_text("ours")
    return said[0]


def test_overwrite_keeps_what_the_user_put_in_the_folder():
    publish("scores.tsv", "levels.png")
    Path("out/scripts").mkdir()
    theirs = ["notes.txt", "scripts/draw.py", "slices.png", "findings.png"]
    for name in theirs:
        Path("out", name).write_text("theirs")
    Path("out/link").symlink_to("nowhere")
    assert "findings.png (as kept-1-findings.png)" in publish("levels.png", "findings.png")
    publish("levels.png")
    files = [path for path in Path("out").rglob("*.*") if path.name != "run.json"]
    found = {path.relative_to("out").as_posix(): path.read_text() for path in files}
    kept = dict.fromkeys([*theirs[:3], "kept-1-findings.png"], "theirs")
    assert found == kept | {"levels.png": "ours"}
    assert Path("out/link").is_symlink()


def test_files_of_a_folder_that_does_not_list_them_are_known_by_name():
    for stored in filter(Path.is_dir, STORED.iterdir()):
        folder = Path(shutil.copytree(stored, stored.name))
        ours = set(folder.iterdir())
        for name in ("notes.txt", "figure1.png", "predicted.tsv"):
            (folder / name).touch()
        assert set(written_files(folder)) == ours
