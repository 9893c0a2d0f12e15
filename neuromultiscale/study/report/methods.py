"""A methods paragraph with citations, from what really ran."""

from typing import Any

from neuromultiscale import __version__
from neuromultiscale.errors import counted, listing
from neuromultiscale.evaluation.names import METRICS
from neuromultiscale.models.hierarchical.priors import KAPPA
from neuromultiscale.study.analysis import Analysis, Study

# Each is listed if the paragraph cites it.
_REFERENCES = {
    "Guha and Guhaniyogi 2021": "Guha S, Guhaniyogi R (2021). Bayesian generalized sparse "
    "symmetric tensor-on-vector regression. Technometrics 63, 160-170.",
    "Guhaniyogi and Spencer 2021": "Guhaniyogi R, Spencer D (2021). Bayesian tensor response "
    "regression with an application to brain activation studies. Bayesian Analysis 16, 1221-1249.",
    "Guhaniyogi et al. 2017": "Guhaniyogi R, Qamar S, Dunson DB (2017). Bayesian tensor "
    "regression. Journal of Machine Learning Research 18, 2733-2763.",
    "Glasser et al. 2016": "Glasser MF et al. (2016). A multi-modal parcellation of human cerebral "
    "cortex. Nature 536, 171-178.",
    "Gordon et al. 2016": "Gordon EM et al. (2016). Generation and evaluation of a cortical area "
    "parcellation from resting-state correlations. Cerebral Cortex 26, 288-303.",
    "Haufe et al. 2014": "Haufe S et al. (2014). On the interpretation of weight vectors of linear "
    "models in multivariate neuroimaging. NeuroImage 87, 96-110.",
    "Pedregosa et al. 2011": "Pedregosa F et al. (2011). Scikit-learn: machine learning in Python. "
    "Journal of Machine Learning Research 12, 2825-2830.",
    "Peruzzi 2019": "Peruzzi M (2019). Bayesian Modular Approaches for Regression. PhD thesis, "
    "Bocconi University.",
    "Polson et al. 2013": "Polson NG, Scott JG, Windle J (2013). Bayesian inference for logistic "
    "models using P\u00f3lya-Gamma latent variables. Journal of the American Statistical "
    "Association 108, 1339-1349.",
    "Vehtari et al. 2021": "Vehtari A et al. (2021). Rank-normalization, folding, and "
    "localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16, "
    "667-718.",
    "Winkler et al. 2015": "Winkler AM et al. (2015). Multi-level block permutation. NeuroImage "
    "123, 253-268.",
}
_ATLASES = {"gordon333": " (Gordon et al. 2016)", "glasser360": " (Glasser et al. 2016)"}
_PRIORS = {
    "spike-slab": "a spike-and-slab prior whose inclusion rate and slab scale were learned",
    "conjugate": "a normal prior whose scale was learned",
    "g": f"Zellner's g-prior with g = n, and a model prior of exp(-{KAPPA:g} \u00d7 size)",
}
_POINTS = {
    "surface": "{n_points:,} cortical vertices, placed on each hemisphere's sphere,",
    "flat": "the {n_points:,} cortical pixels of a {size[0]} \u00d7 {size[1]} flat image",
    "voxel": "the means in {n_points:,} blocks ({resolution:g} mm, to the nearest whole voxels)",
    "centroid": "the parcel means",
}
LIKELIHOODS = {
    "logit": "a logit link and P\u00f3lya-Gamma latent variables (Polson et al. 2013)",
    "probit": "a probit link and truncated normal latent variables",
    "gaussian": "Gaussian errors",
}


def _values(analysis: Analysis) -> str:
    layout, choices = analysis.record["layout"], analysis.record["maps"]
    if analysis.source.maps is None:
        return "parcel values"
    maps = "their maps"
    if choices:
        maps = (
            "their {task} {contrast} {statistic} maps ({space}, {registration}, {smoothing} mm "
            "smoothing)"
        ).format(**choices)
    what = _POINTS[layout["name"]].format(**layout) if layout else "the parcel means"
    return f"{what} of {maps}"


def _data(analysis: Analysis) -> list[str]:
    record, atlas = analysis.record, analysis.source.atlas
    outcome = analysis.target + analysis.cohort.target.against
    who = counted(record["n_subjects"], "simulated subject" if record["simulated"] else "subject")
    sentences = [f"We predicted {outcome} in {who} from {_values(analysis)}."]
    cited, layout = atlas.name + _ATLASES.get(atlas.name, ""), analysis.cohort.layout
    if layout is None:
        levels = listing((f"{level} ({n})" for level, n in atlas.hierarchy.nunique().items()), 20)
        sentences.append(f"The parcels of {cited} were nested in the levels {levels}.")
    elif layout.atlas:
        sentences.append(f"Each parcel of {cited} was placed at its centroid.")
    elif atlas.sources:
        sentences.append(f"The atlas {cited} served only to summarise the learned map.")
    in_use, unit = analysis.model.features_in_use_, "point" if layout else "parcel"
    if lost := len(layout or atlas.parcels) - len(in_use):
        sentences.append(f"We left out {counted(lost, unit)} for being missing or constant.")
    if gaps := int(analysis.cohort.X.isna().sum()[in_use].sum()):
        sentences.append(f"The training mean filled {counted(gaps, f'missing {unit} value')}.")
    return sentences


def _chains(analysis: Analysis, sampling: dict[str, Any]) -> str:
    return (
        f"We kept {sampling['n_draws']:,} draws from each of "
        f"{counted(sampling['n_chains'], 'chain')} (seed {analysis.options.seed}); the largest "
        f"R-hat was {sampling['worst_r_hat']:.3f}, and the smallest bulk effective sample size "
        f"{sampling['least_ess']:.0f} (Vehtari et al. 2021)."
    )


def _known_levels(analysis: Analysis, sampling: dict[str, Any]) -> tuple[str, str]:
    """What a level was, and how it was sampled."""
    return (
        "Each level was a regression on the sums of its regions, given the coarser levels, under "
        f"{_PRIORS[analysis.model.prior]}.",
        _chains(analysis, sampling),
    )


def _low_rank(analysis: Analysis, sampling: dict[str, Any]) -> tuple[str, str]:
    return (
        f"The coefficients were a sum of at most {analysis.model.rank} outer products, under the "
        "multiway Dirichlet generalised double Pareto prior on the margins' AR(1) innovations.",
        _chains(analysis, sampling),
    )


def _learned_levels(analysis: Analysis, sampling: dict[str, Any]) -> tuple[str, str]:
    levels = analysis.model.level_summary()
    return (
        "Each level divided the Voronoi cells of the coarser one, with a truncated Poisson prior "
        f"on their number (about {listing(levels['prior_cells'], 20)}), and was a regression on "
        f"the sums of its cells, given the coarser levels, under {_PRIORS['spike-slab']}.",
        f"We drew {sampling['n_chains'] * sampling['n_draws']:,} independent coarse-to-fine runs "
        f"(seed {analysis.options.seed}), with {listing(levels['moves'], 20)} reversible-jump "
        "moves at the successive levels; the largest R-hat between a level's map halfway and at "
        f"the end was {sampling['worst_r_hat']:.3f}.",
    )


_MODULAR = "modular and multiscale regression (Peruzzi 2019)"
_MODELS = {
    "multiscale": (_MODULAR, _known_levels),
    "voronoi": (_MODULAR, _learned_levels),
    "parafac": ("tensor regression (Guhaniyogi et al. 2017)", _low_rank),
}


def _model(analysis: Analysis) -> list[str]:
    kind, describe = _MODELS[analysis.model.model_name]
    levels, sampling = describe(analysis, analysis.outcome()["sampling"])
    likelihood = LIKELIHOODS[getattr(analysis.model, "link_", "gaussian")]
    sentences = [
        f"We fitted a Bayesian {kind} with neuromultiscale {__version__}, with "
        f"{likelihood}. {levels}"
    ]
    if kinds := analysis.record["covariates"]:
        how = {"number": "linear", "category": "categorical"}
        bent = set(analysis.model.covariate_summary().query("bends")["term"])
        named = listing(
            (f"{name} ({'curved' if name in bent else how[kind]})" for name, kind in kinds.items()),
            100,
        )
        sentences.append(f"The model was adjusted for {named}.")
        if len(analysis.model.covariate_curves()):
            sentences.append(
                "The shapes of numeric covariates were learned by an additive model of the "
                "covariates alone (MONOMER), whose main directions of curvature, if any, stayed in "
                "the model unpenalised."
            )
    what = "point, or a region's mean," if analysis.cohort.layout else "region"
    return [
        *sentences,
        sampling,
        f"A {what} was selected if the posterior probability of its sign was at least 0.95. "
        "Activation patterns were also computed (Haufe et al. 2014).",
    ]


def describe_scores(analysis: Study) -> list[str]:
    if analysis.assessment is None:
        return ["Predictive performance was not assessed."]
    (evaluation, test), record = analysis.assessment, analysis.record
    groups, repeats, size = record["groups"], evaluation.n_repeats, analysis.options.train_size
    design = f"stratified {evaluation.n_splits // repeats}-fold cross-validation"
    if evaluation.n_splits == (record["n_groups"] or record["n_subjects"]):
        design = f"leave-one-{groups or 'subject'}-out cross-validation"
    design += f", repeated {repeats} times" if repeats > 1 else ""
    if size:
        least = "at least " if groups else ""
        design = f"{counted(repeats, 'resample')}, training on {least}{size:,} subjects"
        design += " and testing on the rest"
    together = (
        f"Subjects who shared a {groups} ({record['n_groups']:,} groups) were never split."
        if groups
        else "Subjects were treated as independent."
    )
    with_covariates = " with unpenalised covariates" if record["covariates"] else ""
    calibrated = ", and calibrated by logistic regression" if evaluation.metric == "auc" else ""
    sentences = [
        f"Performance was assessed by {design}, with every step learned from the training "
        f"subjects. {together}",
        f"Least-squares ridge and lasso{with_covariates} were tuned by inner cross-validation on "
        f"the same splits{calibrated} (Pedregosa et al. 2011).",
        "The 95% intervals of scores come from a jackknife over "
        f"{'groups' if groups else 'subjects'}, with its variance doubled to allow for shared "
        "training data.",
    ]
    if test:
        what = "maps, less their fit to the covariates," if record["covariates"] else "maps"
        what = "covariates" if "predictors" in record else what
        how = "within groups and between whole groups of one size (Winkler et al. 2015)"
        how = how if groups else "between subjects"
        if "category" in record["covariates"].values():
            how += ", keeping each within its categories of the covariates"
        sentences.append(
            f"For the permutation test, the {what} were exchanged {len(test.null):,} times "
            f"{how}, and the statistic was the cross-validated "
            f"{METRICS[test.metric]} of a brief fit."
        )
    return sentences


def cited(*sentences: str) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    text = " ".join(sentences)
    return text, [reference for key, reference in _REFERENCES.items() if key in text]


def methods(analysis: Analysis) -> tuple[str, list[str]]:
    return cited(*_data(analysis), *_model(analysis), *describe_scores(analysis))
