"""The report of a MONOMER fit to phenotypes."""

from pathlib import Path

from neuromultiscale import __version__
from neuromultiscale.errors import counted, listing
from neuromultiscale.models.reading import effect_unit
from neuromultiscale.study.analysis import Study
from neuromultiscale.study.report.methods import LIKELIHOODS, cited, describe_scores
from neuromultiscale.study.report.page import embedded, render


def _methods(study: Study) -> tuple[str, list[str]]:
    model, sampling = study.model, study.outcome()["sampling"]
    is_number = "noise_sd" in model.posterior_
    likelihood = "normal errors (but for rare outliers)" if is_number else LIKELIHOODS[model.link_]
    uneven = " whose scale changed in steps" * (is_number and model.n_features_in_ == 1)
    return cited(
        f"We predicted {study.target}{study.cohort.target.against} in "
        f"{counted(len(study.cohort.X), 'subject')} from {listing(study.cohort.X, 500)}.",
        f"We fitted an additive model after MONOMER (Peruzzi 2019) with neuromultiscale "
        f"{__version__}, with {likelihood}{uneven}.",
        "Each effect was a sum of steps and smooth edges of unknown number, place and width, and "
        "could be absent. Missing values formed a category of their own.",
        f"We drew {sampling['n_chains'] * sampling['n_draws']:,} independent runs (seed "
        f"{study.options.seed}) of {sampling['n_moves']:,} reversible-jump moves for each "
        "covariate; R-hat between the curves halfway and at the end was "
        f"{sampling['worst_r_hat']:.3f}.",
        "Each drawn curve was split into resolutions by binary segmentation. A change was selected "
        "if the posterior probability of its sign was at least 0.95.",
        *describe_scores(study),
    )


def write_report(study: Study, notes: list[str], folder: Path) -> None:
    changes = study.model.summary()
    pictures = [*sorted(folder.glob("levels*.png")), *folder.glob("resolutions.png")]
    render(
        "phenotypes.html",
        study,
        notes,
        folder,
        figures=list(map(embedded, pictures)),
        changes=changes.to_dict("records"),
        sure=changes.loc[changes["selected"], "covariate"].unique().tolist(),
        unit=effect_unit(study.model),
        methods=_methods(study),
    )
