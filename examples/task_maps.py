"""From an HCP folder to a figure, on a simulated cohort. Needs no network.

For real data, give `load_hcp` your HCP folder, and `load_phenotypes` your table.
"""

import tempfile

import neuromultiscale as nms

atlas = nms.load_atlas("glasser360")

with tempfile.TemporaryDirectory() as folder:
    cohort = nms.simulate_hcp(f"{folder}/simulated", atlas, n_subjects=200)
    maps = nms.load_hcp(cohort.root, task="social", contrast="TOM-RANDOM")
    X = nms.parcellate(maps, atlas)
    y = nms.load_phenotypes(cohort.phenotypes).loc[X.index, "Group"]

model = nms.MultiscaleClassifier(hierarchy=atlas.hierarchy, random_state=0).fit(X, y)
print(model.findings().round(3).to_string(index=False))
print(model.variance_shares().round(2).to_string(index=False))

evaluation = nms.evaluate(model, X, y, cv=3)
print(evaluation.scores.query("metric == 'auc'").round(3).to_string(index=False))

nms.plot_findings(model, atlas, title="Simulated cohort").savefig("findings.png")
model.save("model.nc")
