"""From runs to contrast maps. All runs are simulated, except Haxby's."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import WHOLE
from nilearn.glm.first_level import FirstLevelModel

import neuromultiscale as nms
from neuromultiscale.datasets.runs import PROCESSING, TR, simulate_fmriprep, simulate_hcp_runs
from neuromultiscale.errors import DesignWarning
from neuromultiscale.io.events import read_confounds
from neuromultiscale.io.hcp_designs import DESIGNS
from neuromultiscale.spaces.grayordinates import Grayordinates

EFFECTS = np.linspace(-3, 3, 12)
CONTRAST = "mental - rnd"
SPACE = "space-MNI152NLin6Asym"


def read(out, contrast=None, statistic="effect"):
    maps = nms.load_contrasts(out, contrast, statistic=statistic)
    return {row: file.read().values for row, file in maps.files.items()}


def design_of(out, subject="sub-01"):
    return pd.read_csv(min((out / subject).glob("*_design.tsv")), sep="\t", index_col=0)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def hcp(tmp_path):
    return simulate_hcp_runs(tmp_path / "hcp", [EFFECTS] * 2, Grayordinates(WHOLE))


@pytest.fixture
def prep(tmp_path):
    return simulate_fmriprep(tmp_path / "bids", [[np.nan, *EFFECTS[1:]]])


def run_folder(root, subject, run):
    return root / f"90000{subject}/MNINonLinear/Results/tfMRI_SOCIAL_{run}"


def test_agrees_with_nilearn_on_haxbys_runs(data, tmp_path, out):
    haxby = data / "task/haxby"
    func = tmp_path / "bids/sub-1/func"
    func.mkdir(parents=True)
    (tmp_path / "bids/task-objects_bold.json").write_text('{"RepetitionTime": 2.5}')
    runs = ["run-01", "run-02", "run-03"]
    motion = []
    for run in runs:
        stem = f"{func}/sub-1_task-objects_{run}"
        shutil.copy(haxby / f"{run}_bold.nii.gz", f"{stem}_{SPACE}_desc-preproc_bold.nii.gz")
        shutil.copy(haxby / f"{run}_events.tsv", f"{stem}_events.tsv")
        motion.append(pd.DataFrame(np.loadtxt(haxby / f"{run}_motion.txt"), columns=[*"abcdef"]))
        motion[-1].to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False)
    nms.compute_contrasts(tmp_path / "bids", out, contrasts="house - face")

    images = [nib.load(haxby / f"{run}_bold.nii.gz") for run in runs]
    inside = np.isfinite(read(out)["sub-1"]).reshape(images[0].shape[:3])
    assert inside.sum() > 400
    model = FirstLevelModel(t_r=2.5, mask_img=nib.Nifti1Image(np.uint8(inside), images[0].affine))
    model.fit(images, [haxby / f"{run}_events.tsv" for run in runs], motion)
    theirs = model.compute_contrast(["house - face"] * 3, output_type="all")
    for ours, name in [("effect", "effect_size"), ("zstat", "z_score")]:
        found = read(out, statistic=ours)["sub-1"][inside.ravel()]
        assert found == pytest.approx(theirs[name].get_fdata()[inside], abs=1e-3)


def test_hcps_names_and_expressions_give_percent_change_whatever_the_gain(hcp, out):
    run_folder(hcp, 1, "LR").joinpath("EVs/mental_resp.txt").write_text("8 23 1\n")
    nms.compute_contrasts(hcp, out, "social", ["tom-random", "twice=2 * (TOM - rnd)"])
    for subject, effect in read(out, "TOM-RANDOM").items():
        assert effect == pytest.approx(EFFECTS, abs=0.4)
        assert read(out, "twice")[subject] == pytest.approx(2 * effect, rel=1e-5)
    terms = ["mental", "mental_derivative", "rnd", "rnd_derivative", "constant"]
    assert list(design_of(out, "sub-900001")) == terms
    assert design_of(out, "sub-900001").index[0] == TR / 2


def test_a_block_may_outlast_the_scan(tmp_path, out):
    root = simulate_hcp_runs(tmp_path / "hcp", [EFFECTS], Grayordinates(WHOLE), n_scans=130)
    assert np.loadtxt(run_folder(root, 1, "LR") / "EVs/mental.txt")[-1, :2].sum() > 130 * TR
    assert nms.compute_contrasts(root, out, contrasts=CONTRAST)["used"].all()
    assert read(out)["900001"] == pytest.approx(EFFECTS, abs=0.4)


def test_the_standard_contrasts_are_those_of_hcps_design_files():
    numbers = {task: dict(enumerate(design.contrasts, 1)) for task, design in DESIGNS.items()}
    assert [len(numbers[task]) for task in ("WM", "MOTOR", "EMOTION")] == [30, 26, 6]
    some = ["2BK-0BK", "0BK-2BK", "FACE-AVG", "neg_BODY", "AVG-TOOL"]
    assert [numbers["WM"][n] for n in (11, 14, 20, 23, 30)] == some
    assert [numbers["MOTOR"][n] for n in (7, 8, 20, 21)] == ["AVG", "CUE-AVG", "neg_AVG", "AVG-CUE"]
    assert (numbers["LANGUAGE"][4], numbers["GAMBLING"][6]) == ("STORY-MATH", "REWARD-PUNISH")
    motor = DESIGNS["MOTOR"].contrasts
    assert motor["LF-AVG"] == {"lf": 1, "lh": -0.25, "rf": -0.25, "rh": -0.25, "t": -0.25}
    assert motor["AVG-CUE"] == {"cue": -1} | dict.fromkeys(["lf", "lh", "rf", "rh", "t"], 0.2)
    face = DESIGNS["WM"].contrasts["FACE-AVG"]
    assert [face["0bk_faces"], face["2bk_tools"]] == pytest.approx([0.5, -0.1667], abs=1e-4)


def write_fsf(folder, name="", sign=1, **changes):
    settings = {"evs_orig": 2, "ncon_orig": 1, "con_mode": "orig", "paradigm_hp": 40}
    for n, (title, file) in enumerate([("A", "mental"), ("B", "rnd")], 1):
        settings |= {f"evtitle{n}": f'"{title}"', f"custom{n}": f'"../EVs/{file}.txt"'}
        settings |= {f"deriv_yn{n}": n - 1, f"convolve{n}": 3}
    settings |= {"conname_orig.1": '"MINE"', "con_orig1.1": sign, "con_orig1.2": -sign}
    path = folder / f"{folder.name}{name}_hp200_s4_level1.fsf"
    path.write_text("".join(f"set fmri({k}) {v}\n" for k, v in (settings | changes).items()))
    return path


def test_the_runs_own_design_is_used_and_never_mixed_with_another(hcp, out):
    for subject, run, sign in [(1, "LR", 1), (1, "RL", 1), (2, "LR", 1), (2, "RL", -1)]:
        write_fsf(run_folder(hcp, subject, run), sign=sign)
    with pytest.warns(nms.DataWarning) as caught:
        table = nms.compute_contrasts(hcp, out)
    assert table["used"].tolist() == [True, True, True, False]
    assert "another design than most runs" in table["reason"][3]
    assert "Fewer than the usual 2 runs went into MINE for 1 subject" in str(caught[-1].message)
    terms = ["mental", "rnd", "rnd_derivative", "drift_1", "drift_2", "drift_3", "constant"]
    assert list(design_of(out, "sub-900001")) == terms
    assert np.corrcoef(read(out, "mine")["900002"], EFFECTS)[0, 1] > 0.9
    with pytest.raises(nms.InputError, match="other than the double gamma"):
        nms.compute_contrasts(hcp, out, design=write_fsf(hcp, convolve2=2))


def test_bad_runs_are_listed_and_versions_are_not_mixed(hcp, out):
    (image,) = run_folder(hcp, 1, "LR").glob("*.nii")
    image.write_bytes(image.read_bytes()[:-400])
    (image,) = run_folder(hcp, 2, "LR").glob("*.nii")
    image.rename(str(image).replace(f"_{PROCESSING}", ""))
    run_folder(hcp, 2, "RL").joinpath("EVs/rnd.txt").write_text("")
    with pytest.warns(nms.DataWarning):
        table = nms.compute_contrasts(hcp, out, contrasts=["TOM", "TOM-RANDOM"])
    assert table["used"].tolist() == [False, True, False, True]
    assert "truncated" in table["reason"][0]
    assert "only in MSMAll CIFTI (processing none)" in table["reason"][2]
    assert table["reason"][3] == "Not in TOM-RANDOM, since it has no events of rnd."
    assert list(read(out, "TOM")) == ["900001", "900002"]
    with pytest.warns(nms.DataWarning, match="900002 .no run has the conditions"):
        assert list(read(out, "TOM-RANDOM")) == ["900001"]


def test_it_resumes_and_replaces_only_its_own_outdated_files(hcp, out):
    def resumed(**options):
        table = nms.compute_contrasts(hcp, out, contrasts="TOM-RANDOM", **options)
        return table["resumed"].tolist()[::2]

    assert resumed() == [False, False]
    (out / "sub-900001/notes.txt").write_text("mine")
    assert resumed() == [True, True]
    for run in ("LR", "RL"):
        mental, rnd = (run_folder(hcp, 1, run) / f"EVs/{name}.txt" for name in ("mental", "rnd"))
        texts = mental.read_text(), rnd.read_text()
        rnd.write_text(texts[0])
        mental.write_text(texts[1])
    assert resumed() == [False, True]
    assert read(out)["900001"] == pytest.approx(-EFFECTS, abs=0.4)

    with pytest.raises(nms.InputError, match=r"other settings \(high_pass\)"):
        resumed(high_pass=0.02)
    with pytest.raises(nms.InputError, match="No run can be used"):
        resumed(high_pass=200, overwrite=True)
    assert len(read(out)) == 2
    edited = out / "sub-900002/sub-900002_zstat.dscalar.nii"
    edited.write_text("mine")
    with pytest.warns(nms.DataWarning) as caught:
        resumed(high_pass=0.02, overwrite=True)
    assert "is not as `contrasts` wrote it" in str(caught[0].message)
    assert edited.read_text() == (out / "sub-900001/notes.txt").read_text() == "mine"
    with pytest.warns(nms.DataWarning, match="Left out 1 subject"):
        assert list(read(out)) == ["900001"]
    with pytest.raises(nms.InputError, match="not empty, and holds no contrasts"):
        nms.compute_contrasts(hcp, hcp)


def test_an_interrupted_folder_is_not_read_and_goes_on(hcp, out, monkeypatch):
    from neuromultiscale.features import contrast_maps

    update = contrast_maps.update_subject

    def stop_at_the_second(row, *arguments):
        if row == "900002":
            raise KeyboardInterrupt
        return update(row, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(contrast_maps, "update_subject", stop_at_the_second)
        with pytest.raises(KeyboardInterrupt):
            nms.compute_contrasts(hcp, out)
    with pytest.raises(nms.InputError, match="unfinished"):
        read(out, "TOM")
    assert nms.compute_contrasts(hcp, out)["resumed"].tolist() == [True, True, False, False]


def rename(root, *replacements):
    for path in [path for path in root.rglob("*") if path.is_file()]:
        name = path.name
        for old, new in replacements:
            name = name.replace(old, new)
        path.rename(path.with_name(name))


def test_early_fmriprep_has_other_names_and_no_start_time(prep, out):
    for path in prep.rglob("*confounds*"):
        table = pd.read_csv(path, sep="\t").set_axis(
            ["X", "Y", "Z", "RotX", "RotY", "RotZ"], axis=1
        )
        table = table.assign(FramewiseDisplacement=0.1, NonSteadyStateOutlier00=np.eye(100)[0])
        table.to_csv(path, sep="\t", index=False)
    assert list(read_confounds(path, None, 100))[5:] == ["RotZ", "NonSteadyStateOutlier00"]
    for path in prep.rglob("*_bold.json"):
        path.unlink()
    raw = prep.parents[1]
    timing = {"RepetitionTime": TR, "SliceTiming": [0, 0.3, 0.6]}
    (raw / "task-social_bold.json").write_text(json.dumps(timing))
    rename(
        prep,
        ("_space", "_bold_space"),
        ("desc-preproc_bold", "preproc"),
        ("desc-brain_mask", "brainmask"),
        ("desc-confounds_timeseries", "bold_confounds"),
        ("run-", "run-0"),
    )
    nms.compute_contrasts(raw, out, contrasts=CONTRAST, hrf="spm")
    assert design_of(out).index[0] == pytest.approx(0.3 + TR)
    assert list(design_of(out))[2:8] == ["X", "Y", "Z", "RotX", "RotY", "RotZ"]
    effect = read(out)["sub-01"]
    assert np.isnan(effect[0])
    assert effect[1:] == pytest.approx(EFFECTS[1:], abs=0.8)


def test_gifti_is_preferred_to_volumes_and_sessions_stay_apart(prep, out, tmp_path):
    nms.compute_contrasts(prep, tmp_path / "volume", contrasts=CONTRAST)
    for run in (1, 2):
        (path,) = prep.rglob(f"*run-{run}*preproc_bold.nii.gz")
        values = np.float32(nib.load(path).get_fdata()[:, 0, 0])
        func = prep / f"sub-01/ses-{run}/func"
        func.mkdir(parents=True)
        stem = f"sub-01_ses-{run}_task-social_run-{run}"
        for side, half in zip("LR", np.split(values, 2), strict=True):
            image = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(scan) for scan in half.T])
            image.to_filename(func / f"{stem}_hemi-{side}_space-fsLR_bold.func.gii")
        for file in path.parent.glob(f"*run-{run}*"):
            file.rename(func / file.name.replace("sub-01", f"sub-01_ses-{run}"))
    options = {"contrasts": CONTRAST, "slice_time_ref": 0.5}
    with pytest.warns(nms.DataWarning, match="Took the runs in fsLR GIFTI.*also has MNI152"):
        nms.compute_contrasts(prep, out, **options)
    assert list(read(out)) == [("sub-01", "1"), ("sub-01", "2")]
    nms.compute_contrasts(prep, out, space="fslr", combine_sessions=True, overwrite=True, **options)
    assert read(out)["sub-01"][1:] == pytest.approx(
        read(tmp_path / "volume")["sub-01"][1:], abs=1e-4
    )


def test_runs_without_a_mean_need_no_percent_and_give_the_same_z(prep, out, tmp_path):
    nms.compute_contrasts(prep, tmp_path / "percent", contrasts=CONTRAST)
    for path in prep.rglob("*preproc_bold.nii.gz"):
        values = nib.load(path).get_fdata()
        nib.Nifti1Image(values - values.mean(axis=3, keepdims=True), np.eye(4)).to_filename(path)
    with pytest.raises(nms.InputError, match="--no-percent"):
        nms.compute_contrasts(prep, out, contrasts=CONTRAST)
    nms.compute_contrasts(prep, out, contrasts=CONTRAST, percent=False)
    z = [read(folder, statistic="z")["sub-01"][1:] for folder in (out, tmp_path / "percent")]
    assert np.corrcoef(z)[0, 1] > 0.99


def test_maps_in_a_subjects_own_space_are_no_cohort(prep, out):
    rename(prep, (SPACE, "space-T1w"))
    nms.compute_contrasts(prep, out)
    with pytest.raises(nms.InputError, match="own space"):
        read(out, "mental")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "motor"}, "no task.*'motor'.*social"),
        ({"contrasts": "faces - rnd"}, "no condition named 'faces'.*mental, rnd"),
        ({"space": "fsLR"}, "It has: MNI152NLin6Asym NIfTI"),
        ({"bids": "nowhere"}, "no events.*--bids"),
        ({"confound_columns": ["csf"]}, "no column.*'csf'"),
        ({"slice_time_ref": 2}, "from 0 to 1"),
        ({"design": "a.fsf"}, "is for an HCP folder"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(prep, out, options, message):
    with pytest.raises(nms.InputError, match=message):
        nms.compute_contrasts(prep, out, **options)
    assert not out.exists()


def test_maps_outlive_their_runs(hcp, out):
    nms.compute_contrasts(hcp, out, contrasts=CONTRAST)
    before = {path: path.read_bytes() for path in (out / "sub-900001").iterdir()}
    for image in list(hcp.glob("900001/**/*.nii")):
        image.unlink()
    with pytest.warns(nms.DataWarning):
        nms.compute_contrasts(hcp, out, contrasts=CONTRAST)
    assert {path: path.read_bytes() for path in (out / "sub-900001").iterdir()} == before
    with pytest.warns(nms.DataWarning, match="no usable run"):
        assert list(read(out)) == ["900002"]


def test_a_run_that_barely_saw_a_condition_does_not_swamp_the_other(hcp, out):
    (path,) = run_folder(hcp, 1, "LR").glob("*.nii")
    image = nib.load(path, mmap=False)
    axes = image.header.get_axis(0)[:68], image.header.get_axis(1)  # It ends 3 s into `rnd`.
    nib.Cifti2Image(image.get_fdata()[:68], axes).to_filename(path)
    with pytest.warns(nms.DataWarning):
        table = nms.compute_contrasts(hcp, out, contrasts=["TOM", "TOM-RANDOM"])
    assert table["reason"][0].startswith("Not in TOM-RANDOM, since its design gives")
    assert table["used"].all()
    assert read(out, "TOM-RANDOM")["900001"] == pytest.approx(EFFECTS, abs=0.5)


def test_two_reconstructions_of_a_scan_count_once(prep, out):
    for path in list(prep.rglob("sub-01_*")):
        shutil.copy(path, path.with_name(path.name.replace("_run", "_rec-norm_run")))
    with pytest.warns(nms.DataWarning, match="another reconstruction of .*rec-norm_run-1"):
        table = nms.compute_contrasts(prep, out, contrasts=CONTRAST)
    assert table["used"].tolist() == [True, True, False, False]


def test_other_conditions_timing_or_smoothing_are_another_analysis(prep, out):
    def choices(**options):
        nms.compute_contrasts(prep, out, contrasts="mental", overwrite=True, **options)
        return nms.load_contrasts(out).choices

    found = [choices(), choices(conditions=["mental"]), choices(slice_time_ref=0)]
    assert len({each["analysis"] for each in found}) == 3
    rename(prep, ("desc-preproc", "desc-smoothAROMAnonaggr"))
    assert (found[0]["smoothing"], choices()["smoothing"]) == (0, 6)


def test_a_name_with_another_expression_is_refused(hcp, prep, out, tmp_path):
    nms.compute_contrasts(hcp, out, contrasts="mine=TOM - RANDOM")
    nms.compute_contrasts(prep, tmp_path / "bids_maps", contrasts=f"mine={CONTRAST}")
    assert len(nms.load_contrasts(out, "mine=TOM-RANDOM")) == 2
    for folder in (out, tmp_path / "bids_maps"):
        assert nms.load_contrasts(folder, "Mine = -rnd + mental").choices["contrast"] == "mine"
        for other in ["rnd - mental", "mental", "2 * (mental - rnd)", "faces"]:
            with pytest.raises(nms.InputError, match=r"mine is '.*rnd.*', but") as refusal:
                nms.load_contrasts(folder, f"mine={other}")
            assert f"but {other!r} was asked" in str(refusal.value)


def test_mixed_repetition_times_are_recorded_and_reported(out, tmp_path):
    prep = simulate_fmriprep(tmp_path / "bids", [EFFECTS] * 2)
    for sidecar in prep.glob("sub-02/func/*_bold.json"):
        sidecar.write_text('{"RepetitionTime": 0.8}')
    message = r"0.72 s for 1 subject \(sub-01\).* 0.8 s for 1 subject \(sub-02\)"
    with pytest.warns(DesignWarning, match=message):
        nms.compute_contrasts(prep, out, contrasts=CONTRAST)
    assert json.loads((out / "contrasts.json").read_text())["repetition_times"] == [0.72, 0.8]
    with pytest.warns(DesignWarning, match=message):
        nms.load_contrasts(out, statistic="effect")
