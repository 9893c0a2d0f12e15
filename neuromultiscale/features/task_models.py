"""From a cohort's runs and the user's options to the first-level model of them all."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress

from neuromultiscale.errors import InputError, choose, listing, report
from neuromultiscale.features.designs import HRFS
from neuromultiscale.features.first_level import FirstLevel
from neuromultiscale.io.contrast_expressions import Contrasts, design_weights, named_expressions
from neuromultiscale.io.fsf import FeatDesign, Weights
from neuromultiscale.io.task_runs import RunCohort, TaskRun

_WITH_DERIVATIVE = "+derivative"
_BIDS_HIGH_PASS = 0.01
_MOST_BY_DEFAULT = 50


def _bids_design(runs: Sequence[TaskRun], wanted: Sequence[str]) -> FeatDesign:
    """Model every trial type that any run has, unless some are `wanted`."""
    spellings: dict[str, str] = {}
    problem = runs[0].problem
    with warnings.catch_warnings(action="ignore"):  # Each run reports on its events when it is fit.
        for run in {run.events: run for run in runs if not run.problem}.values():
            try:
                for name in run.read_events()["trial_type"].unique():
                    spellings.setdefault(name.casefold(), name)
            except InputError as error:
                problem = str(error)
    if not spellings:
        raise InputError(f"No run can be used. {runs[0].name}: {problem or 'It has no events.'}")
    known = sorted(spellings.values())
    names = tuple(sorted({choose(name, known, "trial_type") for name in wanted} or known))
    return FeatDesign(names, names, (), _BIDS_HIGH_PASS, {name: {name: 1.0} for name in names})


def _contrasts(asked: Contrasts | None, design: FeatDesign) -> dict[str, Weights]:
    if not asked:
        if not 0 < len(design.contrasts) <= _MOST_BY_DEFAULT:
            raise InputError(f"Give a --contrast of these: {listing(design.conditions, 30)}.")
        return design.contrasts
    contrasts = {}
    for name, expression in named_expressions(asked).items():
        if name == expression:
            with suppress(InputError):
                name = choose(name, design.contrasts, "contrast")
        contrasts[name] = design_weights(expression, design)
    return contrasts


def _confound_columns(runs: Sequence[TaskRun], asked: Sequence[str] | None) -> tuple | None:
    """Return no columns for no confounds, and None for the usual ones."""
    if asked is not None and [name.casefold() for name in asked] in ([], ["none"]):
        return ()
    if any(run.confounds for run in runs):
        return None if asked is None else tuple(asked)
    if asked:
        raise InputError("No run has fMRIPrep's table of confounds. Leave out --confound-columns.")
    return ()


def plan_model(
    cohort: RunCohort,
    contrasts: Contrasts | None,
    conditions: Sequence[str],
    confound_columns: Sequence[str] | None,
    hrf: str | None,
    high_pass: float | None,
    percent: bool,
    timing: Mapping[str, float | None],
) -> FirstLevel:
    """Start from HCP's design, or for BIDS from nilearn's defaults.

    The `timing` has the `tr` and the `slice_time_ref` that were given.
    """
    runs = [run for own in cohort.runs.values() for run in own]
    is_hcp = cohort.design is not None
    design = cohort.design or _bids_design(runs, conditions)
    columns = _confound_columns(runs, confound_columns)
    if columns == () and confound_columns is None and not is_hcp:
        report("No run has fMRIPrep's table of confounds, so motion is not adjusted for.")

    shape = "spm" if is_hcp else "glover"
    derivatives = design.derivatives
    if hrf is not None:
        hrf = choose(hrf, [*HRFS, *(name + _WITH_DERIVATIVE for name in HRFS)], "hrf")
        shape = hrf.removesuffix(_WITH_DERIVATIVE)
        derivatives = design.conditions if shape != hrf else ()
    reference = timing["slice_time_ref"]
    if reference is not None and not 0 <= reference <= 1:
        raise InputError(
            f"--slice-time-ref is {reference:g}, but must be a share of the repetition time, from "
            "0 to 1."
        )
    return FirstLevel(
        conditions=design.conditions,
        contrasts=_contrasts(contrasts, design),
        hrf=shape,
        derivatives=derivatives,
        high_pass=design.high_pass if high_pass is None else high_pass,
        confound_columns=columns,
        percent=percent,
        tr=timing["tr"],
        slice_time_ref=0.5 if is_hcp and reference is None else reference,
    )
