"""Fills in the report's template. Jinja escapes everything that came from users' files."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.evaluation.names import METRICS, ladder, model_label
from neuromultiscale.models import reading
from neuromultiscale.plotting.cortex import is_on_standard_mesh
from neuromultiscale.plotting.scores import plot_permutations, plot_predictions, plot_scores
from neuromultiscale.study.analysis import Analysis
from neuromultiscale.study.assessment import Assessment
from neuromultiscale.study.outputs import region_columns
from neuromultiscale.study.report.methods import methods
from neuromultiscale.study.report.viewer import viewer_data
from neuromultiscale.study.verdict import verdict

_FIGURES = ("levels", "slices", "sign_probability", "boundary", "intervals", "planted")


def _embedded(picture: Figure | Path) -> str:
    if isinstance(picture, Path):
        content = picture.read_bytes()
    else:
        picture.savefig(buffer := io.BytesIO(), format="png", dpi=160)
        content = buffer.getvalue()
    return "data:image/png;base64," + base64.b64encode(content).decode()


def _number(value: float, form: str = ".3g") -> str:
    return "" if pd.isna(value) else format(value, form).replace("-", "\u2212")


def _scores(analysis: Analysis, assessment: Assessment) -> dict[str, Any]:
    evaluation, test = assessment
    scores = evaluation.scores.groupby("model", sort=False)
    gains = evaluation.comparisons.query("metric == @evaluation.metric").set_index("model")
    label = analysis.record["positive_class"]
    return {
        "verdict": verdict(assessment),
        "metrics": [METRICS[metric] for metric in evaluation.scores["metric"].unique()],
        "rows": [
            {
                "label": model_label(model),
                "ours": model == evaluation.model,
                "scores": scores.get_group(model).to_dict("records"),
                "gain": gains.loc[model].to_dict() if model in gains.index else None,
            }
            for model in ladder(evaluation.scores["model"].unique().tolist())
        ],
        "n_splits": evaluation.n_splits,
        "ours": model_label(evaluation.model),
        "is_binary": label is not None,
        "figure": _embedded(plot_scores(evaluation)),
        "predictions": _embedded(
            plot_predictions(evaluation, analysis.target if label is None else str(label))
        ),
        "permutations": test and _embedded(plot_permutations(test)),
    }


def _regions(analysis: Analysis) -> pd.DataFrame:
    table = analysis.model.summary()
    if analysis.assessment:
        folds = table[["level", "region"]].merge(analysis.assessment.evaluation.stability, "left")
        table["folds_selected"] = folds["selected"]
        table["folds_same_sign"] = folds["positive"].where(table["mean"] > 0, folds["negative"])
    return reading.surest_first(table)


def write_report(analysis: Analysis, notes: list[str], folder: Path) -> None:
    """The figures that are already in the folder are embedded."""
    model, where, regions = analysis.model, analysis.where, _regions(analysis)
    exclusions = pd.Series(analysis.cohort.exclusions, dtype=object)
    levels = model.summary().groupby("level", sort=False)
    by_level = levels.agg(
        regions=("region", "size"),
        selected=("selected", "sum"),
        r_hat=("r_hat", "max"),
        ess=("ess", "min"),
    )
    pictures = {name: folder / f"{name}.png" for name in _FIGURES}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    page = environment.get_template("report.html").render(
        title=analysis.title,
        record=analysis.record | analysis.outcome(),
        target=analysis.cohort.target.describe(),
        exclusions={why: list(own.index) for why, own in exclusions.groupby(exclusions)},
        notes=notes,
        scores=analysis.assessment and _scores(analysis, analysis.assessment),
        figures={name: _embedded(path) for name, path in pictures.items() if path.exists()},
        viewer=is_on_standard_mesh(where) and viewer_data(model, where),
        meaning=reading.coefficient_meaning(model),
        corrections=reading.corrections(model),
        region_meaning=reading.region_meaning(model),
        learned=reading.learns_regions(model) and model.level_summary().to_dict("records"),
        n_selected=reading.learns_regions(model) and model.coef_summary()["selected"].sum(),
        unit=reading.coefficient_unit(model),
        regions=regions.to_dict("records"),
        columns=region_columns(model),
        covariates=model.covariate_summary().to_dict("records"),
        levels=by_level.reset_index().to_dict("records"),
        converged=model.converged_,
        methods=methods(analysis),
    )
    (folder / "report.html").write_text(page, "utf-8")
