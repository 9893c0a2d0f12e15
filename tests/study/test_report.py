"""The report in a real browser, offline."""

import numpy as np
import pandas as pd

HOSTILE = "=</script><img src=x onerror=alert(1)>$x^"


def test_report_works_offline_and_names_stay_text(page, cli, glasser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((60, 360)), [f"s{i}" for i in range(60)], glasser.parcels)
    signal = X.loc[:, glasser.hierarchy["lobe"] == "L_Parietal"].sum(axis=1)
    X.to_csv("maps.csv")
    labels = pd.Series(np.where(signal > 0, HOSTILE, "!other"), X.index, name=HOSTILE)
    labels.rename(index={"s0": HOSTILE}).to_csv("people.csv")
    glasser.hierarchy.replace("L_Parietal", HOSTILE).to_csv("levels.csv", index=False)
    inputs = [
        "maps.csv",
        "--atlas",
        "glasser360",
        "--hierarchy",
        "levels.csv",
        "--phenotypes",
        "people.csv",
    ]
    assert (
        cli("fit", *inputs, "--target", HOSTILE, "--cv", 2, "--jobs", 1, "--out", "out").status == 0
    )
    for name in ("findings", "regions", "predictions", "stability"):
        assert f"\t'{HOSTILE}\t" in (tmp_path / f"out/{name}.tsv").read_text()

    complaints, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "out/report.html").as_uri())
    assert f"The positive class is {HOSTILE}" in page.inner_text("#summary")
    assert f"{HOSTILE} (lobe, left): +" in page.inner_text("#summary")
    assert HOSTILE in page.inner_text("#finding-table")
    assert "Polson" not in page.inner_text("#methods")
    assert "Glasser MF" in page.inner_text("#methods")
    assert "Winkler" not in page.inner_text("#methods")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    page.click("#region-table th:nth-child(3)")
    means = page.eval_on_selector_all(
        "#region-table td:nth-child(3)", "cells => cells.map(c => +c.dataset.value)"
    )
    assert (len(means), means) == (418, sorted(means))
    page.fill("#region-filter", "onerror")
    assert page.locator("#region-table tbody tr:visible td:nth-child(2)").all_inner_texts() == [
        HOSTILE
    ]

    page.select_option("#viewer-level", "lobe")
    viewer = page.locator("#viewer")
    viewer.hover(position={"x": 370, "y": 170})
    assert page.inner_text("#viewer-label").startswith(HOSTILE)
    for _ in range(12):
        viewer.press("ArrowRight")
    page.evaluate("new Promise(requestAnimationFrame)")
    viewer.hover(position={"x": 400, "y": 190})
    assert page.inner_text("#viewer-label").startswith("L_Frontal")
    assert complaints == []
    assert [url[:5] for url in requests if not url.startswith("data:")] == ["file:"]
