"""Fills in the report's template. Jinja escapes everything that came from users' files."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.evaluation.names import METRICS, ladder, model_label
from neuromultiscale.plotting.scores import plot_permutations, plot_predictions, plot_scores
from neuromultiscale.study.analysis import Study
from neuromultiscale.study.assessment import Assessment
from neuromultiscale.study.verdict import inputs_of, verdict


def embedded(picture: Figure | Path) -> str:
    if isinstance(picture, Path):
        content = picture.read_bytes()
    else:
        picture.savefig(buffer := io.BytesIO(), format="png", dpi=160)
        content = buffer.getvalue()
    return "data:image/png;base64," + base64.b64encode(content).decode()


def _number(value: float, form: str = ".3g") -> str:
    return "" if pd.isna(value) else format(value, form).replace("-", "\u2212")


def _scores(study: Study, assessment: Assessment) -> dict[str, Any]:
    evaluation, test = assessment
    scores = evaluation.scores.groupby("model", sort=False)
    gains = evaluation.comparisons.query("metric == @evaluation.metric").set_index("model")
    label = study.record["positive_class"]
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
        "figure": embedded(plot_scores(evaluation)),
        "predictions": embedded(
            plot_predictions(evaluation, study.target if label is None else str(label))
        ),
        "permutations": test and embedded(plot_permutations(test)),
    }


def _write(template: str, folder: Path, exclusions: dict[str, str], **content: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    reasons = pd.Series(exclusions, dtype=object)
    by_reason = {why: list(some.index) for why, some in reasons.groupby(reasons)}
    page = environment.get_template(template).render(exclusions=by_reason, **content)
    (folder / "report.html").write_text(page, "utf-8")


def render(template: str, study: Study, notes: list[str], folder: Path, **own: Any) -> None:
    """Write `report.html`, from what every study of an outcome has and the template's own."""
    _write(
        template,
        folder,
        study.cohort.exclusions,
        title=study.title,
        record=study.record | study.outcome(),
        target=study.cohort.target.describe(),
        inputs=inputs_of(study.options.model),
        notes=notes,
        scores=study.assessment and _scores(study, study.assessment),
        converged=study.model.converged_,
        **own,
    )


def render_response(
    folder: Path, figures: dict[str, str], table: tuple[str, str, pd.DataFrame], **content: Any
) -> None:
    """For a response model. `figures` labels the pictures that may be in the folder."""
    paths, (name, meaning, rows) = {k: folder / f"{k}.png" for k in figures}, table
    _write(
        "response.html",
        folder,
        figures={figures[key]: embedded(path) for key, path in paths.items() if path.exists()},
        table_name=name,
        table_meaning=meaning,
        columns=[column for column in rows if column != "selected"],
        rows=rows.to_dict("records"),
        **content,
    )
