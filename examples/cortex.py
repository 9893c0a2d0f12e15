"""Learn regions on the cortex of a simulated cohort, with no atlas in the fit. Needs no network."""

import tempfile

import neuromultiscale as nms

atlas = nms.load_atlas("glasser360")  # To plant effects, and afterwards to name what is found.

with tempfile.TemporaryDirectory() as folder:
    cohort = nms.simulate_hcp(f"{folder}/simulated", atlas, n_subjects=200)
    maps = nms.load_hcp(cohort.root, task="social", contrast="TOM-RANDOM")
    X, layout = nms.tensorize(maps, "flat", size=(46, 120))  # Or "surface", for every vertex.
    y = nms.load_phenotypes(cohort.phenotypes).loc[X.index, "Score"]

model = nms.VoronoiRegressor(coords=layout.coords, regions=layout.regions(atlas), random_state=0)
model.fit(X, y)
print(model.level_summary().round(3).to_string(index=False))
print(model.summary().query("level == 'sublobe' and selected").to_string(index=False))

nms.plot_levels(model, layout, surface="flat", title="Simulated cohort").savefig("cortex.png")
layout.save_maps(model.level_coef_ | {"total": model.coef_}, "cortex.dscalar.nii")
