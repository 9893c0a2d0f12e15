"""Several maps, and several rows a subject."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.evaluation.baselines import baseline_predictions
from neuromultiscale.evaluation.plan import EvaluationPlan, plan_evaluation
from neuromultiscale.models.core.nesting import check_nesting
from neuromultiscale.study.results.scores import describe_scores

X, SCORE, GROUP = toy()
QUICK = {"cv": 2, "n_jobs": 1}


def two_maps(unit=1):
    return nms.combine_maps({"go_to_stop": X, "area": unit * toy(seed=1)[0]}, HIERARCHY)


def test_scores_show_what_each_map_adds_and_no_subset_is_fitted_twice(monkeypatch):
    widths = []
    fitted = EvaluationPlan.fitted

    def counting(*arguments, **keywords):
        model = fitted(*arguments, **keywords)
        widths.append(model.n_features_in_)
        return model

    monkeypatch.setattr(EvaluationPlan, "fitted", counting)
    maps, hierarchy = two_maps()
    result = nms.evaluate(nms.MultiscaleRegressor(hierarchy), maps, SCORE, **QUICK)
    assert widths.count(8) == 4
    r2 = result.scores.query("metric == 'r2'").set_index("model")["mean"]
    assert r2["only_area"] == r2["without_go_to_stop"] < 0.05
    assert r2["only_go_to_stop"] == r2["without_area"] > 0.7
    *_, useful, useless = describe_scores(result, None, "the maps")
    assert useful.startswith("Adding go_to_stop to area raises R² by")
    assert useless.startswith("Adding area to go_to_stop does not detectably change R²")
    labels = [label.get_text() for label in nms.plot_scores(result).axes[0].get_yticklabels()]
    assert {"Only go_to_stop", "Without area"} < set(labels)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_baselines_do_not_depend_on_a_maps_units(n_classes):
    y = (pd.qcut(SCORE, n_classes, labels=False) if n_classes else SCORE).to_numpy(float)[:100]
    results = []
    for maps, hierarchy in (two_maps(), two_maps(1000)):
        design = nms.MultiscaleRegressor(hierarchy).design(maps[:100], y)
        nesting = check_nesting(y, None)
        results.append(baseline_predictions(design, y, nesting, maps[100:], n_classes))
    for name in ("ridge", "lasso"):
        assert_allclose(results[1][name], results[0][name], atol=2e-3)


def visits(n_subjects, n_sessions):
    """Maps that are mostly the subject's own, and each row's subject and session."""
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(map(range, (n_subjects, n_sessions)))
    subject, session = (index.get_level_values(level).to_numpy() for level in (0, 1))
    values = rng.normal(size=(n_subjects, 8))[subject] + 0.3 * rng.normal(size=(len(index), 8))
    return (
        pd.DataFrame(values, index.set_names(["subject", "session"]), X.columns),
        subject,
        session,
    )


def test_folds_keep_subjects_and_families_whole_and_fits_are_told_both(monkeypatch):
    maps, subject, _ = visits(40, 2)
    monkeypatch.setattr(nms.MultiscaleRegressor, "fit", lambda self, X, y, groups: groups)
    for family, n_groups in [(None, 20), (subject // 2, 10)]:
        plan = plan_evaluation(nms.MultiscaleRegressor(), maps, maps["p0"], family, 2, 1, None, 0)
        split = plan.splits[0]
        assert not set(subject[split.train]) & set(subject[split.test])
        assert (plan.fitted(plan.model, split, 0).max(axis=0) + 1).tolist() == [n_groups, 20]


def test_an_interval_needs_ten_subjects_of_a_class_and_not_ten_rows():
    maps, subject, _ = visits(30, 3)
    with pytest.warns(nms.DataWarning, match="no interval"):
        result = nms.evaluate(nms.MultiscaleClassifier(n_draws=20), maps, subject < 8, **QUICK)
    assert (result.n_subjects, result.predictions.index.names) == (30, ["subject", "session"])


@pytest.mark.parametrize("varies_within", [True, False])
def test_permutations_test_a_condition_and_a_trait(varies_within):
    maps, subject, session = visits(40, 2)
    y = session if varies_within else subject % 2
    maps["p0"] += 3 * y
    model = nms.MultiscaleClassifier()
    assert nms.permutation_test(model, maps, y, n_permutations=99).p_value == 0.01
    test = nms.permutation_test(model, maps, y, n_permutations=9, refit=True, **QUICK)
    assert test.p_value == 0.1
    assert test.null.mean() == pytest.approx(0.5, abs=0.1)
