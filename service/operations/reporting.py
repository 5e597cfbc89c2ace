"""Gather what the report shows, and have it written."""

from contextlib import suppress

from service.errors import Conflict, NotFound
from service.modeling.data.cohort import Cohort
from service.modeling.fit.training import candidate_cohort
from service.modeling.validate.characteristics import Characteristic
from service.modeling.validate.external import Tested, recalibration_rows
from service.operations.context import Context
from service.operations.drawing import with_rare_levels
from service.operations.plot_requests import ReportOptions
from service.operations.validations import Memo, dataset_name, evidence_for
from service.reports.page import ReportedVersion, page
from service.reports.table_one import own_characteristics
from service.store.models import Version, find_model, newer_version

_characteristics = Memo[list[Characteristic]]()


def report_of(context: Context, version: Version, options: ReportOptions) -> bytes:
    reported = ReportedVersion(
        id=version.id,
        name=version.name,
        served=_served(context, version),
        newest=newer_version(context.database, version) or version.id,
        created_at=version.created_at,
        model=with_rare_levels(context, version) if options.rare_levels else version.model,
        dataset=version.dataset,
        dataset_name=version.dataset and dataset_name(context, version.dataset),
        dataset_sha256=version.dataset_sha256,
        characteristics=_characteristics_of(context, version),
    )
    return page(reported, evidence_for(context, version), (options.x_min, options.x_max)).encode()


def _served(context: Context, version: Version) -> str | None:
    with suppress(NotFound):
        return version.id if version.live else find_model(context.database, version.name).id
    return None


def _characteristics_of(context: Context, version: Version) -> list[Characteristic] | None:
    """Of every candidate input, in the rows that the model was trained on or recalibrated to."""
    if version.dataset is None:
        return None
    try:
        model, table = version.model, context.training_table(version)
    except Conflict:
        return None

    def describe() -> list[Characteristic]:
        rows: Cohort | Tested = (recalibration_rows if model.summary.recalibration else candidate_cohort)(model, table)
        return own_characteristics(model.candidates or model.design, rows)

    return _characteristics.get(version.id, describe)
