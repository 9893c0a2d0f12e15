"""Subjects with several rows inside families or sites, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neuromultiscale as nms
from neuromultiscale.models.design.whitening import Grouping, OuterGroups, Whitening

QUICK = {"n_chains": 2, "n_draws": 100, "predict_only": True, "random_state": 0, "n_jobs": 1}
SUBJECT = np.repeat(np.arange(80), 5)
SITE = SUBJECT % 8


def visits(noise):
    """Maps and outcome follow the site and the subject, and are otherwise unrelated."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8, 30))[SITE] + rng.normal(size=(80, 30))[SUBJECT]
    y = rng.normal(size=8)[SITE] + rng.normal(size=80)[SUBJECT] + noise * rng.normal(size=400)
    index = pd.MultiIndex.from_arrays([SUBJECT, np.arange(400) % 5], names=["subject", "session"])
    return pd.DataFrame(X + 0.3 * rng.normal(size=X.shape), index), y


def test_two_levels_are_whitened_as_by_generalised_least_squares():
    subject = np.array([0, 0, 0, 1, 2, 2, 3, 4, 4])
    family = np.array([0, 0, 1, 1, 2])
    subjects = Grouping(subject)
    precision = subjects.sizes / (1 + 0.7 * subjects.sizes)
    outer = OuterGroups(Grouping(family), 1.9)
    rows, _ = Whitening(subjects, precision, np.zeros((9, 0)), 1.0, outer=outer).apply(np.eye(9))
    covariance = np.eye(9) + 0.7 * np.equal.outer(subject, subject)
    inverse = np.linalg.inv(covariance + 1.9 * np.equal.outer(family[subject], family[subject]))
    less_mean = inverse - np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
    assert_allclose(rows.T @ rows, less_mean, atol=1e-12)


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("kind", [nms.MultiscaleRegressor, nms.MultiscaleClassifier])
def test_neither_sites_nor_subjects_pass_for_an_effect(kind, noise):
    X, y = visits(noise)
    y = y if kind is nms.MultiscaleRegressor else y > np.median(y)
    assert not kind(**QUICK).fit(X, y, SITE).summary()["selected"].any()
    assert kind(**QUICK).fit(X.to_numpy(), y, SITE).summary()["selected"].any()


@pytest.mark.parametrize("noise", [0, 0.5])
def test_an_effect_is_found_and_a_new_subject_varies_at_both_levels(noise):
    X, y = visits(noise)
    model = nms.MultiscaleRegressor(**QUICK).fit(
        X, y + X[4].groupby("subject").transform("mean"), SITE
    )
    assert model.findings()["region"].tolist() == ["4"]
    assert_allclose(model.posterior_["noise_sd"].median(), y.std(), rtol=0.3)


def test_the_subject_may_be_a_second_column_of_groups():
    X, y = visits(0.5)
    by_index = nms.MultiscaleRegressor(**QUICK).fit(X, y, SITE)
    by_column = nms.MultiscaleRegressor(**QUICK).fit(X.to_numpy(), y, np.c_[SITE, SUBJECT])
    assert_array_equal(by_index.coef_, by_column.coef_)


def test_a_subject_in_two_groups_is_refused():
    X, y = visits(0.5)
    with pytest.raises(nms.InputError, match="rows of 0 lie in more than one group"):
        nms.MultiscaleRegressor().fit(X, y, np.r_[99, SITE[1:]])


def test_few_sites_do_not_make_the_mean_subject_unsure_if_only_subjects_differ():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(150), 6)
    y = 3 * rng.normal(size=150)[subject] + rng.logistic(size=900) > 0
    model = nms.MultiscaleClassifier(**QUICK)
    model.fit(rng.normal(size=(900, 3)), y, np.c_[subject % 4, subject])
    group_sd = float(model.posterior_["group_sd"].median())
    assert_allclose(group_sd, 3, rtol=0.25)
    assert model.posterior_["intercept"].std() < 0.5 * group_sd / np.sqrt(4)


def test_repeated_visits_do_not_bend_the_curve_of_an_unrelated_age():
    rng = np.random.default_rng(0)
    X, _ = visits(0)
    X = X[[0, 1]].assign(age=rng.uniform(20, 60, 80)[SUBJECT])
    y = rng.integers(2, size=80)[SUBJECT]
    model = nms.MultiscaleClassifier(covariates=["age"], **QUICK)
    assert model.fit(X, y).posterior_.sizes["covariate"] <= 2
    assert model.fit(X.reset_index(drop=True), y).posterior_.sizes["covariate"] > 5
