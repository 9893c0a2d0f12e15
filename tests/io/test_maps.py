import nibabel as nib
import numpy as np
import pytest
from builders import brain_models, save_cifti, save_gifti, save_volume, tiny_atlas

import neuromultiscale as nms


def means(source, folder, **options):
    return nms.parcellate(nms.load_maps(source, **options), nms.load_atlas(tiny_atlas(folder)))


def test_template_finds_subjects_in_any_folder(tmp_path):
    folder = tmp_path / "odd [name]"
    for subject in ("007", "a_b"):
        save_cifti(folder / f"sub-{subject}/sub-{subject}_run-1.dscalar.nii", np.ones(12))
    save_cifti(folder / "sub-9/sub-8_run-1.dscalar.nii", np.ones(12))
    maps = nms.load_maps(str(folder / "sub-{subject}/sub-{subject}_run-*.dscalar.nii"))
    assert list(maps.subjects) == ["7", "a_b"]
    with pytest.raises(nms.InputError, match="where a subject's ID ends"):
        nms.load_maps(str(folder / "*/sub-{subject}*.dscalar.nii"))


@pytest.mark.parametrize(
    "pattern", ["sub-{}/tom.dscalar.nii", "{}/x/tom.dscalar.nii", "tom_{}.dscalar.nii"]
)
def test_list_of_paths_names_its_subjects(pattern, tmp_path):
    paths = [save_cifti(tmp_path / pattern.format(n), np.full(12, n)) for n in (102, 101)]
    assert means(paths, tmp_path)["a"].to_dict() == {"102": 102, "101": 101}


def test_subject_twice_is_named(tmp_path):
    paths = [save_cifti(tmp_path / f"sub-5_run-{run}.dscalar.nii", np.ones(12)) for run in (1, 2)]
    for source in (paths, str(tmp_path / "sub-{subject}_run-*.dscalar.nii")):
        with pytest.raises(nms.InputError, match="5 appears twice"):
            nms.load_maps(source)


def test_gifti_sides_come_from_the_files(tmp_path):
    left = save_gifti(tmp_path / "1.lh.func.gii", np.full(6, 1))
    right = save_gifti(tmp_path / "1.rh.func.gii", np.full(6, 2), "CortexRight")
    save_gifti(tmp_path / "2.lh.func.gii", np.full(6, 1))
    with pytest.warns(nms.DataWarning, match=r"2 \(only one hemisphere\)"):
        assert means(str(tmp_path / "{subject}.{hemi}.func.gii"), tmp_path).values.tolist() == [
            [1, 1, 2]
        ]
    assert means({"1": (right, left)}, tmp_path).values.tolist() == [[1, 1, 2]]
    save_gifti(left, np.full(6, 1), "CortexRight")
    with pytest.raises(nms.InputError, match="named for one hemisphere"):
        means({"1": (left, right)}, tmp_path)


def test_one_of_several_maps(tmp_path):
    path = save_cifti(tmp_path / "1.dscalar.nii", [np.ones(12), np.full(12, 5)], maps=["x", "y"])
    assert means([path], tmp_path, map_name="y").iloc[0, 0] == 5
    assert means([path], tmp_path, map_name=1).iloc[0, 0] == 1
    with pytest.raises(nms.InputError, match=r"2 maps \(x, y\).*--map"):
        means([path], tmp_path)


def test_all_zero_pixdim_loads_quietly(tmp_path, caplog):
    path = save_cifti(tmp_path / "1.dtseries.nii", np.full(12, 3))
    content = bytearray(path.read_bytes())
    start = nib.Nifti2Header.template_dtype.fields["pixdim"][1]
    content[start : start + 64] = bytes(64)
    path.write_bytes(content)
    assert means([path], tmp_path).values.tolist() == [[3, 3, 3]]
    assert not caplog.records


def edited(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


def dscalar(folder):
    return save_cifti(folder / "bad.dscalar.nii", np.ones(12))


def unoriented(folder):
    nib.Nifti1Image(np.ones((2, 2, 2), "f4"), None).to_filename(folder / "bad.nii")
    return folder / "bad.nii"


FAULTS = {
    "9 vertices a hemisphere.*resample": lambda folder: save_cifti(
        folder / "bad.dscalar.nii", np.ones(2), brain_models([0], [0], mesh=9)
    ),
    "CIFTI-1.*-cifti-version-convert": lambda folder: edited(
        dscalar(folder), lambda old: old.replace(b'Version="2.0"', b'Version="1.0"')
    ),
    "time series": lambda folder: save_cifti(folder / "bad.dtseries.nii", np.ones((5, 12))),
    "a time series": lambda folder: save_volume(folder / "bad.nii.gz", np.ones((2, 2, 2, 5))),
    "truncated": lambda folder: edited(dscalar(folder), lambda old: old[:-9]),
    "is truncated": lambda folder: edited(dscalar(folder), lambda old: old[:700]),
    "not a CIFTI file": lambda folder: edited(
        dscalar(folder), lambda old: old.replace(b"CORTEX_LEFT", b"CORTEX_LOFT")
    ),
    "truncated, ": lambda folder: edited(dscalar(folder), lambda old: b""),
    "damaged": lambda folder: edited(
        save_volume(folder / "bad.nii.gz", np.arange(8000).reshape(20, 20, 20)),
        lambda old: old[:-99],
    ),
    "has no volume labels": lambda folder: save_volume(folder / "bad.nii", np.ones((2, 2, 2))),
    "which way is left": unoriented,
    "come in pairs": lambda folder: save_gifti(folder / "bad.func.gii", np.ones(6)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_unusable_file_is_named_with_its_cause(cause, tmp_path):
    path = FAULTS[cause](tmp_path)
    with pytest.raises(nms.InputError, match=cause) as error:
        means([path], tmp_path)
    assert str(path) in str(error.value)


def test_real_samples(data, glasser):
    sample = str(data / "formats/Conte69.MyelinAndCorrThickness.{}.nii")
    scalar, series = (
        nms.parcellate(nms.load_maps([sample.format(f"32k_fs_LR.{kind}")], map_name=2), glasser)
        for kind in ("dscalar", "dtseries")
    )
    assert scalar.equals(series)
    assert 1.5 < scalar["L_V1_ROI"].item() < scalar["L_TGd_ROI"].item() < 4.5  # Thickness, in mm.
    with pytest.raises(nms.InputError, match=r"6k_fs_LR.*5,762 vertices.*32,492"):
        nms.parcellate(nms.load_maps([sample.format("6k_fs_LR.dscalar")], map_name=1), glasser)
