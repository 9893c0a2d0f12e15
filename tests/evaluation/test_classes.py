"""Over two classes, and ordered ratings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.evaluation import multinomial
from neuromultiscale.evaluation.baselines import baseline_predictions
from neuromultiscale.evaluation.metrics import HeldOut, score
from neuromultiscale.models.core.nesting import check_nesting

X, SCORE, _ = toy()


def test_metrics_equal_independent_ones():
    rng = np.random.default_rng(0)
    y = rng.choice(4, 60, p=[0.4, 0.3, 0.2, 0.1])
    p = rng.dirichlet(np.ones(4), 15)[rng.integers(15, size=60)]
    weight = rng.integers(1, 4, 60)
    shares = np.array([0.4, 0.3, 0.2, 0.1])
    split = [HeldOut(y, p, shares, 1.0 * weight[None])]
    ours = score(split, "unordered") | score(split, "ordered")
    y = y.repeat(weight)
    p = p.repeat(weight, axis=0)
    medians = [stats.rv_discrete(values=(range(4), row)).median() for row in p]
    assert {name: value[0] for name, value in ours.items()} == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, p, multi_class="ovr", average="weighted"),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, (p / shares).argmax(axis=1)),
            "log_loss": metrics.log_loss(y, p),
            "concordance": (1 + stats.somersd(y, (p @ range(4)).round(9)).statistic) / 2,
            "mae_steps": metrics.mean_absolute_error(y, medians),
        }
    )


@pytest.mark.parametrize(
    ("path", "step", "penalty", "l1_ratio"),
    [(multinomial.ridge_path, 10, 0.1, 0), (multinomial.lasso_path, 9, 0.5 * 10**-1.5, 1)],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")  # Of `penalty`, which scikit-learn 1.6 needs.
def test_penalised_fits_equal_scikit_learns(path, step, penalty, l1_ratio):
    Z = stats.zscore(X.to_numpy())
    y = pd.qcut(SCORE, 3, labels=False).to_numpy()
    design = np.c_[np.ones(150), Z]
    coef = list(path(design, np.eye(3)[y], 1))[step]
    settings = {"solver": "saga", "tol": 1e-6, "max_iter": 5000, "random_state": 0}
    peer = LogisticRegression("elasticnet", C=1 / (150 * penalty), l1_ratio=l1_ratio, **settings)
    assert_allclose(softmax(design @ coef, axis=1), peer.fit(Z, y).predict_proba(Z), atol=0.01)


def test_baselines_leave_covariates_unpenalised_and_predict_a_class_that_training_lacks():
    data = X.assign(age=np.random.default_rng(1).normal(size=150))
    y = np.digitize(data["age"] + np.random.default_rng(2).normal(size=150), [-0.6, 0.6]) * 1.0
    model = nms.MultiscaleRegressor(HIERARCHY, covariates="age", covariate_model="linear")
    ours = baseline_predictions(model.design(data, y), y, check_nesting(y, None), data, 4)
    free = LogisticRegression(C=1e4).fit(data[["age"]], y).predict_proba(data[["age"]])
    for probabilities in ours.values():
        assert np.abs(probabilities[:, :3] - free).mean() < 0.02
        assert 0 < probabilities[:, 3].min() < probabilities[:, 3].max() < 0.01


RATINGS = ["none", "mild", "severe"]
RATING = pd.qcut(SCORE, [0, 0.5, 0.8, 1], RATINGS)
QUICK = {"cv": 2, "n_jobs": 1}


def classifier(**parameters):
    return nms.MultiscaleClassifier(n_chains=1, n_draws=100, random_state=0, **parameters)


def test_evaluation_of_unordered_classes():
    y = RATING.astype(str)
    result = nms.evaluate(classifier(hierarchy=HIERARCHY), X, y, **QUICK)
    scores = result.scores.set_index(["metric", "model"])
    assert result.predictions["observed"].idxmax(axis=1).tolist() == y.tolist()
    for name in result.model_labels:
        loss = metrics.log_loss(y, result.predictions[name])
        assert scores.loc[("log_loss", name), "mean"] == pytest.approx(loss)
    assert (scores.loc["auc"].loc[["multiscale", "ridge", "lasso"], "lower"] > 0.65).all()
    assert_allclose(scores.xs("chance", level="model")["mean"].iloc[:2], [1 / 2, 1 / 3])
    assert result.model_labels["multiscale_to_lobe"] == "Multiscale, down to lobe"

    likeliest = result.predictions["multiscale"].idxmax(axis=1)
    assert result.confusion["count"].tolist() == [*metrics.confusion_matrix(y, likeliest).flat]
    calls = result.confusion["balanced_count"].to_numpy().reshape(3, 3)
    recall = np.mean(calls.diagonal() / calls.sum(axis=1))
    assert scores.loc[("balanced_accuracy", "multiscale"), "mean"] == pytest.approx(recall)
    drawn = nms.plot_predictions(result).axes[1].images[0].get_array()
    assert drawn.diagonal().mean() == pytest.approx(recall)

    p7 = result.stability.query("region == 'p7'").set_index("class")
    assert p7.loc["none", "positive"] == p7.loc["severe", "negative"] == 1


def test_ordered_ratings_keep_their_order_in_folds_permutations_and_a_new_cohort():
    result = nms.evaluate(classifier(), X, RATING, **QUICK)
    assert result.outcome == ("ordered", RATINGS)
    assert result.predictions["multiscale"].columns.tolist() == RATINGS
    assert result.scores["lower"].iloc[0] > 0.8
    assert nms.plot_predictions(result).axes[1].get_title() == "Expected rating"
    for refit, metric in [(False, "max_z"), (True, "concordance")]:
        test = nms.permutation_test(classifier(), X, RATING, n_permutations=4, refit=refit, **QUICK)
        assert (test.metric, test.p_value) == (metric, 0.2)

    model = nms.MultiscaleClassifier(random_state=0, n_jobs=1).fit(X[:75], RATING[:75])
    external = nms.validate(model, X[75:], RATING[75:].astype(str))
    loss = metrics.log_loss(RATING[75:].astype(str), model.predict_proba(X[75:]))
    assert external.scores["mean"].iloc[2] == pytest.approx(loss)
    assert external.calibration["class"].tolist() == RATINGS


def test_a_class_of_one_site_is_reported_and_scored():
    y = RATING.astype(str).to_numpy(object)
    site = np.arange(150) % 2
    y[:12:2] = "other"
    with pytest.warns(nms.DataWarning, match="every subject of the class other"):
        result = nms.evaluate(classifier(), X, y, groups=site, **QUICK)
    assert result.scores.query("metric == 'log_loss'")["mean"].max() < 1.5
    assert result.scores.query("metric == 'balanced_accuracy'")["lower"].isna().all()
