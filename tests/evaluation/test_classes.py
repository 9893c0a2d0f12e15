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
