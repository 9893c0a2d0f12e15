"""What a fitted model and its scores show, in sentences."""

import pandas as pd

from neuromultiscale.errors import counted, listing
from neuromultiscale.models.core.interfaces import (
    FindingsModel,
    MapModel,
    MonomerModel,
    NetworkModel,
    has_findings,
)
from neuromultiscale.plotting.descriptions import (
    NamedCandidate,
    describe_each_class,
    describe_signal,
    finding_unit,
    has_signal,
    list_findings,
)
from neuromultiscale.plotting.intervals import surest_first
from neuromultiscale.thresholds import AT_LEAST, INTERVAL, OR_MORE, SELECTION_THRESHOLD

_MOST_RIVALS = 3


def describe_regions(model: MapModel) -> list[str]:
    lines = [f"Selected regions (sign probability {AT_LEAST}):"]
    for level, table in model.summary().groupby("level", sort=False):
        found = surest_first(table[table["selected"]])
        names = [f"{row.region} ({'+' if row.mean > 0 else '-'})" for row in found.itertuples()]
        lines.append(f"  {level}, {len(found)} of {len(table):,}: {listing(names) or '-'}")
    meaning = model.interpretation()
    return [*lines, f"{meaning.sign} {meaning.regions}"]


def findings_heading(model: FindingsModel) -> str:
    count = model.findings()["finding"].nunique()
    if not count:
        return f"No findings: no focal effect has probability {OR_MORE}."
    unit = finding_unit(model)
    return f"{counted(count, 'finding')}. An effect is the {unit[0].lower()}{unit[1:]}."


def describe_finding(finding: list[NamedCandidate]) -> list[str]:
    """Return a sentence on the leading candidate, and one on its likeliest rivals if it has any."""
    leading, *rivals = finding
    of_class = "" if leading.label is None else f"Class {leading.label}, "
    sentences = [f"{of_class}{leading.place}: {leading.estimate}."]
    if rivals:
        names = (f"{rival.class_beside(leading)}{rival.place} {rival.percent}" for rival in rivals)
        named = listing(names, _MOST_RIVALS)
        sentences.append(f"It is the one with probability {leading.percent}. Rivals: {named}.")
    return sentences


def describe_shares(model: FindingsModel) -> list[str]:
    """Say whether the signal is spread out. Without one, the shares would only repeat the prior."""
    if not has_signal(model):
        return [describe_signal(model)]
    if model.by_class():
        return describe_each_class(model, lambda of_class: " ".join(describe_shares(of_class)))
    *focal, diffuse = model.variance_shares().itertuples()
    levels = ", ".join(f"{row.level} ({row.share:.0%})" for row in focal)
    return [
        describe_signal(model),
        f"Of the variance that the maps explain, {diffuse.share:.0%} is diffuse ({INTERVAL} "
        f"interval {diffuse.lower:.0%} to {diffuse.upper:.0%}). Focal shares: {levels}.",
    ]


def describe_multiscale_fit(model: MapModel) -> list[str]:
    if not has_findings(model):
        return describe_regions(model)
    lines = [findings_heading(model)]
    for number, finding in enumerate(list_findings(model), 1):
        leading, *rivals = describe_finding(finding)
        lines += [f"{number:>3}. {leading}", *(f"     {sentence}" for sentence in rivals)]
    return lines + describe_shares(model)


def describe_changes(model: MonomerModel) -> list[str]:
    selected = model.summary().query("selected")
    lines = [f"Main changes (sign probability {AT_LEAST}):{' none' if selected.empty else ''}"]
    for row in selected.itertuples():
        start, end = (f"{at:.4g}" if isinstance(at, float) else at for at in (row.start, row.end))
        change = f"{row.mean:+.3g} ({row.lower:.3g} to {row.upper:.3g})"
        lines.append(f"  {row.covariate}, from {start} to {end}: {change}")
    return lines


def describe_clusters(predictors: list[str], clusters: pd.DataFrame) -> list[str]:
    sentences = []
    for name in predictors:
        rows = clusters[clusters["predictor"] == name]
        up, down = (rows.loc[sign * rows["mean"] > 0, "size"].sum() for sign in (1, -1))
        found = f"{up:,} voxels rise and {down:,} fall, in {counted(len(rows), 'cluster')}"
        sentences.append(f"{name}: {found if len(rows) else 'no voxel has a sure effect'}.")
    return sentences


def describe_nodes(model: NetworkModel) -> list[str]:
    sentences = []
    by_predictor = model.summary().groupby("predictor", sort=False)
    for (name, nodes), p_value in zip(by_predictor, model.p_value_, strict=True):
        names = nodes[nodes["selected"]].sort_values("strength", ascending=False)["node"]
        found = f"{len(names)} of {len(nodes):,} nodes have probability {OR_MORE}: {listing(names)}"
        if names.empty:
            highest = nodes["probability"].max()
            found = f"No node has probability {SELECTION_THRESHOLD}: the highest is {highest:.2f}"
        sentences.append(f"{name}. For the network as a whole, p = {p_value:.3g}. {found}.")
        if names.empty and p_value < 0.05:
            problem = "That effect is too diffuse for the model, whose edge effects understate it."
            sentences.append(f"{problem} Read the column `separate` of edges.tsv.")
    return [*sentences, f"An edge effect is a {model.effect_unit().lower()}."]
