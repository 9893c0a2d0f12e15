"""What every public estimator promises, checked on a small fit to simulated data."""

import inspect
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from stored.write import answers, diagnostics, estimators, inputs

import neuromultiscale as nms

MODELS = {type(model).__name__: model.set_params(n_jobs=1) for model in estimators()}
PLOTS = [name for name in nms.__all__ if name.startswith("plot_")]
BRAIN = ("Multiscale", "Voronoi", "Functional", "Parafac")
SCALAR = (*BRAIN, "Monomer", "FreeKnot")
# Which of these fits each figure draws. Their columns are neither an atlas's parcels nor a tensor.
DRAWS = {
    "plot_activation": ("TensorResponse",),
    "plot_covariates": BRAIN,
    "plot_curve": ("Functional",),
    "plot_effects": ("Monomer",),
    "plot_intervals": BRAIN,
    "plot_knots": ("FreeKnot",),
    "plot_network": ("NetworkResponse",),
}
each_estimator = pytest.mark.parametrize("name", MODELS)


def fit_a_clone(model):
    """The chains are a few draws long, and the fit must say so."""
    with pytest.warns(nms.ConvergenceWarning):
        return clone(model).fit(*inputs(type(model).__name__))


@cache
def fitted(name):
    return fit_a_clone(MODELS[name])


def assert_same_fit(model, name):
    assert type(model) is type(MODELS[name])
    assert_equal(answers(model), answers(fitted(name)))
    assert diagnostics(model) == diagnostics(fitted(name))


def test_every_public_estimator_is_checked():
    assert set(MODELS) == {n for n in nms.__all__ if n.endswith(("Regressor", "Classifier"))}


@each_estimator
def test_a_clone_is_unfitted_and_repeats_the_fit(name):
    assert not hasattr(clone(fitted(name)), "posterior_")
    assert_same_fit(fit_a_clone(fitted(name)), name)


@each_estimator
def test_a_brief_model_stays_brief_when_cloned_or_saved(name, tmp_path):
    brief = MODELS[name].brief()
    copy = clone(brief).fit(*inputs(name))
    assert_equal(answers(copy), answers(brief.fit(*inputs(name))))
    assert not copy.converged_
    assert np.isnan(copy.diagnostics_["worst_r_hat"])
    copy.set_params(predict_only=False).save(tmp_path / "model.nc")
    assert not nms.load_model(tmp_path / "model.nc").converged_


@each_estimator
def test_a_pickle_is_the_same_model(name):
    assert_same_fit(pickle.loads(pickle.dumps(fitted(name))), name)


@each_estimator
def test_a_saved_model_is_the_same_model_with_the_same_parameters(name, tmp_path):
    fitted(name).save(tmp_path / "model.nc")
    loaded = nms.load_model(tmp_path / "model.nc")
    assert_same_fit(loaded, name)
    assert_same_fit(fit_a_clone(loaded), name)


@each_estimator
def test_an_unfitted_model_says_so(name):
    model = MODELS[name]
    X, y = inputs(name)
    arguments = {"X": X, "y": y, "path": "model.nc", "covariate": "age", "combine": "pie"}
    need_no_fit = {"fit", "restore", "brief", "companions", "design", "memory_needed"}
    need_no_fit |= {"covariate_names", "encode_outcome", "effect_unit"}
    need_no_fit |= {"describe_outcome", "for_encoded", "map_subsets"}
    checked = 0
    for method_name, method in inspect.getmembers(type(model), inspect.isfunction):
        is_ours = method.__module__.startswith("neuromultiscale")
        if is_ours and not method_name.startswith("_") and method_name not in need_no_fit:
            needed = inspect.signature(method).parameters.keys() & arguments.keys()
            with pytest.raises(NotFittedError):
                method(model, **{key: arguments[key] for key in needed})
            checked += 1
    assert checked >= 8


@each_estimator
def test_evaluation_scores_a_model_of_one_outcome_and_refuses_the_others(name):
    X, y = inputs(name)
    options = {"cv": 2, "n_jobs": 1}
    if not name.startswith(SCALAR):
        for function in (nms.evaluate, nms.permutation_test):
            with pytest.raises(nms.InputError, match=f"one outcome for each subject, not {name}"):
                function(MODELS[name], X, y, **options)
        return
    result = nms.evaluate(MODELS[name], X, y, **options)
    scores = result.scores[result.scores["metric"] == result.metric].set_index("model")["mean"]
    assert scores[MODELS[name].model_name] > scores["chance"]
    assert len(result.stability) > 0
    assert isinstance(nms.plot_scores(result), Figure)
    assert isinstance(nms.plot_predictions(result), Figure)
    test = nms.permutation_test(MODELS[name], X, y, n_permutations=1, **options)
    assert test.observed > test.null[0]
    assert isinstance(nms.plot_permutations(test), Figure)


def draw(plot, model, atlas):
    function = getattr(nms, plot)
    takes_atlas = "atlas" in inspect.signature(function).parameters
    return function(model, atlas) if takes_atlas else function(model)


@each_estimator
@pytest.mark.parametrize("plot", PLOTS)
def test_a_figure_draws_a_model_or_refuses_it_clearly(plot, name, glasser):
    if name.startswith(DRAWS.get(plot, ())):
        assert isinstance(draw(plot, fitted(name), glasser), Figure)
    else:
        with pytest.raises(nms.InputError):
            draw(plot, fitted(name), glasser)
    with pytest.raises((NotFittedError, nms.InputError)):
        draw(plot, MODELS[name], glasser)


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("other", [None, "model.nc", pd.DataFrame({"mean": ["high"]})])
def test_a_figure_refuses_what_is_not_a_model(plot, other, glasser):
    with pytest.raises(nms.InputError):
        draw(plot, other, glasser)
