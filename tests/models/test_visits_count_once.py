"""What a stored model keeps must rest on two people, however many rows each has."""

import numpy as np
import pandas as pd
import pytest
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.models.design.bins import learn_bins
from neuromultiscale.models.design.covariates import CovariateCoding
from neuromultiscale.models.design.rare_terms import _term_precisions

VISITS = pd.MultiIndex.from_product([range(40), range(3)], names=["subject", "session"])
SUBJECTS = np.repeat(np.arange(40), 3)
SITE = pd.Series(np.repeat(["alone", *"AB", *"AC" * 18, "B"], 3), VISITS, name="site")


@pytest.mark.parametrize("years_between", [0, 1])
def test_no_bin_gives_one_persons_age(years_between):
    first = np.r_[np.random.default_rng(0).uniform(20, 60, 39), 71.0]
    age = pd.Series(first[SUBJECTS] + years_between * np.tile(range(3), 40), VISITS)
    bins, bin_of = learn_bins(age, "age", 64)
    assert len(set(SUBJECTS[bin_of == bin_of.max()])) > 1
    assert not np.isin(bins.values, age).any()


def test_one_persons_label_is_pooled():
    assert learn_bins(SITE, "site", 64)[0].categories == ["A", "B", "C", "(rare)"]


@pytest.mark.parametrize("is_indexed", [True, False])
def test_one_persons_category_or_value_has_no_term(is_indexed):
    X, y, _ = toy(120)
    X = X.assign(site=SITE.to_numpy(), dose=7.0 * (SUBJECTS == 5))
    X = X.set_axis(VISITS) if is_indexed else X
    groups = None if is_indexed else np.column_stack([SUBJECTS, SUBJECTS])
    model = nms.MultiscaleRegressor(HIERARCHY, covariates=["site", "dose"], random_state=0)
    with pytest.warns(nms.DataWarning) as caught:
        model.fit(X, y.to_numpy(), groups)
    assert model.covariate_categories_["site"] == ["A", "B", "C"]
    assert set(model.covariate_summary().query("term == 'dose'")["mean"]) == {0}
    assert any("3 rows of 1 subject" in str(each.message) for each in caught) == is_indexed


def test_a_categorys_prior_variance_is_its_number_of_people():
    X = SITE.iloc[3:].to_frame()
    coding = CovariateCoding.learn(X, ["site"], subjects=SUBJECTS[3:])
    assert 1 / _term_precisions(X, coding, SUBJECTS[3:]) == pytest.approx([19, 2, 18])
