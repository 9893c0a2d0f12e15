"""The `activation` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from neuromultiscale.errors import counted, listing
from neuromultiscale.features.export import write_maps
from neuromultiscale.features.runs import Run, load_run
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.tensor_response import TensorResponseRegressor
from neuromultiscale.plotting.activation import plot_activation
from neuromultiscale.study.assessment import running
from neuromultiscale.study.estimators import configured
from neuromultiscale.study.folder import check_folder, publishing
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.options import ActivationOptions, Sampling
from neuromultiscale.study.record import checksums, describe_options, write_json, write_record
from neuromultiscale.study.report.page import render_response
from neuromultiscale.study.report.responses import activation_methods

_CLUSTERS = (
    "Touching voxels whose sign has probability 0.95 or more, with the place (in mm) and the "
    "posterior of their peak. Effects are against the unmodelled baseline, and a cluster's outline "
    "is less sure than its middle."
)


def _clusters(model: Any, run: Run) -> pd.DataFrame:
    """With each peak in mm."""
    table = model.summary()
    peaks = apply_affine(run.grid.affine, np.reshape(table["peak"].tolist(), (-1, 3))).round(2)
    places = pd.DataFrame(peaks, columns=["x", "y", "z"])
    return pd.concat([table.iloc[:, :2], places, table.iloc[:, 3:]], axis=1)


def _findings(model: Any, clusters: pd.DataFrame) -> list[str]:
    sentences = []
    for name in model.predictors_:
        own = clusters[clusters["predictor"] == name]
        up, down = (own.loc[sign * own["mean"] > 0, "size"].sum() for sign in (1, -1))
        found = f"{up:,} voxels rise and {down:,} fall, in {counted(len(own), 'cluster')}"
        sentences.append(f"{name}: {found if len(own) else 'no voxel has a sure effect'}.")
    return sentences


def _write_maps(model: Any, run: Run, unit: str, folder: Path) -> None:
    """Voxels that were left out hold zero."""
    lower, upper = model.coef_interval()
    spreads = {"sd": model.coef_sd(), "lower": lower, "upper": upper}
    files = {
        "coefficients": ({"": model.coef_}, f"Posterior means. {unit}."),
        "sign_probability": ({"": model.sign_probability()}, "The likelier sign's probability."),
        "uncertainty": (spreads, f"The posterior SD and 95% interval. {unit}."),
    }
    for stem, (kinds, description) in files.items():
        maps = {
            f"{name} {kind}".strip(): np.nan_to_num(values[place]).ravel()
            for place, name in enumerate(model.predictors_)
            for kind, values in kinds.items()
        }
        write_maps(maps, run.grid, folder / f"{stem}.nii.gz", description)
        write_json({"maps": list(maps), "description": description}, folder / f"{stem}.json")


def run_activation(options: ActivationOptions, sampling: Sampling, say: Say) -> None:
    with noting(say) as notes:
        inputs = list(filter(None, [options.bold, options.events, options.confounds, options.mask]))
        check_folder(sampling.out, sampling.overwrite, inputs)
        run = load_run(**asdict(options))
        say(f"Read {counted(len(run.X), 'volume')} of {run.grid}, one every {run.tr:g} s.")
        others = f" Adjusting for {listing(run.nuisance, 12)}." * bool(run.covariates)
        say(f"Mapping {listing(run.conditions, 10)}.{others}")
        own = {"mask": run.mask, "covariates": run.covariates}
        with running(sampling.scheduler, say):
            model = configured(TensorResponseRegressor, sampling, own).fit(run.X, run.Y)
        findings = _findings(model, clusters := _clusters(model, run))
        for sentence in findings:
            say(sentence)
        unit = "Percent signal change" if options.percent else "Effect, in the image's units"
        record = describe_options(asdict(options) | asdict(sampling)) | {
            "n_scans": len(run.X),
            "tr": run.tr,
            "predictors": model.predictors_,
            "covariates": run.covariates,
            "ar": model.ar_,
            "inflation": model.inflation_,
            "sampling": model.diagnostics_ | {"rank": model.rank_, "converged": model.converged_},
            "inputs_sha256": checksums(inputs),
        }
        with publishing(sampling.out, sampling.overwrite, say) as folder:
            model.save(folder / "model.nc")
            write_table(run.X.reset_index(drop=True), folder / "design.tsv")
            write_table(clusters, folder / "clusters.tsv")
            _write_maps(model, run, unit, folder)
            title = f"Activation in {options.bold.name}"
            figure = plot_activation(model, run, label=unit, title=title)
            figure.savefig(folder / "activation.png")
            render_response(
                folder,
                title=title,
                findings=findings,
                converged=model.converged_,
                notes=notes,
                exclusions={},
                figures={"activation": "Each condition's effect, and how sure its sign is"},
                table=("Clusters", _CLUSTERS, clusters),
                methods=activation_methods(model, run, options, sampling.seed),
            )
            write_record(record | {"notes": notes}, folder)
