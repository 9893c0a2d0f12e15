"""The low-rank models beside their peers: python benchmarks low_rank [PART]."""

import tempfile
import time
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from measure import data_folder, run, whole_process
from nilearn.glm.first_level import FirstLevelModel
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import neuromultiscale as nms
from neuromultiscale.datasets import problems
from neuromultiscale.datasets.responses import REPETITION_TIME, connectomes, fmri_run

warnings.simplefilter("ignore")
SEEDS = range(11, 14)


def coverage(model, truth, among=True):
    """Of all the entries, and of those that are not zero."""
    lower, upper = np.reshape(model.coef_interval(), (2, *truth.shape))
    covered, among = (lower <= truth) & (truth <= upper), among & np.isfinite(lower)
    return {"coverage": covered[among].mean(), "not zero": covered[among & (truth != 0)].mean()}


def show(name, rows):
    means = pd.DataFrame(rows).mean()
    print(name, "|", ", ".join(f"{key} {value:.5g}" for key, value in means.items()), flush=True)


def _parafac(problem, **settings):
    start = time.process_time()
    model = nms.ParafacRegressor(random_state=0, **settings).fit(problem.X, problem.y)
    return {
        "CPU s": time.process_time() - start,
        "MSE of B": ((model.coef_ - problem.truth) ** 2).mean(),
        "test MSE": ((model.predict(problem.X_test) - problem.y_test) ** 2).mean(),
        **coverage(model, problem.truth),
        **model.diagnostics_,
    }


def tensorly():
    """Its CP regression on the image problem, tuned on the true coefficients."""
    from tensorly.regression import CPRegressor

    problem, errors = problems.image(), {}
    for rank in (2, 3, 5, 8, 12):
        for ridge in (100, 1000, 10_000, 30_000, 100_000):
            peer = CPRegressor(rank, reg_W=ridge, random_state=0, verbose=0)
            coef = peer.fit(problem.X, problem.y).weight_tensor_
            errors[rank, ridge] = ((coef - problem.truth) ** 2).mean()
    print("tensorly: rank and ridge", best := min(errors, key=errors.get), f"{errors[best]:.4f}")
    print(f"At rank 3 and ridge 100: {errors[3, 100]:.4f}", flush=True)


def images():
    """PARAFAC on the same problem, and on two others."""
    problem = problems.image()
    show("rank 10", [_parafac(problem)])
    show("rank 20", [_parafac(problem, rank=20)])
    show("smooth=False, 1,000 draws", [_parafac(problem, smooth=False, n_draws=1000)])
    show("noise variance 10,000", [_parafac(problems.image(noise=100))])
    show("20 x 20 x 20", [_parafac(problems.volume())])


def _nifti(scans):
    image = nib.Nifti1Image(np.moveaxis(scans, 0, -1), np.diag([3, 3, 3, 1]))
    image.header.set_zooms((3, 3, 3, REPETITION_TIME))
    return image


def _first_level(simulated):
    """Its least error and its highest AUC, each at the smoothing that is best for it."""
    bold, truth, errors, aucs = _nifti(simulated.Y), simulated.truth, [], []
    for fwhm in (None, 3, 4.5, 6, 7.5, 9, 12, 15):
        peer = FirstLevelModel(smoothing_fwhm=fwhm, signal_scaling=False, mask_img=False)
        peer.fit(bold, design_matrices=simulated.X.assign(constant=1.0))
        maps = peer.compute_contrast("task", output_type="all")
        errors.append(((maps["effect_size"].get_fdata() - truth) ** 2).mean())
        aucs.append(roc_auc_score(truth.ravel() != 0, abs(maps["z_score"].get_fdata().ravel())))
    return {"nilearn's MSE": min(errors), "nilearn's AUC": max(aucs)}


def _activation(simulated):
    model = nms.TensorResponseRegressor(random_state=0).fit(simulated.X, simulated.Y)
    active, sure = simulated.truth.ravel() != 0, model.sign_probability().ravel()
    return {
        "MSE": ((model.coef_[0] - simulated.truth) ** 2).mean(),
        "AUC": roc_auc_score(active, sure),
        **_first_level(simulated),
        "found": (sure[active] >= 0.95).mean(),
        "false share": (~active[sure >= 0.95]).mean(),
        **coverage(model, simulated.truth),
        "AR": model.ar_,
        "converged": model.converged_,
    }


def activation():
    """Simulated runs of 32 x 32 x 32 x 200, against nilearn's FirstLevelModel."""
    kinds = [{}, {"effect": 0.25}, {"effect": 1}, {"smoothness": 2.5}, {"networks": 5}]
    for kind in kinds:
        rows = [_activation(fmri_run(seed, **kind)) for seed in SEEDS]
        show(kind, [row | {"wins in AUC": row["AUC"] > row["nilearn's AUC"]} for row in rows])


def no_activation():
    """Simulated runs of 24 x 24 x 24 x 200 with no effect: how many of ten select a voxel."""
    for kind in [{}, {"smoothness": 2.5}, {"networks": 5}]:
        runs = (fmri_run(seed, 24, effect=0, **kind) for seed in range(11, 21))
        models = (nms.TensorResponseRegressor(random_state=0).fit(own.X, own.Y) for own in runs)
        print(kind, [int(model.summary()["size"].sum()) for model in models], flush=True)


def _network(cohort):
    model = nms.NetworkResponseRegressor(random_state=0).fit(cohort.X, cohort.Y)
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
        "converged": model.converged_,
    }


def networks():
    """Simulated networks of 68 nodes and 100 subjects, against edgewise tests with FDR."""
    kinds = [{}, {"effect": 0.3}, {"effect": 0.4, "binary": True}, {"effect": 0.3, "shared": 0.3}]
    for kind in kinds:
        show(kind, [_network(connectomes(seed, **kind)) for seed in range(11, 21)])


def real():
    """HCP's binary structural connectomes and sex, and with sex permuted."""
    cohort = nms.load_connectomes(data_folder() / "cohorts/hcp_desikan68_connectomes.npz")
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
    shuffles = (sex.sample(frac=1, random_state=seed) for seed in range(20))
    highest = [np.nanmax(model.fit(own, cohort.matrices).node_probability_) for own in shuffles]
    print("Permuted, each fit's highest probability:", np.sort(highest).round(2))


_LARGE_PARAFAC = """
import numpy as np, neuromultiscale as nms
from scipy.ndimage import gaussian_filter
rng, X = np.random.default_rng(0), np.empty((250, 64, 64, 64), np.float32)
for own in X:
    own[:] = gaussian_filter(rng.standard_normal(own.shape), 3)
truth = 1.0 * (((np.indices((64, 64, 64)) - 20) ** 2).sum(axis=0) < 100)
y = np.array([(own * truth).sum() for own in X])
y += 0.3 * y.std() * rng.standard_normal(250)
model = nms.ParafacRegressor(random_state=0).fit(X[:150], y[:150])
r = np.corrcoef(model.coef_.ravel(), truth.ravel())[0, 1]
print(f"r with the truth {r:.2f}, test R2 {model.score(X[150:], y[150:]):.2f}", model.diagnostics_)
"""


def large_parafac():
    """150 simulated subjects of 64 x 64 x 64, in a process that also holds 100 to test on."""
    whole_process(["-c", _LARGE_PARAFAC], Path.cwd())


def large_responses():
    """The commands, from files to the report: 64 x 64 x 64 x 200, and 333 nodes by 500 subjects."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, simulated, cohort = Path(scratch), fmri_run(11, 64), connectomes(11, 333, 500, 0.05)
        _nifti(simulated.Y).to_filename(folder / "bold.nii")
        simulated.events.to_csv(folder / "events.csv", index=False)
        np.savez(folder / "all.npz", Y=cohort.Y, subject=range(500))
        cohort.X.to_csv(folder / "people.csv", index_label="subject")
        truth, related = simulated.truth, cohort.related
        del simulated, cohort
        for command in (
            "activation bold.nii --events events.csv --out maps",
            "connectome all.npz --phenotypes people.csv --predictors score --out nodes",
        ):
            whole_process(["-m", "neuromultiscale", *command.split()], folder)
        found = nib.load(folder / "maps/coefficients.nii.gz").get_fdata().ravel()
        chance = pd.read_csv(folder / "nodes/nodes.tsv", sep="\t")["probability"]
        print(f"The map's r with the truth is {np.corrcoef(found, truth.ravel())[0, 1]:.3f}.")
        print(f"Node AUC is {roc_auc_score(related, chance):.3f}.")


if __name__ == "__main__":
    run(tensorly, images, activation, no_activation, networks, real, large_parafac, large_responses)
