"""The report: one page that needs nothing else, and holds no patient's row."""

import json
from base64 import b64encode
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from service.modeling.design.inputs import Numeric
from service.modeling.spec.model import Model
from service.reports import text, validation_plots
from service.reports.canvas import rendered
from service.reports.contrasts import rounded_range, usual_value
from service.reports.equation import equation_of
from service.reports.forest_plot import forest
from service.reports.policy import REPORT_POLICY, STYLESHEET, TEMPLATES
from service.reports.risk_plots import effects
from service.reports.validation import Evidence
from service.stats.metrics.disclosure import SMALLEST_GROUP


@dataclass(frozen=True)
class Subject:
    id: str
    live: bool
    created_at: datetime
    model: Model
    dataset: str | None
    dataset_name: str | None
    dataset_sha256: str | None


def page(subject: Subject, evidence: Evidence) -> str:
    model, recipe = subject.model, subject.model.summary.recipe
    chosen = recipe.model_dump(mode="json", exclude_defaults=True) if recipe else {}
    return _PAGES.get_template("report.html").render(
        **vars(subject),
        **vars(evidence),
        summary=model.summary,
        recipe=recipe,
        recipe_lines=[f"{_json(name)}: {_json(value)}" for name, value in chosen.items()],
        equation=equation_of(model),
        entangled=_entangled(model),
        forest=forest(model) if model.design.inputs else None,
        effects=effects(model),
        now=datetime.now(UTC),
    )


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _entangled(model: Model) -> set[int]:
    """The coefficients that are no odds ratio by themselves: the intercept's, a spline's and an interaction's."""
    design = model.design
    names = set(design.knots).union(*design.interactions)
    return {0}.union(*(block.columns.tolist() for block in design.blocks.values() if block.predictors & names))


def _span(predictor: Numeric) -> str:
    ends = rounded_range(predictor)
    return " to ".join(text.figure(end, 12) for end in ends) if ends else text.ABSENT


def _embedded(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(rendered(figure, 'svg')).decode()}"


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else text.printable(value)


_PAGES = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    lstrip_blocks=True,
)
_PAGES.filters |= {
    **{function.__name__: function for function in (text.figure, text.fixed, text.percent, text.ratio, text.p_value)},
    "count": "{:,}".format,
    "date": lambda moment: f"{moment.day} {moment:%B %Y}",
    "embedded": _embedded,
    "span": _span,
    "usual": lambda predictor: text.value_of(predictor, usual_value(predictor)),
}
_PAGES.globals |= {
    "stylesheet": Markup(STYLESHEET),
    "policy": REPORT_POLICY,
    "release": version("clinlogit"),
    "plots": validation_plots,
    "smallest_group": SMALLEST_GROUP,
}
