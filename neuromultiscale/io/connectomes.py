"""A cohort's connectivity matrices: a file for each subject, or one stacked array."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.io.matlab import MatReadError
from scipy.spatial.distance import squareform

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.files import PathLike
from neuromultiscale.io.matrices import Matrix, read_matrix
from neuromultiscale.io.reading import require_file
from neuromultiscale.io.subjects import check_distinct, subject_index, subject_key
from neuromultiscale.io.tables import read_lines
from neuromultiscale.io.templates import expand
from neuromultiscale.memory import require_memory
from neuromultiscale.progress import progress_bar
from neuromultiscale.symmetric import edges_of

# In order of preference. The last two of the nodes' could mean other things.
_SUBJECT_KEYS = ("subject", "subjects", "participant_id", "subject_id", "subject_ids", "ids", "id")
_NODE_KEYS = ("nodes", "node", "node_names", "parcels", "regions", "rois", "labels", "names")

Names = PathLike | Sequence[object] | np.ndarray | None


@dataclass(frozen=True, repr=False)
class Connectomes:
    """Made by `load_connectomes`.

    Attributes
    ----------
    matrices : array of shape (n_subjects, n_nodes, n_nodes)
        Symmetric, with a diagonal of zeros.
    subjects : Index
        Like that of `load_phenotypes`.
    nodes : list of str, or None if nothing names them
    """

    matrices: np.ndarray
    subjects: pd.Index
    nodes: list[str] | None
    paths: list[Path]

    def __repr__(self) -> str:
        n_subjects, n_nodes, _ = self.matrices.shape
        return f"Connectomes({counted(n_subjects, 'subject')}, {counted(n_nodes, 'node')})"


def _listed(given: Names, count: int, noun: str) -> list[str] | None:
    """A file has one name on each line, and perhaps a header."""
    if given is None:
        return None
    is_file = isinstance(given, str | Path)
    names = read_lines(Path(str(given))) if is_file else np.ravel(given).tolist()  # type: ignore[arg-type]
    if is_file and names[0].casefold() in (*_SUBJECT_KEYS, *_NODE_KEYS, "name", "label", "parcel"):
        names = names[1:]
    if len(names) != count:
        raise InputError(
            f"There are {counted(count, noun)} in the matrices, but {len(names):,} in "
            f"{given if is_file else f'the list of {noun}s'}. Name each once, in their order."
        )
    texts = [(name.decode() if isinstance(name, bytes) else str(name)).strip() for name in names]
    return [
        f"{float(own):.0f}" if re.fullmatch(r"\d\.\d{18}e\+\d\d", own) else own for own in texts
    ]


def _instead(given: list[str] | None, stored: list[str] | None, noun: str) -> list[str] | None:
    """A list may rename what the matrices name, but not deal the same names out anew."""
    if given and stored:
        known = set(map(subject_key, stored))
        for new, old in zip(given, stored, strict=True):
            if subject_key(new) in known and subject_key(new) != subject_key(old):
                raise InputError(
                    f"The matrices name their {noun}s already, and have {old} where the list has "
                    f"{new}. Leave out --{noun}s ({noun}s=)."
                )
    return given or stored


def _arrays(path: Path) -> dict[str, np.ndarray]:
    require_file(path)
    try:
        if path.suffix.lower() == ".mat":
            content = loadmat(path, simplify_cells=True)
            return {name: np.asarray(own) for name, own in content.items() if name[:2] != "__"}
        if path.suffix.lower() == ".npy":
            return {"matrices": np.load(path, mmap_mode="r")}
        with np.load(path) as archive:
            size = sum(member.file_size for member in archive.zip.infolist())
            require_memory(size, f"Reading {path}", "Use fewer subjects or nodes.")
            return dict(archive)
    except InputError:
        raise
    except (
        ValueError,
        OSError,
        EOFError,
        MemoryError,
        TypeError,
        zlib.error,
        zipfile.BadZipFile,
        MatReadError,
        NotImplementedError,
    ) as error:
        raise InputError(
            f"Cannot read {path} ({error}). It must hold plain arrays: save IDs as text "
            "(ids.to_numpy(str)), and in MATLAB use -v7."
        ) from error


def _read_stack(path: Path, subjects: Names) -> tuple[list[Matrix], list[str]]:
    if path.suffix.lower() not in (".npz", ".npy", ".mat"):
        raise InputError(
            f"{path} is not an .npz, .npy or .mat file of stacked matrices. For a file for each "
            "subject, put {subject} in the path."
        )
    arrays = _arrays(path)
    stacks = [own for own in arrays.values() if own.ndim == 3 and own.dtype.kind in "biuf"]
    if len(stacks) != 1:
        found = listing(f"{name} {own.shape}" for name, own in arrays.items())
        raise InputError(
            f"{path} must hold one array of subjects by nodes by nodes, but it has {found}. "
            "Stack whole matrices; scipy.spatial.distance.squareform makes one from its edges."
        )
    stack = stacks[0]
    if stack.shape[0] == stack.shape[1] != stack.shape[2]:
        stack = np.moveaxis(stack, 2, 0)
    named = {name.casefold(): own for name, own in arrays.items()}
    stored = _listed(
        next((named[k] for k in _SUBJECT_KEYS if k in named), None), len(stack), "subject"
    )
    if (ids := _instead(_listed(subjects, len(stack), "subject"), stored, "subject")) is None:
        raise InputError(
            f"{path} does not say whose matrices it holds. Add an array named `subject`, or list "
            "the IDs in order with --subjects FILE (subjects=)."
        )
    size, sure = stack.shape[1], _NODE_KEYS[:-2]
    keys = [key for key in _NODE_KEYS if key in named and (key in sure or named[key].size == size)]
    names = _listed(named[keys[0]], size, "node") if keys else None
    return [Matrix(own, names) for own in stack], ids


def _like_first(matrix: Matrix, first: Matrix, source: str, first_source: str) -> np.ndarray:
    """As a full matrix, with its nodes in the order of the first."""
    values = squareform(edges_of(matrix.values, source))
    if len(values) != len(first.values):
        raise InputError(
            f"{source} has {counted(len(values), 'node')}, but {first_source} has "
            f"{len(first.values):,}. Build every matrix from one atlas, and keep empty nodes in."
        )
    if matrix.names == first.names:
        return values
    if odd := sorted(set(matrix.names or ()) ^ set(first.names or ())):
        raise InputError(
            f"{source} and {first_source} do not name the same nodes: only one has "
            f"{listing(odd, 3)}. Build every matrix from one atlas."
        )
    order = pd.Index(matrix.names).get_indexer(first.names)
    return values[np.ix_(order, order)]


def load_connectomes(
    source: PathLike, *, subjects: Names = None, nodes: Names = None, progress: bool = True
) -> Connectomes:
    """Read weighted or binary connectivity matrices. Each may fill only one triangle.

    Parameters
    ----------
    source : str or path
        A path with `{subject}` in it, to pconn, text or `.npy` matrices. Or one `.npz`, `.npy` or
        `.mat` file that stacks them, with arrays named `subject` and perhaps `nodes`.
    subjects, nodes : list, or a file with a name on each line, optional
        In the order of a stack that does not name its subjects, or of the matrices' rows.
    """
    if "{subject}" in str(source):
        if subjects is not None:
            raise InputError(f"{source} names its subjects already. Leave out --subjects.")
        found = expand(str(source))
        ids, paths = list(found), [own[0] for own in found.values()]
        content, sources = map(read_matrix, paths), list(map(str, paths))
    else:
        paths = [Path(source).expanduser()]
        stack, ids = _read_stack(paths[0], subjects)
        content, sources = iter(stack), [f"The matrix of {own} in {source}" for own in ids]  # type: ignore[assignment]
    check_distinct(ids, source)
    with progress_bar("Reading matrices", len(ids), progress) as advance:
        for place, matrix in enumerate(content):
            if not place:
                first, size = matrix, len(np.atleast_1d(matrix.values))
                job = f"Reading {counted(len(ids), 'subject')} by {counted(size, 'node')}"
                require_memory(8.0 * len(ids) * size**2, job, "Use an atlas with fewer parcels.")
                matrices = np.empty((len(ids), size, size))
            matrices[place] = _like_first(matrix, first, sources[place], sources[0])
            advance(1)
    return Connectomes(
        matrices,
        subject_index(ids),
        _instead(_listed(nodes, size, "node"), first.names, "node"),
        paths,
    )
