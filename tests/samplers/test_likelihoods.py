import numpy as np
import pytest
from scipy.special import log_expit, log_ndtr

from neuromultiscale.samplers.core.likelihoods import FAMILIES, Outcome, log_likelihood


@pytest.mark.parametrize(("link", "log_cdf"), [("logit", log_expit), ("probit", log_ndtr)])
@pytest.mark.parametrize("spread", [0.1, 25])
def test_log_likelihood_of_many_subjects_and_extreme_margins(link, log_cdf, spread):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 5000) * 1.0
    predictor = rng.normal(0, spread, 5000)
    ours = log_likelihood(Outcome(FAMILIES[link], y, len(y)), predictor, 1.0)
    assert ours == pytest.approx(log_cdf((2 * y - 1) * predictor).sum(), abs=0.01)
