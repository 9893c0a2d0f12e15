"""Every public name has a numpydoc docstring, with an example that runs."""

import doctest
import inspect
import re

import pytest

import neuromultiscale as nms

each_name = pytest.mark.parametrize("name", nms.__all__)


def section(documented, title):
    found = re.search(
        rf"^{title}\n-+\n(.*?)(^\w+\n---|\Z)", inspect.getdoc(documented), re.M | re.S
    )
    return found[1] if found else ""


def check_sections(function):
    signature = inspect.signature(function)
    listed = " ".join(re.findall(r"^[*\w][\w, ]*", section(function, "Parameters"), re.M))
    undescribed = set(signature.parameters) - {"self", *re.findall(r"\w+", listed)}
    assert not undescribed, function.__qualname__
    assert bool(section(function, "Returns")) == (signature.return_annotation is not None), function


@each_name
def test_parameters_and_results_are_described(name):
    public = getattr(nms, name)
    if not inspect.isclass(public):
        check_sections(public)
        return
    assert inspect.getdoc(public)
    for method_name, method in inspect.getmembers(public, inspect.isfunction):
        if method.__module__.startswith("neuromultiscale") and not method_name.startswith("_"):
            check_sections(getattr(public, method_name))


@pytest.mark.parametrize("name", [name for name in nms.__all__ if name.endswith("Regressor")])
def test_a_regressor_describes_each_of_its_parameters(name):
    estimator = getattr(nms, name)
    listed = " ".join(re.findall(r"^\w[\w, ]*", section(estimator, "Parameters"), re.M))
    assert set(re.findall(r"\w+", listed)) == set(estimator().get_params())


@each_name
def test_the_example_runs_and_prints_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(nms, name).__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 1) == (0, True)
