"""Map the activation in a simulated fMRI run, from a NIfTI image and BIDS events."""

import nibabel as nib
import numpy as np

import neuromultiscale as nms
from neuromultiscale.datasets.responses import fmri_run

events, _, scans, truth = fmri_run(seed=0, side=20)
nib.save(nib.Nifti1Image(np.moveaxis(scans, 0, -1), np.diag([3, 3, 3, 1])), "simulated_bold.nii")
events.to_csv("simulated_events.tsv", sep="\t", index=False)

run = nms.load_run("simulated_bold.nii", "simulated_events.tsv", tr=2)
model = nms.TensorResponseRegressor(mask=run.mask, covariates=run.covariates, random_state=0)
model.fit(run.X, run.Y)
print(model.summary().round(2).to_string(index=False))
nms.plot_activation(model, run, title="A simulated run").savefig("activation.png")
