"""A finding that overlaps a wider one is never shown as if it were its region's whole effect."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import texts

import neuromultiscale as nms
from neuromultiscale.models.multiscale.overlaps import overlaps_wider_finding

PARCELS = [f"p{number}" for number in range(40)]
HIERARCHY = pd.DataFrame(
    {"side": np.repeat(["L", "R"], 20), "lobe": np.repeat(["L1", "L2", "R1", "R2"], 10)}, PARCELS
).assign(parcel=PARCELS)


def cohort(n):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((n, 40)), [f"s{i}" for i in range(n)], PARCELS)
    return X, X[PARCELS[:10]].sum(axis=1), rng


def test_a_parcel_that_cancels_its_lobe_has_an_unclear_net_sign(fit):
    X, lobe, rng = cohort(300)
    score = lobe - X["p0"] - 2 * X["p35"] + rng.standard_normal(300)
    X.to_csv("maps.csv", index_label="subject")
    HIERARCHY.to_csv("levels.csv", index=False)
    score.rename("score").to_csv("people.csv", index_label="subject")
    run = fit(target="score")

    table = pd.read_table("out/findings.tsv").fillna("")
    expected = [["L1", 1, ""], ["p35", -1, ""], ["p0", -1, "unclear"]]
    assert table[["region", "sign", "net_sign"]].to_numpy().tolist() == expected

    drawn = " ".join(" ".join(texts(nms.plot_findings(nms.load_model("out/model.nc")))).split())
    for text in (run.out, drawn, Path("out/report.html").read_text("utf-8")):
        assert "p0 (parcel, left, net sign unclear)" in text
        assert "p35 (parcel, right)" in text
        assert "may have no effect at all" in text


@pytest.mark.parametrize(("departure", "expected"), [(-0.5, "positive"), (-2.5, "negative")])
def test_the_net_sign_is_that_of_the_total_coefficient(departure, expected):
    X, lobe, rng = cohort(300)
    y = lobe + departure * X["p0"] + rng.standard_normal(300)
    model = nms.MultiscaleRegressor(HIERARCHY, random_state=0).fit(X.iloc[:, ::-1], y)
    found = model.findings().set_index("region").loc["p0"]
    assert (found["sign"], found["net_sign"]) == (-1, expected)


def test_each_class_has_its_own_net_sign():
    X, lobe, rng = cohort(1000)
    odds = np.c_[np.zeros(1000), 2 * X["p35"], lobe - 2.5 * X["p0"]]
    y = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    model = nms.MultiscaleClassifier(HIERARCHY, random_state=0).fit(X, np.array(list("abc"))[y])
    for fitted in (model, model.by_class()["c"]):
        assert fitted.findings().set_index("region").loc["p0", "net_sign"] == "negative"


def test_separate_findings_have_none(fit):
    run = fit(target="score")
    text = run.out + Path("out/report.html").read_text("utf-8")
    assert "L1 (lobe, left)" in text
    assert "net sign" not in text


def row(finding, level, region, share=1.0, bilateral=False, label="a"):
    return finding, level, region, share, bilateral, label


PARCEL = row(9, "parcel", "p0")
PAIR = [row(9, "parcel", name, bilateral=True) for name in ("p0", "p20")]
CASES = {
    "a lobe": ([row(1, "lobe", "L1"), PARCEL], [False, True]),
    "its own rival": ([row(9, "lobe", "L1"), PARCEL], [False, False]),
    "another class": ([row(1, "lobe", "L1", label="b"), PARCEL], [False, False]),
    "a likely rival": (
        [row(1, "lobe", "L2", 0.6), row(1, "lobe", "L1", 0.4), PARCEL],
        [False, False, True],
    ),
    "an unlikely rival": (
        [row(1, "lobe", "L2", 0.99), row(1, "lobe", "L1", 0.01), PARCEL],
        [False, False, False],
    ),
    "half of a pair": ([row(1, "lobe", "L1"), *PAIR], [False, True, True]),
}


@pytest.mark.parametrize(("rows", "expected"), CASES.values(), ids=CASES)
def test_what_counts_as_an_overlap(rows, expected):
    columns = ["finding", "level", "region", "share", "bilateral", "class"]
    assert overlaps_wider_finding(pd.DataFrame(rows, columns=columns), HIERARCHY) == expected
