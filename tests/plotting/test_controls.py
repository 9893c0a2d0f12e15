"""What a user can choose about a figure of the brain. All values here are simulated."""

import base64
import io
import re
from itertools import combinations

import matplotlib
import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from pictures import images, insets, texts, warmth

import neuromultiscale as nms
from neuromultiscale.plotting.leaders import Callout, place_names
from neuromultiscale.plotting.outlines import trace
from neuromultiscale.plotting.painting import BrainImage
from neuromultiscale.plotting.panels import BACKGROUND
from neuromultiscale.plotting.scales import colour_scale, is_diverging, threshold_of


@pytest.fixture(scope="module")
def noise(glasser):
    return pd.Series(np.random.default_rng(0).standard_normal(360), glasser.parcels)


def middle_of_red(image):
    return np.argwhere(warmth(image) > 60).mean(axis=0) / image.shape[:2]


def mark(figure, letter):
    (text,) = (text for text in figure.findobj(Text) if text.get_text() == letter)
    return text.get_position()[0]


@pytest.mark.parametrize(
    ("view", "parcel", "is_on_left", "is_high"),
    [
        ("dorsal", "L_9a_ROI", True, True),
        ("ventral", "L_11l_ROI", False, True),
        ("anterior", "L_8BL_ROI", False, True),
        ("posterior", "L_V1_ROI", True, False),
        ((90, 90), "L_9a_ROI", False, False),
    ],
)
def test_views_of_both_sides_are_never_mirrored(glasser, view, parcel, is_on_left, is_high):
    figure = nms.plot_regions({parcel: 1}, glasser, views=view)
    (image,) = images(figure)
    down, across = middle_of_red(image)
    assert (across < 0.5, down < 0.5) == (is_on_left, is_high)
    assert (mark(figure, "L") < mark(figure, "R")) == is_on_left


def test_views_are_drawn_as_listed_in_any_spelling(glasser):
    figure = nms.plot_regions({"L": 1}, glasser, views=["Left-Lateral", "right_medial", "ventral"])
    assert texts(figure)[:5] == ["Left lateral", "L", "R", "Ventral", "Right medial"]
    assert [(warmth(image) > 60).any() for image in images(figure)] == [True, True, False]


def test_values_under_the_threshold_show_sulci_and_missing_ones_do_not(glasser):
    def lateral(value, **options):
        values = {"L": value, "R": 3.0}
        image = images(nms.plot_regions(values, glasser, views="left lateral", **options))[0]
        return image[110:290, 110:435, :3].astype(int)

    under = lateral(1.0, threshold=2)
    missing = lateral(np.nan, threshold=2)
    assert np.ptp(under, axis=2).max() == 0
    assert under.min() > missing.max()
    assert under.std() > 4 * missing.std()
    np.testing.assert_array_equal(under, lateral(-1.9, threshold=2, cmap="Greys"))
    assert warmth(lateral(2.0, threshold=2)).min() > 60


def test_a_percentile_is_of_the_regions_however_many_parcels_they_have(glasser):
    lobes = glasser.hierarchy["lobe"].unique()
    values = pd.Series(np.arange(len(lobes), dtype=float), lobes)
    (bar,) = insets(nms.plot_regions(values, glasser, threshold="50%", views="dorsal"))
    assert bar.patches[-1].get_bbox().ymax == pytest.approx(values.median())


def test_a_sequential_colour_map_spans_the_values_and_a_diverging_one_is_centred(glasser):
    def drawn(cmap):
        figure = nms.plot_regions({"L": 3, "R": 2}, glasser, cmap=cmap, views="left lateral")
        return insets(figure)[0].get_ylim(), images(figure)[0][200, 275, :3]

    limits, pixel = drawn("viridis")
    top = np.array(matplotlib.colormaps["viridis"](1.0)[:3])
    assert limits == (2, 3)
    np.testing.assert_allclose(pixel / pixel.sum(), top / top.sum(), atol=0.01)
    assert drawn("cold_hot")[0] == (-3, 3)


def leaders(figure):
    return [line for line in figure.findobj() if line.get_gid() == "leader"]


def parcel_under(figure, line, atlas):
    x, y = line.get_xydata()[0]
    for image in figure.findobj(BrainImage):
        left, right, bottom, top = image.get_extent()
        if left < x < right and top < y < bottom:
            shares = (y - top) / (bottom - top), (x - left) / (right - left)
            row, column = np.multiply(shares, image.panel.parcels.shape).astype(int)
            return atlas.parcels[image.panel.parcels[row, column]]


@pytest.mark.parametrize("count", [6, 45])
def test_the_strongest_regions_are_named_and_nothing_collides(glasser, noise, count):
    figure = nms.plot_regions(noise, glasser, labels=count)
    figure.draw_without_rendering()
    names = [text for text in figure.findobj(Text) if text.get_text() in glasser.parcels]
    assert {text.get_text() for text in names} == set(noise.abs().nlargest(count).index)
    lines = leaders(figure)
    assert [parcel_under(figure, line, glasser) for line in lines] == [t.get_text() for t in names]
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    paths = [line.get_path().transformed(line.get_transform()) for line in lines]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert not any(a.intersects_path(b, filled=False) for a, b in combinations(paths, 2))
    assert not any(path.intersects_bbox(box, filled=False) for path in paths for box in boxes)
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 25))
def test_leader_lines_never_cross(seed, count):
    rng = np.random.default_rng(seed)
    points = rng.uniform(size=(count, 2)) * [rng.uniform(0.2, 6), 1]
    callouts = [Callout("x" * rng.integers(1, 25), *point) for point in points]
    bands = place_names(callouts, (0, 6), 1)
    paths = [
        Path([(callout.x, callout.y), (middle, edge)])
        for band, edge in zip(bands, (-0.1, 1.1), strict=True)
        for callout, middle in zip(band.callouts, band.middles, strict=True)
    ]
    assert len(paths) == count
    assert not any(a.intersects_path(b, filled=False) for a, b in combinations(paths, 2))


def test_listed_regions_of_any_level_get_the_users_text(glasser, noise):
    wanted = {"L_44_ROI": "Broca $x$", "R_Occipital": "Visual", "L_V1_ROI": "V1"}
    with pytest.warns(nms.DataWarning, match="No view shows R_Occipital"):
        figure = nms.plot_regions(noise, glasser, labels=wanted, views="left lateral")
    assert r"Broca \$x\$" in texts(figure)
    assert {parcel_under(figure, each, glasser) for each in leaders(figure)} == {
        "L_44_ROI",
        "L_V1_ROI",
    }


@pytest.mark.parametrize("kind", ["axes", "3d", "subfigure"])
def test_everything_stays_inside_the_users_axes(glasser, noise, kind):
    before = dict(matplotlib.rcParams)
    figure = Figure((7, 2.5), layout="constrained")
    mine, theirs = figure.subfigures(1, 2)
    other = theirs.add_subplot(title="Other")
    host = mine if kind == "subfigure" else mine.add_subplot(projection={"3d": "3d"}.get(kind))
    assert nms.plot_regions(noise, glasser, ax=host, labels=3, title="Mine") is figure
    figure.draw_without_rendering()
    drawn = [*mine.findobj(BrainImage), *insets(mine)[0].get_yticklabels(), *leaders(mine)]
    assert len(images(mine)) == 4
    box = Bbox.union([artist.get_window_extent() for artist in drawn])
    assert mine.bbox.count_contains(box.corners()) == 4
    assert box.height > 0.6 * mine.bbox.height
    assert (other.axison, images(theirs), dict(matplotlib.rcParams)) == (True, [], before)


def test_text_shrinks_with_the_figure_so_that_it_cannot_collide(glasser, noise):
    figure = nms.plot_regions(noise, glasser, labels=3, views="lateral")
    sizes = [text.get_fontsize() for text in figure.axes[0].texts]
    figure.set_size_inches(figure.get_size_inches() / 2)
    figure.draw_without_rendering()
    assert [2 * text.get_fontsize() for text in figure.axes[0].texts] == pytest.approx(sizes)


def test_vector_files_have_text_outlines_and_brains_at_the_asked_resolution(glasser, noise):
    figure = nms.plot_regions(noise, glasser, views="left lateral", label="Effect", width=60)
    assert figure.get_figwidth() == pytest.approx(60 / 25.4)
    file = io.BytesIO()
    figure.savefig(file, format="svg", dpi=900)
    svg = file.getvalue().decode()
    assert re.search(r"<text[^>]*>Effect</text>", svg)
    assert max(path.count("M ") for path in re.findall(r'<path d="([^"]*)"', svg)) > 100
    (image,) = figure.findobj(BrainImage)
    left, right, *_ = image.get_extent()
    embedded = imread(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]*)', svg)[1])))
    assert embedded.shape[1] == pytest.approx(900 * (right - left), abs=2)
    assert image.get_array().shape[1] >= embedded.shape[1]
    figure.savefig(file := io.BytesIO(), format="pdf")
    assert b"/CIDFontType2" in file.getvalue()
    assert b"/Type3" not in file.getvalue()


def test_an_outline_follows_its_border_and_is_smooth():
    rows, columns = np.indices((200, 200)) + 0.5
    labels = np.where(np.hypot(rows - 90, columns - 110) < 60, 1 + (columns > 110), BACKGROUND)
    lines = [200 * line for line in trace(labels).to_polygons(closed_only=False)]
    straight, *arcs = sorted(lines, key=len)
    np.testing.assert_allclose(straight[:, 0], 110)
    assert np.ptp(straight[:, 1]) == pytest.approx(120)
    assert len(arcs) == 2
    assert np.abs(np.hypot(*(np.vstack(arcs) - (110, 90)).T) - 60).max() < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": "side"}, "no view named 'side'"),
        ({"views": []}, "1 to 24 views"),
        ({"views": [3]}, "a pair of elevation and azimuth"),
        ({"views": "dorsal", "surface": "flat"}, "list flat as a view"),
        ({"cmap": "virdis"}, "Did you mean viridis"),
        ({"threshold": -1}, "threshold must be"),
        ({"threshold": "120%"}, "threshold must be"),
        ({"labels": ["L_V1_ROI", "nowhere"]}, "the atlas lacks: nowhere"),
        ({"labels": 150, "width": 60}, "do not fit"),
        ({"ax": [1, 2]}, "ax must be one matplotlib Axes"),
        ({"width": 7}, "width must be"),
        ({"limits": (0, np.nan)}, "must be two numbers"),
    ],
)
def test_mistakes_are_named(glasser, noise, options, message):
    with pytest.raises(nms.InputError, match=message):
        nms.plot_regions(noise, glasser, **options)


@pytest.mark.parametrize(("threshold", "common"), [("90%", 0), ("90%", 1), ("auto", 0)])
def test_a_percentile_leaves_out_the_value_that_most_of_a_map_has(threshold, common):
    values = np.append(np.full(95, common), np.full(5, 3)).astype(np.float32)
    assert np.count_nonzero(values >= threshold_of(threshold, values)) == 5


def test_a_rainbow_is_not_centred_and_a_scale_of_one_sign_darkens_away_from_zero():
    assert not any(map(is_diverging, ["jet", "turbo", "rainbow", "viridis"]))
    assert all(map(is_diverging, ["Spectral", "RdYlBu", "coolwarm", "cold_hot", "PuOr"]))
    assert colour_scale((-3, 0)).to_rgba(-3) == colour_scale((0, 3)).to_rgba(3)


def test_the_numbers_of_a_colour_bar_differ_in_a_narrow_range(glasser):
    values = {"L": 100_000, "R": 100_004}
    (bar,) = insets(nms.plot_regions(values, glasser, cmap="viridis", views="dorsal"))
    assert [float(text.get_text()) for text in bar.get_yticklabels()] == list(bar.get_yticks())


@pytest.mark.parametrize("is_own", [True, False])
def test_a_long_title_is_wrapped(glasser, is_own):
    title = "Cortical thickness of patients with schizophrenia, less that of healthy controls"
    host = None if is_own else nms.journal_figure(60, 70).add_subplot()
    figure = nms.plot_regions({"L": 1}, glasser, title=title, views="dorsal", width=70, ax=host)
    figure.draw_without_rendering()
    (text,) = (each for each in figure.findobj(Text) if each.get_text().split() == title.split())
    box = text.get_window_extent()
    assert figure.bbox.count_contains(box.corners()) == 4
    assert box.y0 > figure.findobj(BrainImage)[0].axes.bbox.y1


def test_the_users_theme_does_not_change_a_figure(glasser):
    def picture():
        figure = nms.plot_regions({"L": 1}, glasser, views="dorsal", labels=1, title="A", width=60)
        file = io.BytesIO()
        figure.savefig(file, dpi=50)
        return file.getvalue()

    usual = picture()
    with matplotlib.style.context(["dark_background", {"figure.autolayout": True}]):
        assert picture() == usual


def test_a_colour_bar_runs_from_its_lowest_colour_up_to_its_highest():
    figure = nms.plot_regions({"L_V1_ROI": 1.0, "R_V1_ROI": -1.0}, nms.load_atlas("glasser360"))
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1]
    for share, sign in [(0.1, -1), (0.9, 1)]:
        x, y = insets(figure)[0].transAxes.transform((0.5, share)).astype(int)
        assert sign * warmth(pixels[y, x]) > 80
