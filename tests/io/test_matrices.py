"""Connectivity matrices, as tools and people store them."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import brain_models
from nibabel import cifti2
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.io import savemat
from scipy.spatial.distance import squareform

import neuromultiscale as nms

MATRIX = squareform([0.5, -1.25, 2, 0, 3.5, 0.125])
NAMES = ["left a", "left b", "right a", "right b"]
TABLE = pd.DataFrame(MATRIX, NAMES, NAMES)
FISHER = MATRIX + np.diag([np.inf] * 4)


def lines(rows, separator):
    return "\n".join(separator.join(map(str, row)) for row in rows)


UNNAMED = {
    "commas": lines(MATRIX, ","),
    "aligned spaces": "".join("".join(f"{v:16.7e}" for v in row) + "  \r\n" for row in FISHER),
    "a title and empty rows": "Subject 1\n\n" + lines(MATRIX, "\t") + "\n\n",
    "decimal commas": lines(FISHER, ";").replace(".", ","),
    "tabs and decimal commas": lines(MATRIX, "\t").replace(".", ","),
    "an upper triangle": "# a comment\n" + lines(np.triu(MATRIX), " "),
    "a lower triangle": lines(np.where(np.tri(4), MATRIX, np.nan), ",").replace("nan", "NA"),
    "a blank triangle": lines(np.where(np.tri(4), MATRIX, np.nan), ",").replace("nan", ""),
    "a ragged triangle": lines((row[: n + 1] for n, row in enumerate(MATRIX)), " "),
    "a ragged upper triangle": lines((row[n:] for n, row in enumerate(MATRIX)), ","),
    "a strict triangle": TABLE.where(np.tri(4, k=-1) > 0).to_csv(header=False, index=False),
    "a strict upper triangle": TABLE.mask(np.tri(4) > 0).to_csv(header=False, index=False),
    "a blank diagonal": TABLE.mask(np.eye(4) > 0).to_csv(header=False, index=False),
    "a last separator": lines(MATRIX, ",").replace("\n", ",\n") + ",",
    "pandas": pd.DataFrame(MATRIX).to_csv(),
    "pandas without an index": pd.DataFrame(MATRIX).to_csv(index=False),
    "R": '"","V1","V2","V3","V4"\n'
    + lines(([f'"{n + 1}"', *r] for n, r in enumerate(MATRIX)), ","),
}
NAMED = {
    "both": TABLE.to_csv(),
    "XCP-D": TABLE.to_csv(sep="\t", index_label="Node"),
    "a strict triangle with names": TABLE.where(np.tri(4, k=-1) > 0).to_csv(),
    "a header": TABLE.to_csv(index=False),
    "row names": TABLE.to_csv(header=False),
    "no corner": TABLE.to_csv(index_label=False),
    "shuffled columns": TABLE.iloc[:, [2, 0, 3, 1]].to_csv(),
}


@pytest.fixture
def load(tmp_path):
    def read(*texts, encoding="utf-8", **options):
        for number, text in enumerate(texts):
            (tmp_path / f"sub-0{number + 1}.txt").write_bytes(text.encode(encoding))
        return nms.load_connectomes(tmp_path / "sub-{subject}.txt", **options)

    return read


@pytest.mark.parametrize("style", UNNAMED | NAMED)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_every_way_of_saving_gives_the_same_matrix(load, style, encoding):
    cohort = load((UNNAMED | NAMED)[style], encoding=encoding)
    assert_allclose(cohort.matrices, [MATRIX])
    assert (cohort.nodes, list(cohort.subjects)) == (NAMES if style in NAMED else None, ["1"])


def test_label_numbers_are_names_and_counts_are_not(load):
    keys = ["10", "49", "11", "50"]
    counts = squareform([1, 2, 3, 4, 5, 6])
    assert load(pd.DataFrame(counts, keys, keys).to_csv()).nodes == keys
    assert_allclose(load(lines(counts, ",").replace("0", "")).matrices, [counts])


def test_a_list_renames_nodes_but_does_not_shuffle_them(load):
    assert load(TABLE.to_csv(), nodes=list("abcd")).nodes == list("abcd")
    with pytest.raises(nms.InputError, match="have left a where the list has right b"):
        load(TABLE.to_csv(), nodes=NAMES[::-1])


def test_subjects_are_aligned_by_the_names_of_their_nodes(load):
    assert_allclose(load(TABLE.to_csv(), TABLE.iloc[::-1, ::-1].to_csv()).matrices, [MATRIX] * 2)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ((TABLE + np.tri(4)).to_csv(), r"sub-02.txt is not symmetric"),
        (TABLE.iloc[1:, 1:].to_csv(), r"sub-02.txt has 3 nodes, but .*sub-01.txt has 4"),
        (TABLE.to_csv().replace("left a", "other"), "do not name the same nodes"),
        (lines(MATRIX[:3], ","), "not a square matrix"),
        (TABLE.to_csv().replace("3.5", "three", 1), "line 3 has 'three'"),
        ("1\n2 3\n4 5 6", "whether its diagonal is there"),
    ],
)
def test_mistakes_are_named(load, second, message):
    with pytest.raises(nms.InputError, match=message):
        load(TABLE.to_csv(), second)


def test_pconn(tmp_path):
    whole = brain_models(range(2), range(2))
    axis = cifti2.ParcelsAxis.from_brain_models(
        [(n, whole[i : i + 1]) for i, n in enumerate(NAMES)]
    )
    image = cifti2.Cifti2Image(FISHER.astype("f4"), (axis, axis))
    image.nifti_header.set_intent("ConnParcels")
    nib.save(image, tmp_path / "7.pconn.nii")
    cohort = nms.load_connectomes(tmp_path / "{subject}.pconn.nii")
    assert_allclose(cohort.matrices, [MATRIX])
    assert cohort.nodes == NAMES


def test_stacks(tmp_path):
    stack = np.array([MATRIX, 2 * MATRIX, 3 * MATRIX])
    ids = ["sub-3", "sub-1", "sub-2"]
    np.savez(
        tmp_path / "all.npz", fc=stack, Subject=ids, id=[1, 2, 3], nodes=NAMES, labels=[0, 1, 1]
    )
    savemat(tmp_path / "all.mat", {"fc": stack.T, "subjects": [3.0, 1, 2], "names": NAMES})
    np.save(tmp_path / "all.npy", np.triu(stack))
    (tmp_path / "ids.txt").write_text("\n".join(["participant_id", *ids]))
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    lists = {"subjects": tmp_path / "ids.txt", "nodes": tmp_path / "names.txt"}
    for name, options in [("all.npz", {}), ("all.mat", {}), ("all.npy", lists)]:
        cohort = nms.load_connectomes(tmp_path / name, **options)
        assert_allclose(cohort.matrices, stack)
        assert (list(cohort.subjects), cohort.nodes) == (["3", "1", "2"], NAMES)
    for subjects, message in [(None, "whose matrices"), (ids[:2], "3 subjects in the matrices")]:
        with pytest.raises(nms.InputError, match=message):
            nms.load_connectomes(tmp_path / "all.npy", subjects=subjects)


def test_a_matlab_file_for_each_subject(tmp_path):
    path = tmp_path / "sub-1.mat"
    template = tmp_path / "sub-{subject}.mat"
    for matrix in (MATRIX, sparse.csc_array(MATRIX)):
        savemat(path, {"weights": matrix, "tr": 2.0, "xyz": np.ones((4, 3)), "labels": NAMES})
        cohort = nms.load_connectomes(template)
        assert_allclose(cohort.matrices, [MATRIX])
        assert cohort.nodes == NAMES
    savemat(path, {"weights": MATRIX, "lengths": MATRIX})
    with pytest.raises(nms.InputError, match=r"several square matrices: weights \(4, 4\), lengths"):
        nms.load_connectomes(template)
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    with pytest.raises(nms.InputError, match=r"is a MATLAB v7\.3 file"):
        nms.load_connectomes(template)
    with pytest.raises(nms.InputError, match="edges between the hemispheres"):
        nms.load_connectomes(tmp_path / "sub-{subject}_{hemi}.mat")


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_names_in_one_row(separator, load, tmp_path):
    (tmp_path / "nodes.csv").write_text(separator.join(NAMES) + "\n")
    unnamed = TABLE.to_csv(header=False, index=False)
    assert load(unnamed, nodes=tmp_path / "nodes.csv").nodes == NAMES
