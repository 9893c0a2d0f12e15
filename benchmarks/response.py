"""The response models beside their peers: python benchmarks response [PART]."""

import tempfile
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from measure import coverage, data_folder, run, show, whole_process
from nilearn.glm.first_level import FirstLevelModel
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import neuromultiscale as nms
from neuromultiscale.datasets.responses import REPETITION_TIME, connectomes, fmri_run

warnings.simplefilter("ignore")
SEEDS = range(11, 14)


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


def large():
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
    run(activation, no_activation, networks, real, large)
