"""The joint posterior's findings on the brain, beside their effects."""

import textwrap
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import FindingsModel, require
from neuromultiscale.plotting import canvas
from neuromultiscale.plotting.descriptions import (
    NamedCandidate,
    describe_signal,
    finding_unit,
    list_findings,
)
from neuromultiscale.plotting.facets import Atlases, Facet, list_facets
from neuromultiscale.plotting.panels import NO_DATA, Panel, show_panel
from neuromultiscale.plotting.tables import without_map
from neuromultiscale.plotting.views import Views, atlas_views, is_drawable
from neuromultiscale.thresholds import INTERVAL, SELECTION_THRESHOLD

_LEADING = {1: canvas.RED, -1: canvas.BLUE}
_RIVAL = {1: "#f4a582", -1: "#92c5de"}
_BLANK = (0.96, 0.96, 0.96)
_MOST_FINDINGS = 12
_MOST_INTERVALS = 4
# These are in inches.
_MARGIN = 0.2
_BRAINS = 6.8
_HEADING = 0.4
_ROW = 1.25
_GAP = 0.12
_AXIS = 0.55
_MAP_NAME = 0.18


class _Brain(NamedTuple):
    """A finding's candidates in one map."""

    name: str  # Of the map and the class, if the finding's candidates lie in several.
    views: Views
    colours: np.ndarray
    regions: np.ndarray


class _FindingRow(NamedTuple):
    facet_heading: str  # Only the first row of a facet has one.
    heading: str
    finding: list[NamedCandidate]  # A facet with no finding has one row, in which this is empty.
    brains: list[_Brain]


def _add_axes(figure: Figure, left: float, top: float, width: float, height: float = _ROW) -> Axes:
    """Add the axes of one row. `top` is its distance from the top of the figure."""
    total = figure.get_figheight()
    across = canvas.WIDTH
    box = left / across, 1 - (top + height) / total, width / across, height / total
    return figure.add_axes(box)


def _fill(candidate: NamedCandidate, is_leading: bool) -> np.ndarray:
    """An unlikely rival is faint, so that a large one does not draw the eye."""
    if is_leading:
        return np.array(to_rgb(_LEADING[candidate.sign]))
    strength = np.interp(candidate.share, [0, 0.15], [0.3, 1])
    return strength * np.array(to_rgb(_RIVAL[candidate.sign])) + (1 - strength) * np.array(_BLANK)


def _colour_parcels(
    finding: list[NamedCandidate], tables: dict[str, pd.DataFrame], has_leading: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each parcel's colour, its region for outlines, and its weight in choosing slices.

    The leading candidate is coloured last, so a rival inside it shows as an outline.
    """
    is_missing = tables[TOTAL]["mean"].isna().to_numpy()
    colours = np.where(is_missing[:, None], NO_DATA, _BLANK)
    members = np.zeros((len(is_missing), len(finding) + 1), bool)
    for rank, candidate in reversed(list(enumerate(finding))):
        members[:, rank] = tables[candidate.level]["region"].isin(candidate.regions)
        colours[members[:, rank]] = _fill(candidate, is_leading=has_leading and rank == 0)
    regions = np.unique(members, axis=0, return_inverse=True)[1].ravel()
    return colours, regions, members[:, 0] + 0.1 * members.any(axis=1)


def _line_height(panels: list[Panel], span: float) -> float:
    """The subcortex gets the height at which its structures' names are largest."""
    if any(panel.labels for panel in panels):
        return span / len(panels) * panels[0].aspect
    return _ROW


def _brain_height(brain: _Brain, span: float) -> float:
    lines = sum(_line_height(panels, span) + _GAP for panels in brain.views.lines)
    return lines + (_MAP_NAME if brain.name else 0)


def _row_height(row: _FindingRow, span: float) -> float:
    brains = sum(_brain_height(brain, span) for brain in row.brains)
    above = _HEADING + (canvas.FACET_HEADING if row.facet_heading else 0)
    return above + max(brains, _ROW + _GAP if row.finding else 0)


def _write(figure: Figure, top: float, text: str, size: float) -> None:
    place = _MARGIN / canvas.WIDTH, 1 - top / figure.get_figheight()
    figure.text(*place, canvas.plain(text), fontsize=size, fontweight="bold")


def _draw_brain(figure: Figure, top: float, span: float, brain: _Brain) -> None:
    if brain.name:
        _write(figure, top + 0.03, brain.name, 8)
        top += _MAP_NAME
    for panels in brain.views.lines:
        width = span / len(panels)
        height = _line_height(panels, span)
        for column, panel in enumerate(panels):
            axes = _add_axes(figure, _MARGIN + column * width, top, 0.98 * width, height)
            show_panel(axes, panel, brain.colours, brain.regions)
            axes.set_title(panel.title, fontsize=7, color="0.35", pad=1)
        top += height + _GAP


def _draw_effects(axes: Axes, finding: list[NamedCandidate], limit: float) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    is_in_one_map = all(each.map_name == finding[0].map_name != "" for each in finding)
    for rank, candidate in enumerate(finding[:_MOST_INTERVALS]):
        colour = (_RIVAL if rank else _LEADING)[candidate.sign]
        axes.hlines(rank, candidate.lower, candidate.upper, colour, linewidth=1.8)
        axes.scatter(candidate.effect, rank, 18, colour, zorder=3)
        regions = map(without_map, candidate.regions) if is_in_one_map else candidate.regions
        name = textwrap.wrap(" and ".join(regions), 44)[0]
        name += " twin" if name.endswith(" and") else ""
        name = candidate.class_beside(finding[0]) + name
        label = f"{name}, {candidate.percent}" if len(finding) > 1 else candidate.estimate
        axes.text(-limit, rank - 0.24, canvas.plain(label), fontsize=7, bbox=backing)
    axes.axvline(0, color="0.5", linewidth=0.6, zorder=0)
    middle = (min(len(finding), _MOST_INTERVALS) - 1) / 2 - 0.15
    reach = _MOST_INTERVALS / 2
    axes.set(xlim=(-limit, limit), ylim=(middle + reach, middle - reach), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(5, symmetric=True))
    axes.spines["left"].set_visible(False)
    canvas.despine([axes], labelsize=7, length=2, pad=1)


def _heading(number: int, finding: list[NamedCandidate]) -> str:
    rivals = f", or {counted(len(finding) - 1, 'rival')}" if len(finding) > 1 else ""
    return f"{number}. {finding[0].place}{rivals}"


def _holds(facet: Facet, candidate: NamedCandidate) -> bool:
    return (candidate.label, candidate.map_name) == (facet.label, facet.map_name)


def _brains(
    facets: list[Facet], finding: list[NamedCandidate], surface: str | None
) -> list[_Brain]:
    """Colour a finding on each of these facets that can be drawn."""
    brains = []
    for facet in facets:
        if facet.where is not None and (surface or is_drawable(facet.atlas)):
            of_class = [candidate for candidate in finding if candidate.label == facet.label]
            colours, regions, focus = _colour_parcels(of_class, facet.tables(), facet is facets[0])
            views = atlas_views(facet.atlas, surface, focus if finding else None)
            brains.append(_Brain(facet.heading if len(facets) > 1 else "", views, colours, regions))
    return brains


def _plan_rows(model: FindingsModel, facets: list[Facet], surface: str | None) -> list[_FindingRow]:
    """Put each finding under the facet of its leading candidate, with its rivals in other maps."""
    findings = list_findings(model)
    surest = sorted(enumerate(findings, 1), key=lambda entry: -entry[1][0].probability)
    shown = sorted(surest[:_MOST_FINDINGS], key=lambda entry: entry[0])
    rows = []
    for facet in facets:
        own = []
        for number, finding in shown:
            if _holds(facet, finding[0]):
                others = [other for other in facets if other is not facet]
                rivals = [other for other in others if any(_holds(other, c) for c in finding)]
                brains = _brains([facet, *rivals], finding, surface)
                own.append(_FindingRow("", _heading(number, finding), finding, brains))
        if not any(_holds(facet, candidate) for finding in findings for candidate in finding):
            signal = "" if facet.heading else f" {describe_signal(model)}"
            own.append(_FindingRow("", f"No findings.{signal}", [], _brains([facet], [], surface)))
        if own:
            rows += [own[0]._replace(facet_heading=facet.heading), *own[1:]]
    return rows


def _caption(model: FindingsModel, findings: list[list[NamedCandidate]]) -> str:
    if not findings:
        return (
            "A finding is a region, or a set of correlated regions, that has a focal effect of one "
            f"sign with probability {SELECTION_THRESHOLD}."
        )
    sentences = [f"Red is a positive effect, and blue a negative one. Lines: {INTERVAL} intervals."]
    if any(len(finding) > 1 for finding in findings):
        sentences.append(
            "Dark: the leading candidate. Pale: rivals that the data cannot tell from it, fainter "
            "if less likely, and only outlined where they lie inside it. For the likeliest "
            f"{_MOST_INTERVALS}, a percentage is the probability that the candidate is the one, "
            "and the line is its effect if it is."
        )
    if len(findings) > _MOST_FINDINGS:
        sentences.append(f"Only the surest {_MOST_FINDINGS} of {len(findings)} findings are drawn.")
    return " ".join([*sentences, describe_signal(model)])


def plot_findings(
    model: FindingsModel,
    atlas: Atlases | None = None,
    *,
    surface: str | None = None,
    title: str | None = None,
    caption: bool = True,
) -> Figure:
    """Draw each finding on the brain, beside the effects of its candidates.

    The leading candidate is dark, and its rivals are pale. If there is no finding, the figure says
    so, and whether the signal is spread out.

    Parameters
    ----------
    model : fitted multiscale estimator
        It must have the joint posterior, as by default.
    atlas : Atlas or dict of Atlases, optional
        A dict gives each of several maps its own. Without an atlas, or if it has no geometry that
        can be drawn, the effects are drawn alone.
    surface : {"inflated", "flat", "slices"}, optional
        The default is inflated, or slices if there is only a volume.
    title : str, optional
        The text above the figure.
    caption : bool
        Whether to say under the figure how to read it.

    Returns
    -------
    Figure
        A row for each finding, up to the surest twelve. They are sorted under a heading for each
        of several maps, and for each unordered class.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import neuromultiscale as nms
    >>> atlas = nms.load_atlas("glasser360")
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.standard_normal((100, 360)), columns=atlas.parcels)
    >>> y = 3 * X["L_V1_ROI"] + rng.standard_normal(100)
    >>> model = nms.MultiscaleRegressor(atlas.hierarchy, random_state=0).fit(X, y)
    >>> figure = nms.plot_findings(model, atlas)
    """
    require(model, FindingsModel, "plot_findings takes a fitted multiscale model")
    atlases = atlas.values() if isinstance(atlas, Mapping) else [atlas]
    if not all(isinstance(each, Atlas | None) for each in atlases):
        raise InputError("plot_findings takes an atlas from load_atlas, a dict of them, or none.")
    findings = list_findings(model)
    rows = _plan_rows(model, list_facets(model, atlas), surface)
    brains = [brain for row in rows for brain in row.brains]
    text = _caption(model, findings)
    if not findings and rows[0].facet_heading:
        text += f" {describe_signal(model)}"
    if brains:
        text += " ".join([" Grey: no data.", *dict.fromkeys(brain.views.note for brain in brains)])

    lines = canvas.wrap_caption(text) if caption else []
    span = _BRAINS if findings else canvas.WIDTH - 2 * _MARGIN
    heights = [_row_height(row, span) for row in rows]
    last = max((index for index, row in enumerate(rows) if row.finding), default=-1)
    heights[last] += _AXIS if findings else 0.1  # The last finding has the label of the axis.
    tops = np.cumsum([0.45 if title else 0.1, *heights])
    figure = canvas.new_figure(tops[-1] + canvas.CAPTION_LINE * len(lines), title, lines)
    effects = []
    for row, top in zip(rows, tops, strict=False):
        if row.facet_heading:
            canvas.add_facet_heading(figure, row.facet_heading, top)
            top += canvas.FACET_HEADING
        top += _HEADING
        _write(figure, top - 0.2, row.heading, 10)
        effects += [(top, row.finding)] if row.finding else []
        for brain in row.brains:
            _draw_brain(figure, top, span, brain)
            top += _brain_height(brain, span)

    left = 2 * _MARGIN + (_BRAINS if brains else 0)
    drawn = [candidate for _, finding in effects for candidate in finding[:_MOST_INTERVALS]]
    limit = 1.08 * max((max(-each.lower, each.upper) for each in drawn), default=1)
    for top, finding in effects:
        _draw_effects(_add_axes(figure, left, top, canvas.WIDTH - _MARGIN - left), finding, limit)
    if effects:
        unit = textwrap.fill(finding_unit(model), 44 if brains else 120, max_lines=3)
        figure.axes[-1].set_xlabel(canvas.plain(unit), fontsize=8, labelpad=2)
    return figure
