"""`fit --model voronoi` and `parafac`, from maps to the result folder and on to `predict`."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import save_cifti, save_volume
from matplotlib.image import imread
from numpy.testing import assert_allclose

import neuromultiscale as nms
from neuromultiscale import memory
from neuromultiscale.spaces.standard import fs_lr_32k, hemisphere

QUICK = ["--model", "voronoi", "--cells", "12,30", "--moves", 600, "--jobs", 1]
PEOPLE = ["--phenotypes", "people.csv", "--target", "score", "--out", "out"]
AFFINE = nib.affines.from_matvec(np.diag([-2.0, 2, 2]), [15, -11, -7])
N = 80


def cohort(folder, patch, save):
    """Maps whose patch shares a signal, which is the score."""
    rng = np.random.default_rng(0)
    score = rng.standard_normal(N)
    for number, value in enumerate(score):
        save(
            folder / f"sub-{number + 1}", 1 + rng.standard_normal(patch.shape) + 0.5 * value * patch
        )
    people = pd.DataFrame({"subject": range(1, N + 1), "score": score, "age": rng.normal(40, 5, N)})
    people.to_csv(folder / "people.csv", index=False)
    return people


@pytest.fixture
def blob(tmp_path, monkeypatch):
    """On the left, in volumes that are stored from right to left."""
    monkeypatch.chdir(tmp_path)
    patch = np.zeros((16, 12, 8), bool)
    patch[10:14, 2:6, 2:6] = True
    cohort(
        tmp_path, patch, lambda stem, values: save_volume(stem.with_suffix(".nii"), values, AFFINE)
    )
    return patch


def test_voxels_go_through_scores_maps_report_and_predict(cli, blob):
    inside = np.ones(blob.shape)
    inside[:3] = 0
    save_volume(Path("mask.nii"), inside, AFFINE)
    more = [
        "--atlas",
        "none",
        "--mask",
        "mask.nii",
        "--covariates",
        "age",
        "--cv",
        2,
        "--permutations",
        2,
    ]
    assert cli("fit", "sub-{subject}.nii", *PEOPLE, *QUICK, *more).status == 0
    image = nib.load("out/coefficients.nii.gz")
    maps = image.get_fdata()
    assert_allclose(image.affine, AFFINE)
    assert_allclose(maps[..., :2].sum(axis=-1), maps[..., 2], atol=1e-6)
    assert np.corrcoef(maps[..., 2].ravel(), blob.ravel())[0, 1] > 0.9
    regions = pd.read_csv("out/regions.tsv", sep="\t").set_index("region")
    assert regions["selected"].to_dict() == {"Left": True, "Right": False}
    scores = pd.read_csv("out/scores.tsv", sep="\t").query("metric == 'r2'").set_index("model")
    assert (scores.loc[["voronoi", "ridge", "lasso"], "mean"] > 0.5).all()
    assert (pd.read_csv("out/permutations.tsv", sep="\t")["r2"] > 0.3).tolist() == [
        True,
        False,
        False,
    ]
    assert "168 blocks (4 mm" in Path("out/report.html").read_text("utf-8")

    new = ["predict", "out", "sub-{subject}.nii", "--phenotypes", "people.csv", "--out", "new.csv"]
    assert cli(*new).status == 0
    X, _ = nms.tensorize(nms.load_maps("sub-{subject}.nii", mask="mask.nii"))
    X = X.join(nms.load_phenotypes("people.csv"))
    predicted = pd.read_csv("new.csv", dtype={"subject": str}).set_index("subject")["predicted"]
    assert_allclose(predicted[X.index], nms.load_model("out/model.nc").predict(X))
    Path("mask.nii").unlink()
    assert "Give --mask" in cli(*new).error


@pytest.mark.parametrize("layout", ["flat", "centroid"])
def test_a_cortical_patch_shows_where_it_was_planted(cli, layout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    xyz = np.vstack([hemisphere(side).midthickness[hemisphere(side).cortex] for side in "LR"])
    patch, axis = np.linalg.norm(xyz - [50, 20, 20], axis=1) < 22, fs_lr_32k().cortex().axis
    header = save_cifti(Path("one.dscalar.nii"), patch, axis).read_bytes()[: -4 * patch.size]

    def save(stem, values):
        Path(f"{stem}.dscalar.nii").write_bytes(header + values.astype("f4").tobytes())

    cohort(tmp_path, patch, save)
    more = ["--layout", layout, "--atlas", "glasser360", "--cv", 0] + ["--size", "30x80"] * (
        layout == "flat"
    )
    assert cli("fit", "sub-{subject}.dscalar.nii", *PEOPLE, *QUICK, *more).status == 0
    total = nib.Nifti2Image.from_filename("out/coefficients.dscalar.nii").get_fdata().squeeze()[-1]
    assert np.corrcoef(total, patch)[0, 1] > 0.7
    picture = imread("out/levels.png")[:, :1950]  # Without the colour bars.
    across = np.nonzero(picture[..., 0] - picture[..., 2] > 0.45)[1]
    assert np.quantile(across, 0.1) > 1700  # The front of the right lateral view.
    regions = pd.read_csv("out/regions.tsv", sep="\t").query("level == 'lobe'")
    assert regions.loc[regions["mean"].idxmax(), "region"].lower() == "r_frontal"
    assert json.loads(Path("out/run.json").read_text())["layout"]["name"] == layout
    assert cli("predict", "out", "sub-{subject}.dscalar.nii", "--out", "new.csv").status == 0
    both = pd.read_csv("new.csv").merge(pd.read_csv("people.csv"))
    assert both["predicted"].corr(both["score"]) > 0.95


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--layout", "voxel"], "give --model voronoi"),
        (["--atlas", "none"], "is for --model voronoi"),
        (["--model", "voronoi", "--prior", "g"], "takes no --prior"),
        (["--model", "voronoi", "--atlas", "none", "--layout", "flat"], "Use the layout voxel"),
        (["--model", "voronoi", "--atlas", "none", "--layout", "centroid"], "needs an atlas"),
        (["--model", "voronoi", "--atlas", "glasser360"], "no volume labels"),
        (["--model", "voronoi", "--size", "big"], "whole numbers"),
    ],
)
def test_flags_that_do_not_fit_are_refused(cli, blob, flags, message):
    run = cli("fit", "sub-{subject}.nii", *PEOPLE, *flags)
    assert (run.status, message in run.error, Path("out").exists()) == (2, True, False)


def test_a_study_too_large_is_refused_before_its_maps_are_read(cli, blob, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 1e6)
    Path("sub-9.nii").write_text("Never opened.")
    run = cli("fit", "sub-{subject}.nii", *PEOPLE, *QUICK, "--atlas", "none")
    assert run.status == 2
    assert "80 subjects by 192 points" in run.error
    assert "--resolution" in run.error


def test_overwrite_spares_an_atlas_kept_in_the_result_folder(cli, blob):
    Path("out").mkdir()
    Path("out/run.json").write_text('{"versions": {"neuromultiscale": "0"}}')
    atlas = save_volume(Path("out/labels.nii"), 1 + blob, AFFINE)
    run = cli("fit", "sub-{subject}.nii", *PEOPLE, "--atlas", atlas, "--overwrite")
    assert (run.status, "which is in use" in run.error, atlas.exists()) == (2, True, True)


def test_parafac_goes_through_the_same_scores_maps_report_and_predict(cli, blob):
    model = ["--model", "parafac", "--rank", 2, "--chains", 1, "--draws", 40, "--jobs", 1]
    command = ["fit", "sub-{subject}.nii", *PEOPLE, *model, "--atlas", "none"]
    assert "--layout voxel" in cli(*command, "--layout", "centroid").error
    assert (
        cli(*command, "--covariates", "age", "--covariate-model", "linear", "--cv", 2).status == 0
    )
    total = nib.load("out/coefficients.nii.gz").get_fdata()
    assert np.corrcoef(total.ravel(), blob.ravel())[0, 1] > 0.9
    scores = pd.read_csv("out/scores.tsv", sep="\t").query("metric == 'r2'").set_index("model")
    assert scores.loc["parafac", "mean"] > 0.7 > 0.1 > scores.loc["covariates", "mean"]
    assert "at most 2 outer products" in Path("out/report.html").read_text("utf-8")
    new = ["predict", "out", "sub-{subject}.nii", "--phenotypes", "people.csv", "--out", "new.csv"]
    assert cli(*new).status == 0
    assert pd.read_csv("new.csv")["predicted"].std() > 0.7
