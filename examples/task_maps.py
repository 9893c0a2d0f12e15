"""From an HCP folder to a figure, on a simulated cohort. Needs no network.

For real data, give `load_hcp` your HCP folder, and `load_phenotypes` your table.
"""

import tempfile

from sklearn.model_selection import cross_val_score

import neuromultiscale as nms

atlas = nms.load_atlas("glasser360")

with tempfile.TemporaryDirectory() as folder:
    cohort = nms.simulate_hcp(f"{folder}/simulated", atlas, n_subjects=200)
    maps = nms.load_hcp(cohort.root, task="social", contrast="TOM-RANDOM")
    X = nms.parcellate(maps, atlas)
    y = nms.load_phenotypes(cohort.phenotypes).loc[X.index, "Group"]

model = nms.MultiscaleClassifier(hierarchy=atlas.hierarchy, random_state=0).fit(X, y)
print(model.summary().query("selected").round(3).to_string(index=False))

auc = cross_val_score(model, X, y, cv=3, scoring="roc_auc")
print(f"Cross-validated AUC on simulated data: {auc.mean():.2f}")

nms.plot_levels(model, atlas, title="Simulated cohort").savefig("levels.png")
model.save("model.nc")
