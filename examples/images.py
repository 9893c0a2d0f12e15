"""Find a ring in simulated images, within a round mask. Volumes work the same way."""

import numpy as np
from scipy.ndimage import gaussian_filter

import neuromultiscale as nms

rng = np.random.default_rng(0)
radius = np.hypot(*(np.indices((32, 32)) - 15.5))
truth = 1.0 * ((radius > 5) & (radius < 10))
X = gaussian_filter(rng.standard_normal((300, 32, 32)), (0, 1, 1))
y = (X * truth).sum(axis=(1, 2)) + 2 * rng.standard_normal(300)

model = nms.VoronoiRegressor(mask=radius < 16, random_state=0).fit(X[:200], y[:200])
print(f"R2 on new subjects: {model.score(X[200:], y[200:]):.2f}")
nms.plot_image(model, title="Simulated images").savefig("images.png")
