"""The commands in which the brain is the response."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from neuromultiscale.cli import flags
from neuromultiscale.study.options import ActivationOptions, ConnectomeOptions, Sampling

Names = list[str] | None


def activation(
    bold: Annotated[Path, Argument(metavar="BOLD", help="One preprocessed run, as 4D NIfTI.")],
    events: Annotated[Path, Option(metavar="FILE", help="BIDS: onset, duration and trial_type.")],
    out: flags.Folder,
    conditions: Annotated[
        Names, Option(metavar="A,B", help="The trial types to map; the rest are adjusted for.")
    ] = None,
    confounds: Annotated[Path | None, Option(metavar="FILE", help="A row for each volume.")] = None,
    confound_columns: Annotated[
        Names, Option(metavar="A,B", help="By default fMRIPrep's motion, or else every column.")
    ] = None,
    mask: Annotated[Path | None, Option(metavar="FILE", help="The voxels to use.")] = None,
    tr: Annotated[
        float | None, Option(metavar="SECONDS", help="By default the sidecar's or the header's.")
    ] = None,
    hrf: Annotated[Literal["glover", "spm"], flags.model(help="The response's shape.")] = "glover",
    high_pass: Annotated[float, flags.model(metavar="HZ", help="Slower drift is removed.")] = 0.01,
    percent: Annotated[
        bool, flags.model("--percent", help="Give effects in percent of each voxel's mean.")
    ] = False,
    rank: Annotated[int | None, flags.model(min=1, metavar="N", help="By default enough.")] = None,
    moves: Annotated[
        int | None, flags.model(min=10, metavar="N", help="In each run; by default enough.")
    ] = None,
    chains: flags.Chains = None,
    draws: flags.Draws = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = -1,
    scheduler: flags.Scheduler = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Map which voxels a task activates in one run, with no smoothing to choose."""
    given = flags.with_lists(locals(), "conditions", "confound_columns")
    from neuromultiscale.study.activation import run_activation

    run_activation(
        flags.collect(ActivationOptions, given), flags.collect(Sampling, given), typer.echo
    )


def connectome(
    matrices: Annotated[
        str,
        Argument(
            metavar="MATRICES",
            help="A path with {subject} in it, to pconn or text matrices; or one .npz, .npy or "
            ".mat file that stacks them.",
        ),
    ],
    phenotypes: flags.Phenotypes,
    predictors: Annotated[list[str], Option(metavar="A,B", help="The phenotypes to map.")],
    out: flags.Folder,
    atlas: Annotated[
        str | None, Option(metavar="NAME|FILE", help="To draw the nodes on. By default none.")
    ] = None,
    subjects: Annotated[
        Path | None, Option(metavar="FILE", help="A stack's subject IDs, one on each line.")
    ] = None,
    nodes: Annotated[
        Path | None, Option(metavar="FILE", help="The nodes' names, one on each line.")
    ] = None,
    covariates: Annotated[Names, flags.model(metavar="A,B", help="To adjust for.")] = None,
    categorical: flags.Categorical = None,
    rank: Annotated[int | None, flags.model(min=1, metavar="N", help="6 by default.")] = None,
    moves: Annotated[
        int | None,
        flags.model(min=10, metavar="N", help="Pool runs this long, in place of chains."),
    ] = None,
    chains: flags.Chains = None,
    draws: flags.Draws = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = -1,
    scheduler: flags.Scheduler = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Find which nodes of a connectome relate to a phenotype."""
    given = flags.with_lists(locals(), "predictors", "covariates", "categorical")
    from neuromultiscale.study.connectome import run_connectome

    run_connectome(
        flags.collect(ConnectomeOptions, given), flags.collect(Sampling, given), typer.echo
    )
