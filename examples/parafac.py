"""Find two patches in simulated images with PARAFAC regression. Volumes work the same way."""

import numpy as np
from scipy.ndimage import gaussian_filter

import neuromultiscale as nms

rng = np.random.default_rng(0)
truth = np.zeros((24, 24))
truth[3:10, 4:12], truth[14:21, 13:20] = 1, -1
X = gaussian_filter(rng.standard_normal((220, 24, 24)), (0, 1, 1))
y = (X * truth).sum(axis=(1, 2)) + 2 * rng.standard_normal(220)

model = nms.ParafacRegressor(rank=4, random_state=0).fit(X[:120], y[:120])
print(f"R2 on new subjects: {model.score(X[120:], y[120:]):.2f}")
nms.plot_image(model, title="Simulated images").savefig("parafac.png")
