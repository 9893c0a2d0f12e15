import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import neuromultiscale as nms
from neuromultiscale.evaluation.ridge_scores import leave_group_out_errors, principal_axes

pytestmark = pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((150, 10))).add_prefix("parcel")
    signal = X.sum(axis=1) / np.sqrt(10)
    Y = pd.DataFrame({"noise": rng.standard_normal(150)})
    Y["memory"] = (signal + rng.standard_normal(150)).mask(rng.random(150) < 0.2)
    Y["kind"] = np.where(signal + rng.standard_normal(150) > 0, "ill", "well")
    return X, Y, rng


def screen(X, Y, **settings):
    defaults = {"n_permutations": 199, "n_jobs": 1, "progress": False}
    return nms.screen(X, Y, **defaults | settings).set_index("target")


def test_planted_targets_lead_and_have_their_scores(cohort):
    X, Y, _ = cohort
    table = screen(X, Y)
    assert table.index[-1] == "noise"
    assert (table["p_fwe"] <= 0.05).tolist() == [True, True, False]
    assert table["n"].to_dict() == Y.count().to_dict()
    assert table["metric"].to_dict() == {"memory": "r2", "kind": "auc", "noise": "r2"}
    assert_allclose(table.loc[["memory", "kind", "noise"], "score"], [0.45, 0.8, 0], atol=0.1)
    rescaled = screen(X * np.logspace(-3, 3, 10), Y)
    pd.testing.assert_frame_equal(rescaled, table)


def test_results_do_not_depend_on_the_workers_or_on_other_targets(cohort):
    X, Y, _ = cohort
    table = screen(X, Y)
    with joblib.parallel_config(backend="threading"):
        pd.testing.assert_frame_equal(screen(X, Y, n_jobs=2), table)
    assert screen(X, Y[["noise"]]).loc["noise", "p"] == table.loc["noise", "p"]


def test_copies_of_a_target_with_other_missing_rows_cost_little(cohort):
    X, Y, _ = cohort
    copies = {f"copy {n}": Y["noise"].mask(Y.index == n) for n in range(10)}
    table = screen(X, copies, cv=0)
    assert (table["p_fwe"] < table["p"] + 0.2).all()
    assert table["p"].min() < 0.75


def test_the_score_is_what_the_maps_add_to_a_curved_covariate(cohort):
    X, _, rng = cohort
    age = rng.uniform(-2, 2, 150)
    y = {"curved": age**2 + rng.standard_normal(150) / 2}
    X = X.add(age**2, axis=0).assign(age=age)
    adjusted = screen(X, y, covariates="age").loc["curved"]
    assert (adjusted["metric"], adjusted["p"] > 0.05) == ("r2_gain", True)
    assert abs(adjusted["score"]) < 0.02
    assert screen(X, y, covariates="age", covariate_model="linear").loc["curved", "score"] > 0.6


def test_repeated_visits_leak_into_neither_the_score_nor_p():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(40), 3)
    X = rng.standard_normal((40, 60))[subject] + 0.2 * rng.standard_normal((120, 60))
    Y = rng.standard_normal((40, 3))[subject]
    grouped = screen(X, Y, groups=subject)
    assert grouped["score"].max() < 0.15 < screen(X, Y)["score"].min()
    assert grouped["p_fwe"].min() > 0.05


@pytest.mark.parametrize("n_columns", [5, 50])
def test_closed_form_errors_are_those_of_leaving_groups_out(n_columns):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(9), [1, 1, 1, 2, 2, 3, 3, 3, 4]))
    X = rng.standard_normal((20, n_columns))
    y = rng.standard_normal(20)
    values, axes = principal_axes(X)
    ridge = Ridge(3, fit_intercept=False)
    predicted = cross_val_predict(ridge, X, y, groups=groups, cv=LeaveOneGroupOut())
    errors = leave_group_out_errors(axes, (values / (values + 3))[None], y, groups)
    assert_allclose(errors, ((y - predicted) ** 2).sum())


def test_unusable_targets_are_skipped_with_the_reason(cohort):
    X, Y, rng = cohort
    site = np.repeat(np.arange(5), [10, 20, 30, 40, 50])
    unusable = {
        "few": (Y["noise"][:10], "10 rows"),
        "empty": (np.nan, "0 rows"),
        "constant": (1.0, "same for everyone"),
        "rare": (Y.index < 2, "commonest value"),
        "Family_ID": (rng.integers(1000, 2000, 150), "an ID"),
        "row": (np.arange(150) + 7, "an ID"),
        "colour": (rng.choice(["red", "green", "blue"], 150), "3 different values"),
        "infinite": (np.r_[np.inf, np.arange(149)], "infinity"),
        "scanner": (site**2, "no valid p value"),
    }
    Y = Y.assign(**{name: values for name, (values, _) in unusable.items()})
    with pytest.warns(nms.DataWarning, match="Skipped 9 targets"):
        table = screen(X, Y, groups=site)
    assert table["p"].notna().tolist() == [True] * 3 + [False] * 9
    for name, (_, reason) in unusable.items():
        assert reason in table.loc[name, "skipped"]
    with pytest.raises(nms.InputError, match="No target can be tested"):
        screen(X, Y[["few"]])


def test_the_plot_ranks_the_tested_targets(cohort):
    X, Y, _ = cohort
    table = screen(X, Y.assign(constant=1).rename(columns={"kind": "$_$"})).reset_index()
    figure = nms.plot_screen(table[::-1], top=2)
    figure.canvas.draw()
    labels = {label.get_text() for label in figure.axes[0].get_yticklabels()}
    assert labels == {f"memory ({Y['memory'].count()})", r"\$_\$ (150)"}
    assert [axes.get_xlabel() for axes in figure.axes[:2]] == ["R\u00b2", "AUC"]
    with pytest.raises(nms.InputError, match="result of screen"):
        nms.plot_screen(Y)


def test_sites_of_one_size_may_differ_in_spread():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(6), 30)
    spread = (1.0 + site)[:, None]
    X = spread * rng.standard_normal((180, 40))
    table = screen(X, spread * rng.standard_normal((180, 20)), groups=site, cv=0)
    assert (table["p"] <= 0.05).sum() <= 3  # It is the 98th percentile of the binomial.


@pytest.mark.parametrize("size", [1, 3])
def test_people_who_vary_more_in_both_maps_and_targets_are_no_effect(size):
    """They are alone, or are the sibling of a pair of twins who are much alike."""
    rng = np.random.default_rng(0)
    spread = np.resize([1, 1, 2], 120)[:, None]
    X = spread * rng.standard_normal((120, 60))
    Y = spread * rng.standard_normal((120, 20))
    table = screen(X, Y, groups=np.arange(120) // size, cv=0)
    assert (table["p"] <= 0.05).sum() <= 3  # It is the 98th percentile of the binomial.
    assert 0.3 < table["p"].mean() < 0.7


def test_a_few_like_and_unusual_maps_with_variable_targets_are_no_effect():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 30))
    X[:8] += 2 * rng.standard_normal(30)
    Y = rng.standard_normal((200, 60))
    Y[:8] *= 4
    table = screen(X, Y, cv=0)
    assert (table["p"] <= 0.05).sum() <= 7  # It is the 99th percentile of the binomial.


def test_with_two_sites_the_penalty_is_chosen_by_leaving_out_subjects():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 60))
    noise = rng.standard_normal((2, 200))
    Y = {"noise": noise[0], "memory": X.sum(axis=1) / np.sqrt(60) + noise[1]}
    scores = screen(X, Y, groups=np.arange(200) < 90)["score"]
    assert_allclose(scores[["noise", "memory"]], [0, 0.27], atol=0.12)
