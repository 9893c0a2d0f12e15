"""The entries of `specs.py`, and the flags that are made from them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import neuromultiscale as nms
from neuromultiscale.study.specs import BRAIN_MODELS, MONOMER, resolve

# The flags are made on import, so the entry is added in a process that has not yet made them.
WITH_ANOTHER_MODEL = """
from neuromultiscale.study import specs

specs.BRAIN_MODELS += (
    specs.ModelSpec(
        name="another",
        regressor="MultiscaleRegressor",
        classifier="MultiscaleClassifier",
        flags=(specs.ModelFlag("slab_scale", "slab_scale", float, "For another."),),
    ),
)
from neuromultiscale.cli import main

main()
"""


@pytest.mark.parametrize("spec", [*BRAIN_MODELS, MONOMER], ids=lambda spec: spec.name)
def test_a_spec_names_what_exists(spec):
    for name in (spec.findings, spec.results, spec.report, spec.methods):
        assert callable(resolve(name))
    assert (Path(nms.__file__).parent / "study/report/templates" / spec.template).exists()
    for estimator in map(resolve, (spec.regressor, spec.classifier)):
        assert estimator.model_name == spec.name
        assert {flag.parameter for flag in spec.flags} <= set(estimator().get_params())


def test_one_entry_adds_a_model_with_its_flag(files, cli):
    arguments = "fit maps.csv --hierarchy levels.csv --phenotypes people.csv --target score "
    arguments += "--out out --cv 2 --jobs 1 --slab-scale 0.5"
    command = [sys.executable, "-c", WITH_ANOTHER_MODEL, *arguments.split()]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert "takes no --slab-scale. Leave it out, or give --model another." in refused.stderr

    subprocess.run([*command, "--model", "another"], check=True)
    assert nms.load_model("out/model.nc").get_params()["slab_scale"] == 0.5
    options = json.loads(Path("out/run.json").read_text())["options"]
    assert (options["model"], options["slab_scale"]) == ("another", 0.5)
    assert "We fitted a Bayesian regression" in Path("out/report.html").read_text("utf-8")
    assert cli("predict", "out", "maps.csv", "--out", "new.tsv").status == 0


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--cells", "3;6", "--cells: Give whole numbers"),
        ("--jobs", "0", "Give 1 or more"),
        ("--moves", "99", "100"),
        ("--model", "lasso", "'multiscale', 'voronoi'"),
    ],
)
def test_a_wrong_value_is_refused(fit, flag, value, message):
    run = fit(flag, value)
    assert run.status == 2
    unboxed = " ".join(run.error.replace("\u2502", " ").split())
    assert message in unboxed
