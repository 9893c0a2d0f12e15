"""What a fitted model and its scores show, in sentences."""

import pandas as pd

from neuromultiscale.errors import counted, listing
from neuromultiscale.models.additive.changes import AVERAGE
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
    describe_overlaps,
    describe_signal,
    finding_unit,
    has_signal,
    list_findings,
)
from neuromultiscale.plotting.intervals import surest_first
from neuromultiscale.thresholds import ALPHA, AT_LEAST, INTERVAL

_MOST_RIVALS = 3


def describe_regions(model: MapModel) -> list[str]:
    lines = [f"A region is selected when the posterior probability of its sign is {AT_LEAST}."]
    for level, table in model.summary().groupby("level", sort=False):
        found = surest_first(table[table["selected"]])
        names = [f"{row.region} ({'+' if row.mean > 0 else '-'})" for row in found.itertuples()]
        count = f"{len(found) or 'none'} of {len(table):,} selected"
        lines.append(f"  {level}, {count}: {listing(names)}" if names else f"  {level}, {count}")
    meaning = model.interpretation()
    return [*lines, f"{meaning.sign} {meaning.regions}"]


def findings_heading(model: FindingsModel) -> str:
    count = model.findings()["finding"].nunique()
    if not count:
        return f"No findings: no focal effect has a posterior probability of {AT_LEAST}."
    unit = finding_unit(model)
    there_are = f"There {'is' if count == 1 else 'are'} {counted(count, 'finding')}."
    return f"{there_are} An effect is the {unit[0].lower()}{unit[1:]}."


def describe_finding(finding: list[NamedCandidate]) -> list[str]:
    """Return a sentence on the leading candidate, and one on its likeliest rivals if it has any."""
    leading, *rivals = finding
    of_class = "" if leading.label is None else f"Class {leading.label}, "
    sentences = [f"{of_class}{leading.place}: {leading.estimate}."]
    if rivals:
        names = (f"{each.class_beside(leading)}{each.place} at {each.percent}" for each in rivals)
        sentences.append(
            f"The probability that this candidate carries the effect is {leading.percent}. Its "
            f"{'rival is' if len(rivals) == 1 else 'rivals are'} {listing(names, _MOST_RIVALS)}."
        )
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
        f"credible interval {diffuse.lower:.0%} to {diffuse.upper:.0%}). The rest is focal, at "
        f"these levels: {levels}.",
    ]


def describe_multiscale_fit(model: MapModel) -> list[str]:
    if not has_findings(model):
        return describe_regions(model)
    findings = list_findings(model)
    lines = [findings_heading(model)]
    for number, finding in enumerate(findings, 1):
        leading, *rivals = describe_finding(finding)
        lines += [f"{number:>3}. {leading}", *(f"     {sentence}" for sentence in rivals)]
    if overlaps := describe_overlaps(findings):
        lines.append(overlaps)
    return lines + describe_shares(model)


def describe_changes(model: MonomerModel) -> list[str]:
    selected = model.summary().query("selected")
    rule = f"a posterior probability of {AT_LEAST} for its sign"
    if selected.empty:
        return [f"No covariate has an effect with {rule}."]
    unit = model.effect_unit()
    lines = [
        f"Each effect below has {rule}. It is the {unit[0].lower()}{unit[1:]}, with its {INTERVAL} "
        "credible interval."
    ]
    for row in selected.itertuples():
        start, end = (f"{at:.4g}" if isinstance(at, float) else at for at in (row.start, row.end))
        where = f"{end} against the average" if start == AVERAGE else f"from {start} to {end}"
        change = f"{row.mean:+.3g} ({row.lower:+.3g} to {row.upper:+.3g})"
        lines.append(f"  {row.covariate}, {where}: {change}")
    return lines


def describe_clusters(predictors: list[str], clusters: pd.DataFrame) -> list[str]:
    sentences = []
    for name in predictors:
        rows = clusters[clusters["predictor"] == name]
        up, down = (rows.loc[sign * rows["mean"] > 0, "size"].sum() for sign in (1, -1))
        found = (
            f"the effect is positive in {counted(up, 'selected voxel')} and negative in {down:,}, "
            f"in {counted(len(rows), 'cluster')}"
        )
        sentences.append(f"For {name}, {found if len(rows) else 'no voxel is selected'}.")
    rule = f"A voxel is selected when the posterior probability of its sign is {AT_LEAST}."
    return [*sentences, rule]


def describe_nodes(model: NetworkModel) -> list[str]:
    sentences = []
    by_predictor = model.summary().groupby("predictor", sort=False)
    for (name, nodes), p_value in zip(by_predictor, model.p_value_, strict=True):
        names = nodes[nodes["selected"]].sort_values("strength", ascending=False)["node"]
        found = f"The model selects {len(names)} of {len(nodes):,} nodes: {listing(names)}"
        if names.empty:
            highest = nodes["probability"].max()
            found = f"No node is selected, and the highest posterior probability is {highest:.2f}"
        sentences.append(f"{name}. For the network as a whole, p = {p_value:.3g}. {found}.")
        if names.empty and p_value < ALPHA:
            sentences.append(
                "The effect is too diffuse for the model, which underestimates it at each edge. "
                "Use the edge-wise estimates in the column `separate` of edges.tsv."
            )
    rule = (
        "A node is selected when the posterior probability that it is related to the predictor is "
        f"{AT_LEAST}."
    )
    return [*sentences, f"{rule} An edge effect is a {model.effect_unit().lower()}."]
