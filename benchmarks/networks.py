"""The network model beside its peers: python benchmarks networks [PART]."""

import time
import warnings

import numpy as np
import pandas as pd
from measure import coverage, data_folder, run, show
from scipy import stats
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import neuromultiscale as nms
from neuromultiscale.datasets.responses import connectomes
from neuromultiscale.models.response.design import ResponseDesign
from neuromultiscale.models.response.edges import regress_edges

warnings.simplefilter("ignore")
SHORT_CHAINS = {"n_chains": 2, "n_draws": 100, "random_state": 0, "n_jobs": 1, "progress": False}


def _network(cohort):
    model = nms.NetworkResponseRegressor(**SHORT_CHAINS).fit(cohort.X, cohort.Y)
    edges, q = ~np.tri(len(cohort.truth), dtype=bool), np.ones(cohort.truth.shape)
    p = stats.pearsonr(cohort.X.to_numpy(), cohort.Y[:, edges], axis=0).pvalue
    q[edges] = stats.false_discovery_control(np.nan_to_num(p, nan=1))
    least, chance = np.minimum(q, q.T).min(axis=1), model.node_probability_[0]
    return {
        "AUC": roc_auc_score(cohort.related, chance),
        "edgewise AUC": roc_auc_score(cohort.related, -least),
        "found": (chance[cohort.related] >= 0.95).mean(),
        "edgewise found": (least[cohort.related] <= 0.05).mean(),
        "false nodes": (chance[~cohort.related] >= 0.95).sum(),
        "edgewise false": (least[~cohort.related] <= 0.05).sum(),
        **coverage(model, cohort.truth, edges),
    }


def simulated():
    """Simulated networks of 68 nodes and 100 subjects, against edgewise tests with FDR."""
    kinds = [{}, {"effect": 0.3}, {"effect": 0.4, "binary": True}, {"effect": 0.3, "shared": 0.3}]
    for kind in kinds:
        show(kind, [_network(connectomes(seed, **kind)) for seed in range(11, 16)])


def _hcp():
    return nms.load_connectomes(data_folder() / "cohorts/hcp_desikan68_connectomes.npz")


def _pattern(kind, varies, rng):
    """Choose the edges that get an effect, among those that vary between subjects."""
    if kind == "scattered":
        return np.isin(np.arange(varies.size), rng.choice(np.flatnonzero(varies), 20, False))
    is_chosen = rng.permutation(68) < {"subnetwork": 12, "hub": 1, "none": 0}[kind]
    joins = np.logical_or if kind == "hub" else np.logical_and
    return squareform(joins.outer(is_chosen, is_chosen), checks=False) & varies


def _plant(edges, kind, effect, rng):
    """Make a random half patients, and remove edges of theirs so that log odds fall by `effect`."""
    share = edges.mean(axis=0)
    truth = -effect * _pattern(kind, (share > 0) & (share < 1), rng)
    is_patient = rng.permutation(len(edges)) % 2 == 1
    survival = expit(logit(share) + truth) / share.clip(1e-9)
    is_lost = is_patient[:, None] & (rng.random(edges.shape) > survival)
    return is_patient, edges * ~is_lost, truth


def _t_scores(labels, edges):
    """Compare two groups at each edge, for each row of `labels`."""
    r = stats.zscore(labels, axis=1) @ stats.zscore(edges) / len(edges)
    return r * np.sqrt((len(edges) - 2) / (1 - r**2))


def _component_sizes(is_over, in_use):
    """Count the edges in each node's connected component."""
    graph = np.zeros(in_use.size)
    graph[in_use] = is_over
    graph = squareform(graph)
    component = connected_components(graph, directed=False)[1]
    return np.bincount(component, graph.sum(axis=1) / 2)[component]


def _network_based_statistic(is_patient, edges, in_use, rng):
    """Find each node's p value, from components of edges with |t| > 2.5 (Zalesky et al. 2010)."""
    labels = np.vstack([is_patient, rng.permuted(np.tile(is_patient, (499, 1)), axis=1)])
    is_over = abs(_t_scores(1.0 * labels, edges[:, in_use])) > 2.5
    sizes = np.array([_component_sizes(row, in_use) for row in is_over])
    return (sizes.max(axis=1)[:, None] >= sizes[0]).mean(axis=0)


def _log_odds_ratios(is_patient, edges):
    """Return Haldane's estimate at each edge, and its standard error."""
    groups = edges[is_patient], edges[~is_patient]
    counts = np.array([(group == value).sum(axis=0) for group in groups for value in (1, 0)]) + 0.5
    return [1, -1, -1, 1] @ np.log(counts), np.sqrt((1 / counts).sum(axis=0))


def _node_scores(is_selected, truth):
    is_related = squareform(truth).any(axis=1)
    return {
        "nodes found": is_selected[is_related].mean(),
        "false nodes": is_selected[~is_related].sum(),
        "any node": is_selected.any(),
    }


def _edge_scores(mean, lower, upper, is_selected, truth):
    is_planted = truth != 0
    return {
        "edges found": is_selected[is_planted].mean(),
        "false edges": is_selected[~is_planted].sum(),
        "squared error": ((mean - truth) ** 2).sum(),
        "that of zeros": (truth**2).sum(),
        "effect kept": (mean[is_planted] / truth[is_planted]).mean(),
        "covered": ((lower <= truth) & (truth <= upper))[is_planted].mean(),
    }


def _planted(edges, kind, effect, seed):
    rng = np.random.default_rng(seed)
    is_patient, edges, truth = _plant(edges, kind, effect, rng)
    networks = np.array([squareform(row) for row in edges])
    times = [time.process_time()]

    model = nms.NetworkResponseRegressor(**SHORT_CHAINS)
    model.fit(pd.DataFrame({"patient": 1.0 * is_patient}), networks)
    in_use = np.isfinite(squareform(model.coef_sd()[0], checks=False))
    table = model.edge_summary()[["mean", "lower", "upper", "selected"]]
    ours = _node_scores(model.summary()["selected"].to_numpy(), truth * in_use)
    ours |= _edge_scores(*(table[name].to_numpy() for name in table), truth[in_use])
    ours["network p <= 0.05"] = model.p_value_[0] <= 0.05
    times.append(time.process_time())

    t = _t_scores(1.0 * is_patient[None], edges[:, in_use])[0]
    is_found = np.zeros(in_use.size, bool)
    is_found[in_use] = stats.false_discovery_control(2 * stats.t.sf(abs(t), len(edges) - 2)) <= 0.05
    mean, error = _log_odds_ratios(is_patient, edges[:, in_use])
    bounds = mean - 1.96 * error, mean + 1.96 * error
    edgewise = _node_scores(squareform(is_found).any(axis=1), truth * in_use)
    edgewise |= _edge_scores(mean * is_found[in_use], *bounds, is_found[in_use], truth[in_use])
    times.append(time.process_time())

    p_values = _network_based_statistic(is_patient, edges, in_use, rng)
    components = _node_scores(p_values <= 0.05, truth * in_use)
    times.append(time.process_time())
    scores = pd.DataFrame({"ours": ours, "edgewise": edgewise, "NBS": components}).T
    return scores.astype(float).assign(**{"CPU seconds": np.diff(times)})


def planted():
    """Effects planted on HCP's real binary networks, beside edgewise tests with FDR, and NBS."""
    edges = np.array([squareform(matrix, checks=False) for matrix in _hcp().matrices])
    kinds = {"subnetwork": (1, 1.5, 2), "hub": (1, 2), "scattered": (2, 3), "none": (0,)}
    for kind, effects in kinds.items():
        for effect in effects:
            seeds = range(11, 19 if effect else 31)
            scores = pd.concat(_planted(edges, kind, effect, seed) for seed in seeds)
            print(
                f"{kind}, {effect}", scores.groupby(level=0).mean().round(2).to_string(), sep="\n"
            )


def no_effect():
    """The whole network's p value alone, for 400 random halves of the real networks."""
    edges = np.array([squareform(matrix, checks=False) for matrix in _hcp().matrices])
    p_values = []
    for seed in range(11, 411):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"patient": 1.0 * _plant(edges, "none", 0, rng)[0]})
        design = ResponseDesign.learn(X, [], are_subjects=True)
        p_values.append(regress_edges(edges, design, True, rng).p_values[0])
    print(f"p <= 0.05 in {np.less_equal(p_values, 0.05).sum()} of {len(p_values)}")


def real():
    """HCP's binary structural connectomes and sex."""
    cohort = _hcp()
    people = nms.load_phenotypes(data_folder() / "cohorts/hcp_unrestricted.csv")
    sex, model = (
        people.loc[cohort.subjects, ["Gender"]],
        nms.NetworkResponseRegressor(random_state=0),
    )
    nodes = model.fit(sex, cohort.matrices).summary()
    for seed in (1, 2):
        other = clone(model).set_params(random_state=seed).fit(sex, cohort.matrices).summary()
        gap = (other["probability"] - nodes["probability"]).abs().max()
        print(
            f"Seed {seed}: {other['selected'].sum()} selected, and probabilities within {gap:.2f}"
        )
    print(nodes[["probability", "chain_gap"]].max().to_dict(), nodes["selected"].sum(), "selected")
    print(model.diagnostics_, f"inflation {model.inflation_:.2f}, p = {model.p_value_[0]}")
    edges = model.edge_summary()
    print(edges["selected"].sum(), "edges, and by FDR", (edges["separate_p_fdr"] <= 0.05).sum())


if __name__ == "__main__":
    run(simulated, planted, no_effect, real)
