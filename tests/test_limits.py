"""What is too large, or says that it is, gets a refusal and no allocation."""

import io
import subprocess
import sys
import zipfile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2

import neuromultiscale as nms
from neuromultiscale import memory
from neuromultiscale.spaces.standard import fs_lr_32k


def blank(*shape):
    """It takes no memory."""
    return np.broadcast_to(0.0, shape)


@pytest.mark.parametrize(
    ("model", "shape", "message"),
    [
        (nms.MultiscaleRegressor(), (1_000_001, 3), "at most 1,000,000 are allowed"),
        (nms.MonomerRegressor(), (1_000_001, 3), "at most 1,000,000 are allowed"),
        (nms.MultiscaleRegressor(), (10, 20_001), "20,001 parcels.*Voronoi"),
        (nms.MultiscaleClassifier(), (1_000_000, 20_000), "GB of memory"),
        (nms.VoronoiRegressor(), (1_000_000, 300, 300, 300), "GB of memory"),
        (nms.ParafacRegressor(), (1_000_000, 300, 300, 300), "GB of memory"),
        (nms.MultiscaleRegressor(n_draws=10**9), (10, 3), "n_draws.*from 8 to 100000"),
        (nms.FreeKnotRegressor(n_chains=1000), (10, 1), "n_chains.*from 1 to 256"),
    ],
)
def test_fits_past_the_limits(model, shape, message, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 5e8)
    with pytest.raises(nms.InputError, match=message):
        model.fit(blank(*shape), np.arange(shape[0]) % 2)


def test_fifty_thousand_subjects_on_an_atlas(glasser):
    rng = np.random.default_rng(0)
    X, truth = rng.standard_normal((50_000, 360), np.float32), np.zeros(360)
    truth[17] = 0.1
    model = nms.MultiscaleRegressor(glasser.hierarchy, random_state=0)
    model.fit(X, X @ truth + rng.standard_normal(len(X)))
    np.testing.assert_allclose(model.coef_, truth, atol=0.02)


def test_table_past_the_limit(tmp_path):
    with (path := tmp_path / "table.csv").open("wb") as file:
        file.truncate(2_000_000_001)
    with pytest.raises(nms.InputError, match="2,000,000,001 bytes of text"):
        nms.load_phenotypes(path)


def boastful_nifti(path, *shape):
    header = nib.Nifti2Image(np.ones((2,) * len(shape), np.float32), np.eye(4)).header
    header.set_data_shape(shape)
    with nib.openers.ImageOpener(path, "wb") as file:
        header.write_to(file)
        file.write(bytes(100))
    return path


@pytest.mark.parametrize("name", ["1.nii", "1.nii.gz"])
def test_nifti_that_claims_more_than_memory_holds(name, tmp_path, glasser):
    volume = boastful_nifti(tmp_path / name, 30_000, 30_000, 30_000)
    run = boastful_nifti(tmp_path / f"run{name}", 64, 64, 64, 10**9)
    for read in (
        lambda: nms.parcellate(nms.load_maps([volume]), glasser),
        lambda: nms.load_atlas(volume),
        lambda: nms.load_run(run, "events.tsv", tr=2),
    ):
        with pytest.raises(nms.InputError, match=rf"{name} needs about.*header is damaged"):
            read()


def test_cifti_that_claims_a_vast_mesh(tmp_path, glasser):
    axis = fs_lr_32k().cortex().axis[:10]
    axis.nvertices = dict.fromkeys(axis.nvertices, 10**11)
    image = cifti2.Cifti2Image(np.ones((1, 10)), (cifti2.ScalarAxis(["z"]), axis))
    image.nifti_header.set_intent("ConnDenseScalar")
    image.to_filename(path := tmp_path / "1.dscalar.nii")
    with pytest.raises(nms.InputError, match="100,000,000,000 vertices"):
        nms.parcellate(nms.load_maps([path]), glasser)


@pytest.mark.parametrize("source", ["1.npy", "{subject}.npy", "all.npz"])
def test_arrays_that_claim_more_than_memory_holds(source, tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**5, 10**5, 10**5)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    (tmp_path / "1.npy").write_bytes(content.getvalue())
    with zipfile.ZipFile(tmp_path / "all.npz", "w") as archive:
        archive.writestr("Y.npy", content.getvalue())
    with pytest.raises(nms.InputError, match=r"\.np[yz]"):
        nms.load_connectomes(tmp_path / source)


@pytest.mark.parametrize(
    ("groups", "path"),
    [
        ("0::/job/step\n", "job/memory.max"),
        ("5:cpu,cpuacct:/\n4:memory:/job/step\n", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_batch_jobs_limit_is_seen(groups, path, tmp_path):
    limit = tmp_path / "sys/fs/cgroup" / path
    files = {tmp_path / "proc/self/cgroup": groups, limit: "4000000000\n"}
    for file, text in (files | {limit.parent / "step" / limit.name: "max\n"}).items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    assert memory._job_limit(tmp_path) == 4e9


@pytest.mark.skipif(sys.platform != "linux", reason="Needs ulimit -v.")
def test_command_under_a_memory_cap(tmp_path):
    """The map would fit most machines, but not the cap."""
    people = pd.DataFrame({"subject": range(11, 21), "age": range(10)})
    people.to_csv(tmp_path / "people.csv", index=False)
    for subject in people["subject"]:
        boastful_nifti(tmp_path / f"{subject}.nii.gz", 700, 700, 700)
    command = (
        f'ulimit -v 3000000; "{sys.executable}" -m neuromultiscale fit "{{subject}}.nii.gz" '
        "--model voronoi --atlas none --phenotypes people.csv --target age --out out"
    )
    result = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "needs about 4.1 GB of memory" in result.stderr
