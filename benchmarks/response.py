"""The response models beside their peers: python benchmarks response [PART]."""

import tempfile
import warnings
from itertools import permutations
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from measure import coverage, data_folder, run, show
from nilearn.glm.first_level import FirstLevelModel
from scipy import stats
from sklearn.metrics import roc_auc_score
from timing import cpu_seconds, time_process

import neuromultiscale as nms
from neuromultiscale.datasets.responses import REPETITION_TIME, connectomes, fmri_run
from neuromultiscale.models.response import scans
from neuromultiscale.models.response.design import ResponseDesign

warnings.simplefilter("ignore")


def _nifti(volumes):
    image = nib.Nifti1Image(np.moveaxis(volumes, 0, -1), np.diag([3, 3, 3, 1]))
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
        show(kind, [_activation(fmri_run(11, **kind))])


def no_activation():
    """Simulated runs of 24 x 24 x 24 x 200 with no effect: how many of five select a voxel."""
    for kind in [{}, {"smoothness": 2.5}, {"networks": 5}]:
        runs = (fmri_run(seed, 24, effect=0, **kind) for seed in range(11, 16))
        models = (nms.TensorResponseRegressor(random_state=0).fit(own.X, own.Y) for own in runs)
        print(kind, [int(model.summary()["size"].sum()) for model in models], flush=True)


def _haxby():
    """Return the twelve runs' files, the runs, and the voxels that vary in all of them."""
    stems = [data_folder() / f"task/haxby/run-{number:02}" for number in range(1, 13)]
    files = [
        [f"{stem}_{end}" for end in ("bold.nii.gz", "events.tsv", "motion.txt")] for stem in stems
    ]
    runs = [nms.load_run(bold, events, confounds=motion) for bold, events, motion in files]
    return files, runs, np.all([own.Y.std(axis=0) > 0 for own in runs], axis=0)


def _peer_maps(own, mask, fwhm):
    """Return nilearn's effect of each condition."""
    images = (
        nib.Nifti1Image(each, own.grid.affine) for each in (np.moveaxis(own.Y, 0, -1), 1.0 * mask)
    )
    bold, inside = images
    peer = FirstLevelModel(smoothing_fwhm=fwhm, signal_scaling=False, mask_img=inside)
    peer.fit(bold, design_matrices=own.X.assign(constant=1.0))
    effects = (peer.compute_contrast(name, output_type="effect_size") for name in own.conditions)
    return [effect.get_fdata()[mask] for effect in effects]


def _fit(own, mask, **settings):
    model = nms.TensorResponseRegressor(mask=mask, covariates=own.covariates, random_state=0)
    return model.set_params(**settings).fit(own.X, own.Y)


def _agreement(maps, others):
    """Both are (runs, contrasts, voxels). Return the mean correlation and squared difference."""
    return stats.pearsonr(maps, others, axis=-1).statistic.mean(), ((maps - others) ** 2).mean()


def haxby():
    """Each of Haxby's real runs alone, against nilearn's unsmoothed mean of the other eleven."""
    files, runs, mask = _haxby()
    smoothings = (None, 4, 6, 7, 8, 9, 10, 12)
    peers = {fwhm: np.array([_peer_maps(own, mask, fwhm) for own in runs]) for fwhm in smoothings}
    others = (peers[None].sum(axis=0) - peers[None]) / 11
    _fit(runs[0], mask)
    print(f"CPU seconds, at most: {max(cpu_seconds(_fit, own, mask) for own in runs):.2f}")
    models = [_fit(own, mask) for own in runs]
    ours = np.array([model.coef_[:, mask] for model in models])
    single = dict(zip(runs[0].conditions, np.eye(8), strict=True))
    pairs = {f"{a} - {b}": single[a] - single[b] for a, b in permutations(single, 2)}
    sets = {name: [pairs[name]] for name in ("house - face", "house - scrambledpix", "face - cat")}
    sets |= {"All pairs": list(pairs.values()), "Each condition": list(single.values())}
    for name, weights in sets.items():
        target = np.array(weights) @ others
        scores = {fwhm: _agreement(weights @ maps, target) for fwhm, maps in peers.items()}
        best = max(scores, key=lambda fwhm: scores[fwhm][0])
        rows = {"ours": _agreement(weights @ ours, target), f"nilearn at {best}": scores[best]}
        rows |= {"unsmoothed": scores[None], "zeros": (np.nan, (target**2).mean())}
        if name in pairs:
            asked = (nms.load_run(*own[:2], confounds=own[2], contrasts=name) for own in files)
            maps = np.array([_fit(own, mask).coef_[:, mask] for own in asked])
            rows["ours, as a contrast"] = _agreement(maps, target)
        print(name, {label: np.round(row, 3).tolist() for label, row in rows.items()})
    is_selected = np.array([model.sign_probability()[:, mask] >= 0.95 for model in models])
    agrees = (ours * others)[is_selected] > 0
    print(f"Selected: {is_selected.mean():.3f}. With the others' sign: {agrees.mean():.2f}.")


def haxby_low_rank():
    """House minus face in each real run without the field, and why that fails."""
    files, runs, mask = _haxby()
    house, face = map(runs[0].conditions.index, ("house", "face"))
    peers = np.array([_peer_maps(own, mask, None) for own in runs])
    differences = peers[:, house] - peers[:, face]
    others = (differences.sum(axis=0) - differences) / 11
    asked = [nms.load_run(*own[:2], confounds=own[2], contrasts="house - face") for own in files]
    models = [_fit(own, mask, smooth=False) for own in asked]
    print(np.round(_agreement(np.array([model.coef_[0, mask] for model in models]), others), 3))
    print("Inflation:", np.round([model.inflation_ for model in models], 1))
    shares = []
    sizes = []
    for own, other in zip(asked, others, strict=True):
        design = ResponseDesign.learn(own.X, own.covariates, are_subjects=False)
        fits = scans.regress_scans(own.Y, design, mask.ravel())
        problem = scans.set_up(*fits, design, mask.shape, np.random.default_rng(0))
        z = other / problem.units[0] * np.sqrt(problem.precision[0, mask.ravel()])
        shares.append(1 - (problem.without_patterns(z) ** 2).sum() / (z**2).sum())
        sizes.append(np.median(abs(z)))
    print(f"Of the others' map, the patterns hold {np.mean(shares):.2f}.")
    print(f"Its median size is {np.mean(sizes):.2f} of one run's standard errors.")


def haxby_halves():
    """House minus face from six real runs at once, against the other six."""
    files, runs, mask = _haxby()
    house, face = map(runs[0].conditions.index, ("house", "face"))
    peers = {}
    for fwhm in (None, 4, 6, 8):
        maps = np.array([_peer_maps(own, mask, fwhm) for own in runs])
        peers[fwhm] = (maps[:, house] - maps[:, face]).reshape(6, 2, -1).mean(axis=0)
    ours = []
    for half in (files[::2], files[1::2]):
        bold, events, motion = zip(*half, strict=True)
        model = _fit(nms.load_run(bold, events, confounds=motion, contrasts="house - face"), mask)
        ours.append(model.coef_[0, mask])
        print("Low rank:", model.low_rank_, "selected:", model.summary()["size"].sum())
    for name, maps in (peers | {"ours": np.array(ours), "zeros": 0 * peers[None]}).items():
        print(name, np.round(_agreement(maps, peers[None][::-1]), 3))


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
            print(time_process(["-m", "neuromultiscale", *command.split()], folder), flush=True)
        found = nib.load(folder / "maps/coefficients.nii.gz").get_fdata().ravel()
        chance = pd.read_csv(folder / "nodes/nodes.tsv", sep="\t")["probability"]
        print(f"The map's r with the truth is {np.corrcoef(found, truth.ravel())[0, 1]:.3f}.")
        print(f"Node AUC is {roc_auc_score(related, chance):.3f}.")


if __name__ == "__main__":
    run(activation, no_activation, haxby, haxby_low_rank, haxby_halves, large)
