"""Findings and shares of variance, in the words that figures, the console and reports share."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import NamedTuple

import pandas as pd

from neuromultiscale.atlas.builtin import BUILTIN, read_hierarchy
from neuromultiscale.errors import counted
from neuromultiscale.hierarchy import SIDE_NAMES, named_sides, side_of_word
from neuromultiscale.models.core.interfaces import FindingsModel, has_findings
from neuromultiscale.models.core.outcomes import CLASS
from neuromultiscale.plotting.tables import maps_of_regions, without_map
from neuromultiscale.several_maps import MAP_LEVEL
from neuromultiscale.thresholds import AT_LEAST, INTERVAL, SELECTION_THRESHOLD

OWN_UNITS = "Each map has its own unit, so coefficients cannot be compared between maps."

# The prior already favours some signal, so under noise its probability can come near 0.95.
_SURE_OF_SIGNAL = 0.99
MOST_TO_LOCATE = 15  # A finding with more candidates says little about where its effect is.
_NO_OWN_EFFECT = (
    "No effect is detected for this class, though those of other classes may distinguish it."
)


class NamedCandidate(NamedTuple):
    """One candidate of a finding: a region, or a region and its homologue."""

    level: str
    regions: list[str]
    side: str  # It is empty if the hierarchy does not start with hemispheres.
    sign: int
    share: float
    probability: float
    effect: float
    lower: float
    upper: float
    borrows_level: bool = False  # As the basal ganglia do, which are at the level of the lobes.
    map_name: str = ""  # It is empty if the model has one map.
    label: Hashable = None  # Of the class, if each has its own findings.
    net_sign: str = ""  # Of each region's total coefficient, if it overlaps a wider finding.

    @property
    def name(self) -> str:
        return " and ".join(self.regions)

    @property
    def place(self) -> str:
        """Its name, with its level, its side and any net sign."""
        level = f"{self.level} level" if self.borrows_level else self.level
        if self.map_name and self.level == MAP_LEVEL:
            level = "whole map"
        net = self.net_sign and f"net sign {self.net_sign}"
        return f"{self.name} ({', '.join(filter(None, [level, self.side, net]))})"

    def class_beside(self, leading: "NamedCandidate") -> str:
        """Name its class and its sign, if the leading candidate is of another class."""
        if self.label == leading.label:
            return ""
        return f"class {self.label} ({'+' if self.sign > 0 else '-'}), "

    @property
    def percent(self) -> str:
        """Its share. A rival that is listed is never impossible, so it is not rounded to zero."""
        return "<1%" if self.share < 0.01 else f"{self.share:.0%}"

    @property
    def estimate(self) -> str:
        sizes = self.effect, self.lower, self.upper
        effect, lower, upper = (f"{size:+#.3g}".removesuffix(".") for size in sizes)
        return f"{effect} ({INTERVAL} credible interval {lower} to {upper})"


def _side(hierarchy: pd.DataFrame, level: str, regions: list[str], has_maps: bool) -> str:
    if len(regions) > 1:
        return "both sides"
    if has_maps and level == MAP_LEVEL:
        return ""
    sides = hierarchy.iloc[:, 1].map(without_map) if has_maps else hierarchy.iloc[:, 0]
    coarsest = str(sides[hierarchy[level] == regions[0]].iloc[0])
    side = side_of_word(coarsest) or named_sides(sides).get(coarsest, "")
    return SIDE_NAMES.get(side, "")


@cache
def subcortical_regions() -> frozenset[str]:
    """Name the regions of every level of the built-in subcortical atlases."""
    tables = [read_hierarchy(name) for name, builtin in BUILTIN.items() if builtin.is_subcortical]
    return frozenset(region for table in tables for region in table.to_numpy().ravel())


def list_findings(model: FindingsModel) -> list[list[NamedCandidate]]:
    """List each finding's candidates, the leading one first. Homologues become one candidate."""
    maps = maps_of_regions(model)
    findings = []
    for _, table in model.findings().groupby("finding"):
        rows = iter(table.to_dict("records"))
        candidates = []
        for row in rows:
            own = [row, next(rows)] if row["bilateral"] else [row]
            regions = [each["region"] for each in own]
            side = _side(model.hierarchy_, row["level"], regions, bool(maps))
            numbers = {name: row[name] for name in NamedCandidate._fields[3:9]}
            is_finest = row["level"] == model.hierarchy_.columns[-1]
            in_atlas = without_map(regions[0]) if maps else regions[0]
            candidate = NamedCandidate(
                row["level"],
                regions,
                side,
                **numbers,
                borrows_level=not is_finest and in_atlas in subcortical_regions(),
                map_name=maps.get(regions[0], ""),
                label=row.get(CLASS),
                net_sign=" and ".join(dict.fromkeys(each["net_sign"] for each in own)),
            )
            candidates.append(candidate)
        findings.append(candidates)
    return findings


def finding_unit(model: FindingsModel) -> str:
    return f"{model.effect_unit()} for one SD of the region's mean"


def describe_overlaps(findings: Iterable[list[NamedCandidate]]) -> str:
    """Say how to read a finding that overlaps a wider one, if any of these does."""
    if not any(candidate.net_sign for finding in findings for candidate in finding):
        return ""
    return (
        "A region with a net sign overlaps a wider finding, and its effect is a departure from the "
        "wider one. The two are on different scales, so do not add them. The net sign is that of "
        "the region's total coefficient. If it is unclear, the region may have no effect at all."
    )


def selection_rule(model: object) -> str:
    """Say what marks a selected region, and keep it from being taken for a finding."""
    rule = f"posterior probability of the sign {AT_LEAST}"
    if has_findings(model):
        return f"{rule}; this does not mark findings, since a diffuse signal can also reach it"
    return rule


def has_signal(model: FindingsModel) -> bool:
    """Say whether the maps surely explain something. If not, the shares only repeat the prior."""
    if model.by_class():
        return any(map(has_signal, model.by_class().values())) or not model.findings().empty
    probability = float((model.posterior_["explained_variance"] > 0).mean())
    return probability >= _SURE_OF_SIGNAL or not model.findings().empty


def describe_each_class(
    model: FindingsModel, describe: Callable[[FindingsModel], str]
) -> list[str]:
    """A class is not said to lack a signal if it shares a finding with another."""
    shared = [each for each in list_findings(model) if len({c.label for c in each}) > 1]
    in_doubt = {candidate.label for finding in shared for candidate in finding}
    sentences = [
        f"Class {label}: {describe(of_class) if has_signal(of_class) else _NO_OWN_EFFECT}"
        for label, of_class in model.by_class().items()
        if has_signal(of_class) or label not in in_doubt
    ]
    if shared:
        where = counted(len(shared), "finding")
        sentences.append(
            f"In {where}, two classes differ, but the effect could belong to either class."
        )
    return sentences


def describe_signal(model: FindingsModel) -> str:
    """Say whether there is a signal, and whether it is spread out."""
    if not has_signal(model):
        return "There is no clear sign of a signal in the maps, either focal or diffuse."
    if model.by_class():
        return " ".join(describe_each_class(model, describe_signal))
    diffuse = model.variance_shares().set_index("part").loc["diffuse"]
    is_spread = diffuse["share"] > 0.5 and diffuse["probability"] >= SELECTION_THRESHOLD
    if model.findings().empty:
        if is_spread:
            return "The signal is spread over the brain, and no region stands out."
        return "There is a signal, but the data do not show whether it is focal or diffuse."
    if min(map(len, list_findings(model))) > MOST_TO_LOCATE:
        return (
            "There is a signal, but it cannot be localised. A weak diffuse signal can produce a "
            "finding with this many rivals, so do not report it as focal."
        )
    if is_spread:
        return "Most of the signal is spread over the brain, and the findings are only part of it."
    if diffuse["upper"] < 0.5:
        return "Most of the signal is focal."
    return "Part of the signal is focal, and much of it may be spread over the brain."
