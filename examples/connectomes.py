"""Find the nodes of simulated connectomes that relate to a score, and draw them on the brain."""

import neuromultiscale as nms
from neuromultiscale.datasets.responses import connectomes

atlas = nms.load_atlas("glasser360")
X, Y, truth = connectomes(seed=0, n_nodes=90, effect=0.25)

model = nms.NetworkResponseRegressor(nodes=atlas.parcels[::4], random_state=0).fit(X, Y)
print(model.summary().query("selected").round(2).to_string(index=False))
nms.plot_nodes(model, atlas, title="Simulated connectomes").savefig("nodes.png")
nms.plot_edges(model, atlas).savefig("edges.png")
nms.plot_network(model).savefig("connectomes.png")
