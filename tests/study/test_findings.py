"""What `fit` says and writes of the joint posterior's findings, and of BM&Ms beside it."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import save_volume, tiny_atlas

import neuromultiscale as nms
from neuromultiscale.features.locations import locate_regions
from neuromultiscale.study.results.findings import describe_multiscale_fit
from neuromultiscale.study.results.planted import compare_planted, describe_planted


def table(name):
    return pd.read_csv(Path("out", f"{name}.tsv"), sep="\t")


def record():
    return json.loads(Path("out/run.json").read_text())


def test_findings_lead_and_bmms_is_scored_beside_them(fit):
    run = fit(target="score", cv=("--cv", 2))
    findings = pd.read_table("out/findings.tsv", dtype={"net_sign": str}).fillna("")
    pd.testing.assert_frame_equal(findings, nms.load_model("out/model.nc").findings())
    assert findings[["region", "sign"]].to_numpy().tolist() == [["p7", -1], ["L1", 1]]
    assert f"1. p7 (parcel, right): {findings['effect'][0]:+.2f} (95% credible interval" in run.out
    assert run.out.index("2. L1 (lobe, left): +") < run.out.index("Cross-validated")
    assert "Most of the signal is focal" in run.out
    assert "selected" not in run.out
    assert table("variance_shares")["share"].sum() == pytest.approx(1)
    assert record()["inference"] == "joint"
    pictures = {path.stem for path in Path("out").glob("*.png")}
    of_fit = {"findings", "findings_column", "associations", "coarse_to_fine", "levels"}
    assert pictures == {*of_fit, "scores", "predictions"}

    page = Path("out/report.html").read_text("utf-8")
    assert page.index("p7 (parcel, right)") < page.index('id="scores"')
    for phrase in ("BM&amp;Ms, down to lobe", "Wang G, Sarkar A", "Zhou X, Carbonetto P"):
        assert phrase in page
    assert "random intercept" not in page + run.out
    assert 'id="caveats"' not in page


@pytest.mark.parametrize("flags", [("--inference", "modular"), ("--prior", "conjugate")])
def test_the_modular_posterior_alone(fit, flags):
    assert "A region is selected when" in fit(*flags).out
    assert record()["inference"] == "modular"
    assert table("regions").set_index("region").loc[["L", "p7"], "selected"].all()
    assert Path("out/coarse_to_fine.png").exists()
    assert not list(Path("out").glob("findings*"))
    assert "Wang" not in Path("out/report.html").read_text("utf-8")


def test_the_joint_posterior_takes_no_prior(fit):
    run = fit("--inference", "joint", "--prior", "g")
    assert (run.status, "The joint posterior has no prior" in run.error) == (2, True)


def test_noise_has_no_findings_and_no_shares(fit, files):
    files[1].assign(score=np.random.default_rng(1).standard_normal(150)).to_csv("people.csv")
    run = fit(target="score")
    assert "No findings" in run.out
    assert "no clear sign of a signal" in run.out
    assert "is diffuse" not in run.out + Path("out/report.html").read_text("utf-8")
    assert table("findings").shape == (0, 11)
    assert table("variance_shares")["share"].isna().all()


def test_both_fits_get_the_groups_and_only_one_warns_of_convergence(fit, files, monkeypatch):
    files[1].assign(family=np.arange(150) // 2).to_csv("people.csv")
    calls = []
    original = nms.MultiscaleRegressor.fit

    def spy(self, X, y, groups=None):
        calls.append((self.inference, groups.nunique()))
        return original(self.set_params(n_draws=8) if self.inference else self, X, y, groups)

    monkeypatch.setattr(nms.MultiscaleRegressor, "fit", spy)
    run = fit("--groups", "family", target="score")
    assert calls == [(None, 75), ("modular", 75)]
    assert "Accounting for family (75 groups) in the fit" in run.out
    assert "Sampling of BM&Ms did not meet the convergence criteria" in run.out
    assert "Warning" not in run.out
    page = Path("out/report.html").read_text("utf-8")
    assert "Each family (75 groups) had a random intercept" in page
    assert "did not converge" not in page


def test_a_diffuse_signal_is_said_to_be_spread_out():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 100))
    y = X @ rng.choice([-0.15, 0.15], 100) + rng.standard_normal(200)
    lines = describe_multiscale_fit(nms.MultiscaleRegressor(random_state=0).fit(X, y))
    assert lines[1] == "The signal is spread over the brain, and no region stands out."


def test_a_finding_with_dozens_of_rivals_is_not_called_focal():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 80))
    X[:, :30] = X[:, :1] + 0.01 * X[:, 30:60]
    model = nms.MultiscaleRegressor(random_state=0).fit(X, X[:, 0] + rng.standard_normal(200))
    assert "it cannot be localised" in " ".join(describe_multiscale_fit(model))


def test_twins_are_one_candidate_and_many_rivals_are_counted():
    rng = np.random.default_rng(0)
    names = ["L_Insula", "R_Insula", *(f"p{number}" for number in range(58))]
    X = pd.DataFrame(rng.standard_normal((150, 60)), columns=names)
    X.iloc[:, 2:8] = X[["p0"]].to_numpy() + 0.01 * rng.standard_normal((150, 6))
    y = X["L_Insula"] + X["R_Insula"] - X["p0"] + rng.standard_normal(150)
    model = nms.MultiscaleRegressor(random_state=0).fit(X, y)
    lines = describe_multiscale_fit(model)
    number = model.findings().set_index("region")["finding"]
    assert f"{number['L_Insula']}. L_Insula and R_Insula (parcel, both sides): +1." in str(lines)
    assert sum(line.endswith("% and 2 more.") for line in lines) == 1

    planted = pd.DataFrame({"parcel": 0.0}, names)
    planted.loc[["p0", "p7"], "parcel"] = -1
    comparison = compare_planted(planted, X, model)
    assert comparison["finding"].fillna(0).tolist() == [number["p0"], 0, number["L_Insula"]]
    assert comparison["planted"][0] == pytest.approx(-X["p0"].std(ddof=0))
    assert (
        "recover 1 of 2 planted effects, and 1 finding matched none"
        in describe_planted(comparison)[1]
    )


def test_regions_lie_where_anatomy_puts_them(glasser):
    locations = locate_regions(glasser)
    regions = locations.table.set_index("region")
    assert locations.space.startswith("MNI")
    assert regions.loc[["L", "R"], "size"].sum() == 59_412
    for name, expected in {"L_44_ROI": (-52, 15, 14), "R_V1_ROI": (13, -80, 4)}.items():
        assert np.linalg.norm(regions.loc[name, ["x", "y", "z"]] - list(expected)) < 10


def test_only_what_is_known_to_be_mni_is_called_so(tmp_path):
    other_mesh = locate_regions(nms.load_atlas(tiny_atlas(tmp_path)))
    assert other_mesh.table["size"].tolist() == [5, 5, 3, 2, 5]
    assert other_mesh.table[["x", "y", "z"]].isna().all(axis=None)

    labels = np.zeros((4, 3, 1))
    labels[1] = 1
    labels[3] = 2
    native = save_volume(tmp_path / "native.nii", labels, np.diag([2, 3, 1, 1]))
    locations = locate_regions(nms.load_atlas(native))
    assert locations.table.iloc[-1, 2:].tolist() == [3, 6, 3, 0]
    assert not locations.space.startswith("MNI")
    image = nib.load(native)
    image.set_sform(image.affine, "mni")
    image.to_filename(tmp_path / "mni.nii")
    assert locate_regions(nms.load_atlas(tmp_path / "mni.nii")).space.startswith("MNI")
