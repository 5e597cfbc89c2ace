"""The report: one page that needs nothing else, and describes no fewer than ten patients."""

import json
from base64 import b64encode
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from service.modeling.design.inputs import Numeric
from service.modeling.explore.terms import overall_tests
from service.modeling.spec.model import Model
from service.modeling.validate.characteristics import Characteristic
from service.reports import names, text, validation_plots
from service.reports.canvas import rendered
from service.reports.equation import equation_of
from service.reports.factors import is_date
from service.reports.forests import centre_forest, odds_ratio_forest
from service.reports.policy import REPORT_POLICY, STYLESHEET, TEMPLATES
from service.reports.rare_levels import has_rare_levels, rare_terms
from service.reports.risk_panels import risk_panels
from service.reports.round_values import rounded_range, usual_value
from service.reports.table_one import PatientGroup, TableOne, by_outcome, table_one
from service.reports.validation import DEFAULT_THRESHOLD, Evidence, RiskRange, Validation
from service.settings import SMALLEST_GROUP
from service.stats.fit.estimators import ESTIMATORS


@dataclass(frozen=True)
class ReportedVersion:
    """`served` is the version that the model's name serves, and `newest` its last. Either may be this one.

    `characteristics` describe the model's own rows, if they are still there.
    """

    id: str
    name: str
    served: str | None
    newest: str
    created_at: datetime
    model: Model
    dataset: str | None
    dataset_name: str | None
    dataset_sha256: str | None
    characteristics: list[Characteristic] | None


def page(reported: ReportedVersion, evidence: Evidence, risks: RiskRange) -> str:
    """`risks` are the limits of the decision curves and of the tables by threshold."""
    model, summary = reported.model, reported.model.summary
    chosen = summary.recipe.model_dump(mode="json", exclude_defaults=True) if summary.recipe else {}
    return _PAGES.get_template("report.html").render(
        **vars(evidence),
        version=reported,
        strongest=evidence.strongest,
        risks=risks,
        model=model,
        design=model.design,
        summary=summary,
        recipe=summary.recipe,
        recipe_lines=[f"{_json(name)}: {_json(value)}" for name, value in chosen.items()],
        estimator=ESTIMATORS[summary.estimator] if summary.estimator else None,
        event=names.event_of(model),
        horizon_of=partial(names.horizon_of, model),
        name_of=partial(names.name_of, model),
        term_names=names.term_names(model),
        table_one=partial(_table_one, reported),
        equation=equation_of(model),
        overall_tests=overall_tests(model),
        entangled=_entangled(model),
        has_rare_levels=has_rare_levels(model),
        rare_terms=rare_terms(model.design),
        odds_ratios=odds_ratio_forest(model),
        centre_forest=partial(centre_forest, model),
        effects=risk_panels(model),
        now=datetime.now(UTC),
    )


def _table_one(reported: ReportedVersion, external: Validation | None = None) -> TableOne | None:
    """The model's own rows by outcome, or all of them beside an external dataset by outcome."""
    summary, groups = reported.model.summary, list[PatientGroup]()
    if reported.characteristics and summary.n_rows and summary.n_events:
        title = "All" if external is None else "Recalibration" if summary.recalibration else "Development"
        groups = by_outcome(title, summary.n_rows, summary.n_events, reported.characteristics)
    if external is not None:
        found = external.findings
        if not found.get("characteristics"):
            return None
        groups = groups[:1] + by_outcome("Validation", found["n_rows"], found["n_events"], found["characteristics"])
    return table_one(reported.model, groups) if groups else None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _entangled(model: Model) -> set[int]:
    """The coefficients that are no odds ratio by themselves.

    Those are the intercept's, and those of a spline, an interaction, or predictors that are made from one input.
    """
    design = model.design
    tangled = set(design.knots).union(*design.interactions)
    for name in design.names:
        if name in design.trees:
            sources = {own for own in design.sources(name) if not is_date(design.variables[own])}
            sharing = {other for other in design.names if sources.intersection(design.sources(other))}
            tangled |= sharing if len(sharing) > 1 else set()
    return {0}.union(*(block.columns.tolist() for block in design.blocks.values() if block.predictors & tangled))


def _span(variable: Numeric) -> str:
    """The training rows' range, rounded outwards, or else the limits that an imported equation declares."""
    ends = rounded_range(variable) if variable.range else variable.fences
    return " to ".join(text.figure(end, 12) for end in ends) if ends else ""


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
_FORMATS = (text.figure, text.fixed, text.percent, text.exact_percent, text.ratio, text.p_value, names.unit_of)
_PAGES.filters |= {
    **{function.__name__: function for function in _FORMATS},
    "count": "{:,}".format,
    "date": lambda moment: f"{moment.day} {moment:%B %Y}",
    "embedded": _embedded,
    "span": _span,
    "usual": lambda variable: names.value_of(variable, usual_value(variable)),
}
_PAGES.globals |= {
    "stylesheet": Markup(STYLESHEET),
    "policy": REPORT_POLICY,
    "release": version("clinlogit"),
    "plots": validation_plots,
    "smallest_group": SMALLEST_GROUP,
    "default_threshold": DEFAULT_THRESHOLD,
}
