"""The joint posterior's findings on the brain, over a forest plot of their effects."""

import textwrap
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import Colormap, to_rgb
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import FindingsModel, require
from neuromultiscale.plotting import canvas
from neuromultiscale.plotting.angles import ViewChoice
from neuromultiscale.plotting.arranging import Arrangement, Name, arrange, best_panel
from neuromultiscale.plotting.chart_text import shortened
from neuromultiscale.plotting.descriptions import (
    NamedCandidate,
    describe_overlaps,
    describe_signal,
    finding_unit,
    list_findings,
)
from neuromultiscale.plotting.facets import Atlases, Facet, list_facets
from neuromultiscale.plotting.forest import Findings, SignColours, draw_forest, plan_forest
from neuromultiscale.plotting.labelling import count_asked, display_name, listed_names
from neuromultiscale.plotting.painting import Paint
from neuromultiscale.plotting.scales import BARE, colour_map, threshold_of
from neuromultiscale.plotting.sheet import Room, find_room
from neuromultiscale.plotting.style import BrainStyle, Host, LabelChoice
from neuromultiscale.plotting.tables import without_map
from neuromultiscale.plotting.views import Views, atlas_views, is_drawable
from neuromultiscale.thresholds import INTERVAL, SELECTION_THRESHOLD

_MOST_FINDINGS = 12
_RIVAL_STRENGTHS = (0.1, 0.42)  # Of the colour, for shares of zero and of `_LIKELY_SHARE`.
_LIKELY_SHARE = 0.2
_OUTSIDE = (0.84, 0.84, 0.84)  # It is pale, so that the gaps of an atlas do not draw the eye.
# These are in inches.
_EDGE = 0.06
_STATEMENT_LINE = 0.14
_CHARACTER = 0.062


class _Patch(NamedTuple):
    """One candidate on the brain."""

    number: int
    candidate: NamedCandidate
    is_leading: bool
    parcels: dict[str, np.ndarray]  # For each of its one or two regions.

    @property
    def inside(self) -> np.ndarray:
        return np.any(list(self.parcels.values()), axis=0)


class _Brain(NamedTuple):
    """The candidates that lie in one map, for one class."""

    heading: str
    views: Views
    paint: Paint
    patches: list[_Patch]


def _holds(facet: Facet, candidate: NamedCandidate) -> bool:
    return (candidate.label, candidate.map_name) == (facet.label, facet.map_name)


def _with_level_of_atlas(candidate: NamedCandidate, facets: list[Facet]) -> NamedCandidate:
    """Combined maps may have numbered a level that the candidate's own atlas has a name for."""
    (facet,) = (each for each in facets if _holds(each, candidate))
    return candidate._replace(level=facet.level_in_atlas(candidate.level))


def _patches(facet: Facet, findings: Findings, tables: dict[str, pd.DataFrame]) -> list[_Patch]:
    patches = []
    for number, finding in findings.items():
        for candidate in finding:
            if _holds(facet, candidate):
                regions = tables[candidate.level]["region"]
                parcels = {name: (regions == name).to_numpy() for name in candidate.regions}
                named = _with_level_of_atlas(candidate, [facet])
                patches.append(_Patch(number, named, candidate is finding[0], parcels))
    return patches


def _of_parcels(rgb: np.ndarray, _values: np.ndarray, parcels: np.ndarray) -> np.ndarray:
    return rgb[parcels]


def _paint(patches: list[_Patch], total: np.ndarray, colours: SignColours) -> Paint:
    """Colour the rivals, the least likely first, and then the leading candidates, large to small.

    A rival that lies inside a leading candidate shows as a thin outline.
    """
    rivals = [patch for patch in patches if not patch.is_leading]
    leading = [patch for patch in patches if patch.is_leading]
    rgb = np.tile(BARE, (len(total), 1))
    for patch in sorted(rivals, key=lambda patch: patch.candidate.share):
        strength = np.interp(patch.candidate.share, [0, _LIKELY_SHARE], _RIVAL_STRENGTHS)
        rgb[patch.inside] = colours.of(patch.candidate, float(strength))
    for patch in sorted(leading, key=lambda patch: -patch.inside.sum()):
        rgb[patch.inside] = colours.of(patch.candidate)
    members = np.column_stack([np.isnan(total), *(patch.inside for patch in patches)])
    regions = np.unique(members, axis=0, return_inverse=True)[1].ravel()
    bold = tuple(patch.inside - 1 for patch in leading)
    return Paint(total, partial(_of_parcels, rgb), regions, bold, outside=_OUTSIDE)


def _brain(facet: Facet, findings: Findings, colours: SignColours, style: BrainStyle) -> _Brain:
    """Unless the user chose the views, they show each finding's likeliest candidate in this map."""
    tables = facet.tables()
    patches = _patches(facet, findings, tables)
    likeliest = {patch.number: patch for patch in reversed(patches)}
    through = [parcels for patch in likeliest.values() for parcels in patch.parcels.values()]
    views = atlas_views(facet.atlas, style, through if style.views is None else ())
    views = views._replace(hierarchy=facet.named_regions(tables))
    paint = _paint(patches, tables[TOTAL]["mean"].to_numpy(float), colours)
    return _Brain(facet.heading, views, paint, sorted(likeliest.values(), key=lambda p: p.number))


def _names(brain: _Brain, numbers: list[int]) -> list[Name]:
    """Name each region of these findings with its finding's number and its level."""
    names = []
    for number, candidate, is_leading, parcels in brain.patches:
        role = candidate.level if is_leading else f"{candidate.level}, rival"
        for region, inside in parcels.items():
            name = display_name(without_map(region) if candidate.map_name else region)
            if number in numbers:
                names.append(Name(f"{number}. {shortened(name)}\n({role})", inside, str(number)))
    return names


def _arrange(
    brains: list[_Brain], findings: Findings, style: BrainStyle, room: Room, taken: float
) -> list[Arrangement]:
    """Share what is left of the room, once `taken` inches are used, among the brains."""
    count = _MOST_FINDINGS if style.labels is True else count_asked(style.labels)
    if count is None and style.labels is not None and brains:
        names = listed_names(style.labels, [brain.views for brain in brains])
    else:
        names = [_names(brain, list(findings)[:count]) for brain in brains]
    span = _EDGE, room.width - _EDGE
    taken += sum(canvas.FACET_HEADING for brain in brains if brain.heading)
    height = room.height and max(room.height - taken, room.height / 2) / max(len(brains), 1)
    pairs = zip(brains, names, strict=True)
    return [arrange(brain.views.blocks, span, height, [own])[0] for brain, own in pairs]


def _describe_unseen(brains: list[_Brain]) -> str:
    """The views that a user chose may miss a finding, which would seem not to be there."""
    unseen = [
        patch.number
        for brain in brains
        for patch in brain.patches
        if patch.is_leading and best_panel(Name("", patch.inside), brain.views.panels) is None
    ]
    which = "findings" if len(unseen) > 1 else "finding"
    return f"These views do not show {which} {', '.join(map(str, unseen))}." if unseen else ""


def _sign_colours(cmap: str | Colormap | None) -> SignColours:
    if cmap is None:
        return SignColours(np.array(to_rgb(canvas.RED)), np.array(to_rgb(canvas.BLUE)))
    return SignColours(*colour_map(cmap)([0.87, 0.13])[:, :3])


def _choose_findings(model: FindingsModel, threshold: float | str | None) -> tuple[Findings, str]:
    """Return the findings to draw, and a sentence on any that are left out."""
    findings = dict(enumerate(list_findings(model), 1))
    sizes = {number: abs(finding[0].effect) for number, finding in findings.items()}
    least = threshold_of(threshold, np.array(list(sizes.values())))
    large = [number for number in findings if sizes[number] >= least]
    surest = sorted(large, key=lambda number: -findings[number][0].probability)[:_MOST_FINDINGS]
    sentences = []
    if len(large) < len(findings):
        small = counted(len(findings) - len(large), "finding")
        sentences.append(f"The threshold leaves out {small}.")
    if len(surest) < len(large):
        sentences.append(f"Only the surest {len(surest)} of {len(large)} findings are drawn.")
    return {number: findings[number] for number in sorted(surest)}, " ".join(sentences)


def _caption(findings: Findings, brains: list[_Brain], style: BrainStyle) -> str:
    sentences = [
        "A finding is a region, or a set of correlated regions, that has a focal effect of one "
        f"sign with posterior probability {SELECTION_THRESHOLD} or more."
    ]
    if findings and style.cmap is None:
        sentences.append("Red effects are positive, and blue ones negative.")
    if findings:
        sentences.append(f"Squares are posterior means, and lines are {INTERVAL} intervals.")
    if any(len(finding) > 1 for finding in findings.values()):
        sentences.append(
            "The leading candidate is dark, and rivals that the data cannot tell from it are pale. "
            "A candidate's share is the probability that it carries the effect, and its estimate "
            "assumes that it does."
        )
    sentences.append(describe_overlaps(findings.values()))
    if brains:
        sentences.append("What lies outside the atlas is plain grey.")
    if any(np.isnan(brain.paint.values).any() for brain in brains):
        sentences.append("Parcels with no data are dark grey.")
    return " ".join(filter(None, [*sentences, *dict.fromkeys(b.views.note for b in brains)]))


@canvas.journal_style()
def plot_findings(
    model: FindingsModel,
    atlas: Atlases | None = None,
    *,
    title: str | None = None,
    caption: bool = True,
    surface: str | None = None,
    views: ViewChoice | None = None,
    cmap: str | Colormap | None = None,
    threshold: float | str | None = None,
    labels: LabelChoice | None = True,
    ax: Host | None = None,
    width: float = canvas.PAGE_MM,
) -> Figure:
    """Draw the findings on the brain, each outlined and named, over a forest plot of effects.

    A finding's leading candidate is dark, and its rivals are pale. If there is no finding, the
    figure says so, and whether the signal is diffuse.

    Parameters
    ----------
    model : fitted multiscale estimator
        It must have the joint posterior, as by default.
    atlas : Atlas or dict of Atlases, optional
        A dict gives each of several maps its own. Without an atlas, or if it has no geometry that
        can be drawn, the effects are drawn alone.
    title : str, optional
        The text above the figure.
    caption : bool
        Whether to say under the figure how to read it.
    surface, ax, width : optional
        They are as in `plot_regions`.
    views : str, (elevation, azimuth), or a list of either, optional
        By default lateral and medial, and any other that a finding needs to be seen.
    cmap : str or Colormap, optional
        Positive effects take a colour near its upper end, and negative ones near its lower end.
    threshold : float or str, optional
        Findings whose effect is smaller in size are left out, and the figure counts them.
    labels : bool, int, list of str or dict
        By default every finding is named. A number names the first few, and a list or a dict
        names those regions instead.

    Returns
    -------
    Figure
        It has up to the surest twelve findings. Each of several maps, and each unordered class,
        has its own views if a finding lies in it.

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
    style = BrainStyle(surface, views, cmap, threshold, labels, ax, width)
    colours = _sign_colours(cmap)
    findings, left_out = _choose_findings(model, threshold)

    # Choose the maps and classes to draw, and say what is not drawn.
    facets = list_facets(model, atlas)
    candidates = [candidate for finding in list_findings(model) for candidate in finding]
    empty = [each.heading for each in facets if not any(_holds(each, c) for c in candidates)]
    drawn = [each for each in facets if any(_holds(each, c) for f in findings.values() for c in f)]
    drawn = drawn or [facets[0]]
    drawn = [each for each in drawn if each.where and (surface or is_drawable(each.atlas))]
    brains = [_brain(facet, findings, colours, style) for facet in drawn]
    signal = describe_signal(model)
    if not candidates:
        brains = [brain._replace(heading="") for brain in brains]
        statement = f"No findings. {signal}"
    else:
        elsewhere = f"There are no findings in {listing(empty)}." if empty else ""
        statement = " ".join(filter(None, [left_out, _describe_unseen(brains), elsewhere]))

    # Lay out the statement, the brains and the forest plot, from the top down.
    room = find_room(style, title)
    lines = textwrap.wrap(statement, int(room.width / _CHARACTER))
    above = _EDGE + _STATEMENT_LINE * len(lines) + (0.05 if lines else 0)
    named = {n: [_with_level_of_atlas(c, facets) for c in each] for n, each in findings.items()}
    forest = plan_forest(named, room.width, room.height and room.height / (2 if brains else 1))
    below = forest.height + _EDGE
    arrangements = _arrange(brains, findings, style, room, above + below)
    heights = [
        arrangement.height + (canvas.FACET_HEADING if brain.heading else 0)
        for brain, arrangement in zip(brains, arrangements, strict=True)
    ]
    tops = np.cumsum([above, *heights])
    text = f"{_caption(findings, brains, style)} {signal if candidates else ''}".strip()
    sheet = room.open_sheet(tops[-1] + below, text, caption)
    if lines:
        sheet.write(room.width / 2, _EDGE, "\n".join(lines), canvas.TEXT, ha="center", va="top")
    for brain, arrangement, top in zip(brains, arrangements, tops, strict=False):
        if brain.heading:
            sheet.heading(brain.heading, top)
            top += canvas.FACET_HEADING
        arrangement.draw(sheet, brain.paint, top)
    if findings:
        draw_forest(sheet, forest, colours, finding_unit(model), tops[-1])
    return sheet.figure
