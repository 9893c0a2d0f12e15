"""The `connectome` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.loading import load_atlas
from neuromultiscale.errors import InputError, choose, counted, listing
from neuromultiscale.features.export import SUFFIXES, save_parcel_maps
from neuromultiscale.features.nodes import parcel_centres, parcels_of_nodes
from neuromultiscale.io.connectomes import Connectomes, load_connectomes
from neuromultiscale.io.subject_tables import read_phenotypes
from neuromultiscale.io.subjects import subject_key
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.network_response import NetworkResponseRegressor
from neuromultiscale.models.reading import edge_unit
from neuromultiscale.plotting.networks import plot_edges, plot_network, plot_nodes
from neuromultiscale.study.assessment import running
from neuromultiscale.study.cohort import leave_out
from neuromultiscale.study.covariates import kind_of, read_columns
from neuromultiscale.study.estimators import configured
from neuromultiscale.study.folder import check_folder, publishing
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.options import ConnectomeOptions, Sampling
from neuromultiscale.study.record import checksums, describe_options, write_record
from neuromultiscale.study.report.page import render_response
from neuromultiscale.study.report.responses import connectome_methods

_MOST_TERMS, _LEAST_IN_CATEGORY = 8, 3
_NODES = (
    "A node is related to a predictor if the predictor has an effect on some of its edges. Bold "
    "rows have probability 0.95 or more. A low probability is no proof that there is no effect. "
    "Strength is the root sum of squares of the node's edge effects."
)
_FIGURES = {
    "nodes": "The nodes on the brain",
    "edges": "The largest edge effects",
    "network": "The likeliest nodes, and the effect on every edge",
}


def _phenotypes(options: ConnectomeOptions) -> tuple[pd.DataFrame, list[str]]:
    """The columns in use, and which of them are covariates."""
    table, files = (
        read_phenotypes(options.phenotypes, coded=options.categorical),
        listing(options.phenotypes),
    )
    predictors, covariates, coded = (
        list(dict.fromkeys(choose(name, list(table), f"column in {files}") for name in names))
        for names in (options.predictors, options.covariates, options.categorical)
    )
    if both := [name for name in predictors if name in covariates]:
        raise InputError(f"{listing(both)} is in --predictors and --covariates. Pick one of them.")
    covariates += [name for name in coded if name not in predictors + covariates]
    return read_columns(table, predictors + covariates, coded, files), covariates


def _cohort(
    table: pd.DataFrame, cohort: Connectomes, options: ConnectomeOptions
) -> tuple[pd.DataFrame, np.ndarray, dict[str, str]]:
    """The phenotypes and matrices of those who have both, and why the others are left out."""
    spelling = {subject_key(subject): subject for subject in cohort.subjects}
    table = table.rename(index=lambda own: spelling.get(subject_key(own), own))
    if (matched := table.index.intersection(cohort.subjects)).empty:
        raise InputError(
            f"No subject of {options.matrices} ({listing(cohort.subjects, 3)}) is in "
            f"{listing(options.phenotypes)} ({listing(table.index, 3)}). Use the same IDs in both."
        )
    exclusions, gaps = dict[str, str](), (~np.isfinite(cohort.matrices)).mean(axis=(1, 2))
    is_empty = ~np.array([np.nan_to_num(matrix).any() for matrix in cohort.matrices])
    leave_out(exclusions, table.index.difference(matched), "no matrix")
    leave_out(exclusions, cohort.subjects.difference(matched), "no phenotype row")
    leave_out(exclusions, cohort.subjects[is_empty], "a matrix that is zero everywhere")
    leave_out(exclusions, cohort.subjects[gaps > np.median(gaps) + 0.25], "many missing edges")
    for name, column in table.loc[matched].items():
        leave_out(exclusions, matched[column.isna()], f"a missing {name}")
    kept = sorted(matched.difference(list(exclusions)), key=subject_key)
    return table.loc[kept], cohort.matrices[cohort.subjects.get_indexer(kept)], exclusions


def _check_predictors(X: pd.DataFrame) -> None:
    n_terms = 0
    for name, column in X.items():
        counts = column.astype(object).value_counts()
        n_terms += 1 if kind_of(column) == "number" else len(counts) - 1
        if kind_of(column) == "category" and len(counts) and counts.min() < _LEAST_IN_CATEGORY:
            raise InputError(
                f"{name} has {listing(f'{label} ({n:,})' for label, n in counts.items())}, and a "
                f"label needs {_LEAST_IN_CATEGORY} subjects. Empty the rare cells, to leave those "
                "subjects out."
            )
    if not 0 < n_terms <= _MOST_TERMS and len(X):
        raise InputError(
            f"--predictors gives {counted(n_terms, 'effect')} to map, and 1 to {_MOST_TERMS} are "
            "allowed. Each must vary. Those that only need adjusting for go in --covariates."
        )


def _findings(model: Any) -> list[str]:
    sentences, by_predictor = [], model.summary().groupby("predictor", sort=False)
    for (name, nodes), p_value in zip(by_predictor, model.p_value_, strict=True):
        sure = nodes[nodes["selected"]].sort_values("strength", ascending=False)["node"]
        found = (
            f"{len(sure)} of {len(nodes):,} nodes have probability 0.95 or more: {listing(sure)}"
        )
        if sure.empty:
            found = f"No node has probability 0.95: the highest is {nodes['probability'].max():.2f}"
        sentences.append(f"{name}. For the network as a whole, p = {p_value:.3g}. {found}.")
        if sure.empty and p_value < 0.05:
            sentences.append(
                "That effect is too diffuse for the model, whose edge effects understate it. Read "
                "the column `separate` of edges.tsv."
            )
    return [*sentences, f"An edge effect is a {edge_unit(model).lower()}."]


def _write_results(model: Any, atlas: Atlas | None, title: str, folder: Path) -> None:
    model.save(folder / "model.nc")
    write_table(nodes := model.summary(), folder / "nodes.tsv")
    write_table(model.edge_summary(), folder / "edges.tsv")
    plot_network(model, title=title).savefig(folder / "network.png")
    if atlas is not None:
        plot_nodes(model, atlas, title=title).savefig(folder / "nodes.png")
        plot_edges(model, atlas, title=title).savefig(folder / "edges.png")
        maps = nodes.pivot(index="node", columns="predictor", values="probability")
        path = folder / f"node_probability{SUFFIXES[atlas.labels().space.kind]}"
        about = "The probability that a node is related to the predictor."
        save_parcel_maps(maps[model.predictors_], atlas, path, description=about)


def run_connectome(options: ConnectomeOptions, sampling: Sampling, say: Say) -> None:
    with noting(say) as notes:
        inputs = [*options.phenotypes, *filter(None, [options.subjects, options.nodes])]
        check_folder(sampling.out, sampling.overwrite, inputs)
        table, covariates = _phenotypes(options)
        atlas = load_atlas(options.atlas) if options.atlas else None
        cohort = load_connectomes(options.matrices, subjects=options.subjects, nodes=options.nodes)
        inputs, names = [*inputs, *cohort.paths], cohort.nodes
        if atlas is not None:
            numbered = [str(number + 1) for number in range(cohort.matrices.shape[1])]
            parcels = parcels_of_nodes(names or numbered, atlas)
            names = [parcel or own for parcel, own in zip(parcels, names or numbered, strict=True)]
            parcel_centres(atlas)  # It must be one that can be drawn.
            inputs += atlas.paths(atlas.labels().space.kind)
        check_folder(sampling.out, sampling.overwrite, inputs)
        X, Y, exclusions = _cohort(table, cohort, options)
        del cohort
        _check_predictors(X.drop(columns=covariates))
        kinds = {name: kind_of(column) for name, column in X.items()}
        say(f"Fitting {counted(len(X), 'subject')} by {counted(Y.shape[1], 'node')}.")
        say(f"Phenotypes: {listing((f'{name} (a {kind})' for name, kind in kinds.items()), 30)}.")
        with running(sampling.scheduler, say):
            own = {"nodes": names, "covariates": covariates}
            model = configured(NetworkResponseRegressor, sampling, own).fit(X, Y)
        for sentence in (findings := _findings(model)):
            say(sentence)
        record = describe_options(asdict(options) | asdict(sampling)) | {
            "predictors": model.predictors_,
            "covariates": {name: kinds[name] for name in covariates},
            "p_values": model.p_value_.tolist(),
            "binary": model.binary_,
            "inflation": model.inflation_,
            "n_subjects": len(X),
            "exclusions": [{"subject": s, "reason": why} for s, why in exclusions.items()],
            "sampling": model.diagnostics_ | {"converged": model.converged_},
            "inputs_sha256": checksums(inputs),
        }
        with publishing(sampling.out, sampling.overwrite, say) as folder:
            names_used, adjusted = listing(X.columns.drop(covariates), 3), bool(covariates)
            title = f"Connectomes and {names_used}{', adjusted' * adjusted}, n = {len(X):,}"
            _write_results(model, atlas, title, folder)
            nodes = model.summary().sort_values("probability", ascending=False, kind="stable")
            render_response(
                folder,
                title=title,
                findings=findings,
                converged=model.converged_,
                notes=notes,
                exclusions=exclusions,
                figures=_FIGURES,
                table=("Nodes", _NODES, nodes),
                methods=connectome_methods(model, record),
            )
            write_record(record | {"notes": notes}, folder)
