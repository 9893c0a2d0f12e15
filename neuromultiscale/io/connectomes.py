"""A cohort's connectivity matrices: a file for each subject, or one stacked array."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.files import PathLike, user_path
from neuromultiscale.io.arrays import ARRAY_SUFFIXES, describe_arrays, read_arrays, stored_nodes
from neuromultiscale.io.matrices import Matrix, read_matrix
from neuromultiscale.io.name_lists import SUBJECT_KEYS, Names, read_names
from neuromultiscale.io.sessions import plain_index
from neuromultiscale.io.subjects import check_distinct, subject_key
from neuromultiscale.io.templates import expand
from neuromultiscale.memory import require_memory
from neuromultiscale.progress import progress_bar
from neuromultiscale.symmetric import edges_of


@dataclass(frozen=True, repr=False)
class Connectomes:
    """A cohort's connectivity matrices, as `load_connectomes` returns them.

    Attributes
    ----------
    matrices : ndarray of shape (n_subjects, n_nodes, n_nodes)
        The matrices, which are symmetric and have a diagonal of zeros.
    subjects : pandas.Index of shape (n_subjects,)
        The IDs, spelled as in `load_phenotypes`.
    nodes : list of str, or None
        The names of the nodes, if anything names them.
    paths : list of pathlib.Path
        The files that were read.
    """

    matrices: np.ndarray
    subjects: pd.Index
    nodes: list[str] | None
    paths: list[Path]

    def __repr__(self) -> str:
        n_subjects, n_nodes, _ = self.matrices.shape
        return f"Connectomes({counted(n_subjects, 'subject')}, {counted(n_nodes, 'node')})"


def _read_names(given: Names | None, count: int, noun: str) -> list[str] | None:
    return None if given is None else read_names(given, count, noun, "the matrices")


def _renamed(
    stored: list[str] | None, wanted: Names | None, count: int, noun: str
) -> list[str] | None:
    """A list may replace the names that the matrices have, but may not permute them."""
    given = _read_names(wanted, count, noun)
    if given and stored:
        known = set(map(subject_key, stored))
        for new, old in zip(given, stored, strict=True):
            if subject_key(new) in known and subject_key(new) != subject_key(old):
                raise InputError(
                    f"The matrices name their {noun}s already, and have {old} where the list has "
                    f"{new}. Leave out --{noun}s ({noun}s=)."
                )
    return given or stored


def _read_stack(path: Path, subjects: Names | None) -> tuple[list[Matrix], list[str]]:
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        remedy = "For a file for each subject, put {subject} in the path."
        raise InputError(f"{path} is not an .npz, .npy or .mat file of stacked matrices. {remedy}")
    arrays = read_arrays(path)
    stacks = [array for array in arrays.values() if array.ndim == 3 and array.dtype.kind in "biuf"]
    if len(stacks) != 1:
        found = describe_arrays(arrays)
        raise InputError(
            f"{path} must hold one array of subjects by nodes by nodes, but it has {found}. "
            "Stack whole matrices; scipy.spatial.distance.squareform makes one from its edges."
        )
    stack = stacks[0]
    if stack.shape[0] == stack.shape[1] != stack.shape[2]:
        stack = np.moveaxis(stack, 2, 0)
    n_subjects, size, _ = stack.shape
    named = {name.casefold(): array for name, array in arrays.items()}
    stored = next((named[key] for key in SUBJECT_KEYS if key in named), None)
    ids = _renamed(_read_names(stored, n_subjects, "subject"), subjects, n_subjects, "subject")
    if ids is None:
        raise InputError(
            f"{path} does not say whose matrices it holds. Add an array named `subject`, or list "
            "the IDs in order with --subjects FILE (subjects=)."
        )
    names = stored_nodes(arrays, size)
    return [Matrix(values, names) for values in stack], ids


def _aligned(matrix: Matrix, first: Matrix, source: str, first_source: str) -> np.ndarray:
    """Return the full matrix, with its nodes in the order of the first subject's."""
    values = squareform(edges_of(matrix.values, source))
    if len(values) != len(first.values):
        raise InputError(
            f"{source} has {counted(len(values), 'node')}, but {first_source} has "
            f"{len(first.values):,}. Build every matrix from one atlas, and keep empty nodes in."
        )
    if matrix.names == first.names:
        return values
    unshared = sorted(set(matrix.names or ()) ^ set(first.names or ()))
    if unshared:
        raise InputError(
            f"{source} and {first_source} do not name the same nodes: only one has "
            f"{listing(unshared, 3)}. Build every matrix from one atlas."
        )
    order = pd.Index(matrix.names).get_indexer(first.names)
    return values[np.ix_(order, order)]


def load_connectomes(
    source: PathLike,
    *,
    subjects: Names | None = None,
    nodes: Names | None = None,
    progress: bool = True,
) -> Connectomes:
    """Read weighted or binary connectivity matrices. Each may fill only one triangle.

    Parameters
    ----------
    source : str or path
        A path with `{subject}` in it, to pconn, text, NumPy or MATLAB matrices. Or one `.npz`,
        `.npy` or `.mat` file that stacks them, with arrays named `subject` and perhaps `nodes`.
    subjects : list of shape (n_subjects,) or path, optional
        The IDs, in the order of a stack that does not name them. A file has one on each line.
    nodes : list of shape (n_nodes,) or path, optional
        The names of the nodes, in the order of the matrices' rows. A file has them in one row or
        one column. `Atlas.parcels_in_order` gives an atlas's.
    progress : bool, default=True
        Whether to show a progress bar in a terminal.

    Returns
    -------
    Connectomes
        It has `matrices` of shape (n_subjects, n_nodes, n_nodes), `subjects` and `nodes`.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> matrices = np.triu(np.random.default_rng(0).random((2, 4, 4)))
    >>> np.savez("cohort.npz", matrices=matrices, subject=["sub-01", "sub-02"])
    >>> cohort = nms.load_connectomes("cohort.npz", nodes=["a", "b", "c", "d"])
    >>> cohort.matrices.shape
    (2, 4, 4)
    >>> cohort.subjects.tolist()
    ['1', '2']
    """
    if "{hemi}" in str(source):
        raise InputError(
            f"{source} has {{hemi}} in it, but two such matrices lack the edges between the "
            "hemispheres. Give whole matrices, or the path of one hemisphere's."
        )
    if "{subject}" in str(source):
        if subjects is not None:
            raise InputError(f"{source} names its subjects already. Leave out --subjects.")
        found = expand(str(source))
        ids = list(found)
        paths = [files[0] for files in found.values()]
        content: Iterable[Matrix] = map(read_matrix, paths)
        sources = list(map(str, paths))
    else:
        paths = [user_path(source)]
        content, ids = _read_stack(paths[0], subjects)
        sources = [f"The matrix of {subject} in {source}" for subject in ids]
    check_distinct(ids, source)
    with progress_bar("Reading matrices", len(ids), progress) as advance:
        for index, matrix in enumerate(content):
            if index == 0:
                first = matrix
                size = len(np.atleast_1d(matrix.values))
                job = f"Reading {counted(len(ids), 'subject')} by {counted(size, 'node')}"
                require_memory(8.0 * len(ids) * size**2, job, "Use an atlas with fewer parcels.")
                matrices = np.empty((len(ids), size, size))
            matrices[index] = _aligned(matrix, first, sources[index], sources[0])
            advance(1)
    names = _renamed(first.names, nodes, size, "node")
    return Connectomes(matrices, plain_index(ids), names, paths)
