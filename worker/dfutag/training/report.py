"""An evaluation as one self-contained HTML page."""

from base64 import b64encode
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from dfutag.tagging.acts import ACT_NAMES
from dfutag.training.evaluation import Evaluation
from dfutag.training.plots import calibration_plot, confusion_plot


def headlines(evaluation: Evaluation) -> dict[str, str]:
    figures = {"Accuracy": evaluation.accuracy, "Macro F1": evaluation.macro_f1}
    extras = {
        "Overt power F1": evaluation.overt_power,
        "Request F1 against MailEx": evaluation.mailex_requests,
        "Turn-cutting F1": evaluation.turn_cutting,
    }
    figures |= {name: scores.f1 for name, scores in extras.items() if scores}
    shown = {name: f"{100 * figure:.1f}" for name, figure in figures.items()}
    return shown | {"Expected calibration error": f"{evaluation.calibration.expected_error:.3f}"}


def html_report(evaluation: Evaluation) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["percent"] = lambda share: f"{100 * share:.1f}"
    environment.filters["image"] = lambda svg: f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    template = environment.from_string((files("dfutag.training") / "report.html").read_text(encoding="utf-8"))
    return template.render(
        evaluation=evaluation,
        headlines=headlines(evaluation),
        names=ACT_NAMES,
        confusion=confusion_plot(evaluation),
        calibration=calibration_plot(evaluation.calibration),
    )
