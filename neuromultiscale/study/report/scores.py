"""The report's section on scores, and the sentences of its methods that go with it."""

from neuromultiscale.errors import counted
from neuromultiscale.evaluation.cross_validation import Evaluation
from neuromultiscale.evaluation.names import METRICS, ONLY, ladder
from neuromultiscale.evaluation.permutations import LARGEST_Z, PermutationTest
from neuromultiscale.models.core.outcomes import BINARY, CONTINUOUS, ORDERED, UNORDERED
from neuromultiscale.study.results.record import Record, has_maps
from neuromultiscale.study.results.scores import by_model, describe_scores, in_sentence
from neuromultiscale.study.results.study import Study
from neuromultiscale.thresholds import INTERVAL

_LARGEST_Z_METHODS = (
    "The statistic was the largest z score among tests for a diffuse linear effect of the parcels, "
    "and for a focal one of any region, with and without a diffuse background. The test is "
    "thus one of association, and not of the cross-validated score."
)
_METRIC_METHODS = {
    CONTINUOUS: "Pearson's r was computed within each test set, and averaged.",
    BINARY: "AUC compared pairs within a test set.",
    UNORDERED: "AUC was that of each class against the rest, over pairs within a test set, "
    "averaged with the classes' sizes as weights.",
    ORDERED: "Concordance was the share of a test set's pairs with different ratings whose "
    "expected ratings were in the same order.",
}


def _has_several_maps(evaluation: Evaluation) -> bool:
    return any(model.startswith(ONLY) for model in evaluation.model_labels)


def _has_sessions(evaluation: Evaluation) -> bool:
    return evaluation.predictions.index.nlevels > 1


def scores_section(study: Study) -> dict[str, object] | None:
    """Return what the template `scores.html` shows."""
    if study.scores is None:
        return None
    evaluation, test = study.scores
    kind, classes = evaluation.outcome
    scores = evaluation.scores.groupby("model", sort=False)
    gains = by_model(evaluation.comparisons, evaluation.metric)
    labels = evaluation.model_labels
    answer, *details = describe_scores(evaluation, test, study.spec.inputs, study.target)
    return {
        "answer": answer,
        "details": details,
        "metrics": [METRICS[metric] for metric in evaluation.scores["metric"].unique()],
        "rows": [
            {
                "label": labels[model],
                "selected": model == evaluation.model,
                "scores": scores.get_group(model).to_dict("records"),
                "gain": gains.loc[model].to_dict() if model in gains.index else None,
            }
            for model in ladder(list(labels))
        ],
        "n_splits": evaluation.n_splits,
        "ours": labels[evaluation.model],
        "kind": kind,
        "classes": classes,
        "has_several_maps": _has_several_maps(evaluation),
    }


def _describe_splits(evaluation: Evaluation, record: Record) -> list[str]:
    groups = record["groups"]
    repeats = evaluation.n_repeats
    size = record["options"]["train_size"]
    design = f"stratified {evaluation.n_splits // repeats}-fold cross-validation"
    if evaluation.n_splits // repeats == evaluation.n_groups:
        design = f"leave-one-{groups or 'subject'}-out cross-validation"
    design += f", repeated {repeats} times" if repeats > 1 else ""
    if size:
        least = "at least " if groups else ""
        design = f"{counted(repeats, 'resample')}, training on {least}{size:,} subjects"
        design += " and testing on the rest"
    together = "Subjects were treated as independent."
    if groups:
        together = (
            f"Subjects who shared a {groups} ({evaluation.n_groups:,} groups) were never split."
        )
    sentences = [
        f"Performance was assessed by {design}, with every step learned from the training "
        "subjects.",
        together,
    ]
    if _has_sessions(evaluation):
        sentences.append("A subject's rows were never split, and each row counted in the scores.")
    return sentences


def _describe_baselines(evaluation: Evaluation, record: Record) -> list[str]:
    kind, classes = evaluation.outcome
    family = "Multinomial logistic" if len(classes) > 2 else "Least-squares"
    with_covariates = " with unpenalised covariates" if record["covariates"] else ""
    calibrated = ", and calibrated by logistic regression" if kind == BINARY else ""
    sentences = [
        f"{family} ridge and lasso{with_covariates} were tuned by inner cross-validation on the "
        f"same splits{calibrated}{'' if len(classes) > 2 else ' (Pedregosa et al. 2011)'}."
    ]
    if _has_several_maps(evaluation):
        sentences.append("The model was also refitted to each map alone, and without each.")
    return sentences


def _describe_test(evaluation: Evaluation, test: PermutationTest, record: Record) -> str:
    what = "maps, less their fit to the covariates," if record["covariates"] else "maps"
    what = what if has_maps(record) else "covariates"
    is_closed_form = test.metric == LARGEST_Z
    if is_closed_form:
        what = "outcomes, less their fit to the covariates," if record["covariates"] else "outcomes"
    how = "between subjects"
    if record["groups"]:
        how = "within groups and between whole groups of one size (Winkler et al. 2015)"
    if _has_sessions(evaluation):
        how = "within subjects and between subjects with as many rows (Winkler et al. 2015)"
    if "category" in record["covariates"].values():
        how += ", keeping each within its categories of the covariates"
    sentences = [
        f"For the permutation test, the {what} were exchanged {len(test.null):,} times {how}."
    ]
    if record["groups"] and _has_sessions(evaluation):
        sentences.append("Subjects stayed in their groups, and whole groups were also exchanged.")
    if is_closed_form and record["covariates"]:
        sentences.append("Any row that lacked a covariate was left out of the test.")
    if is_closed_form:
        return " ".join([*sentences, _LARGEST_Z_METHODS])
    statistic = f"The statistic was the cross-validated {in_sentence(test.metric)} of a brief fit."
    return " ".join([*sentences, statistic])


def describe_assessment(study: Study) -> list[str]:
    """Return the sentences of the methods on cross-validation and permutations."""
    if study.scores is None:
        return ["Predictive performance was not assessed."]
    evaluation, test = study.scores
    record = study.record
    sentences = [
        *_describe_splits(evaluation, record),
        *_describe_baselines(evaluation, record),
        _METRIC_METHODS[evaluation.outcome.kind],
        f"The {INTERVAL} intervals of scores come from a jackknife over "
        f"{'groups' if record['groups'] else 'subjects'}, with its variance doubled to allow for "
        "shared training data.",
    ]
    return [*sentences, _describe_test(evaluation, test, record)] if test else sentences
