"""Bring the first release's database up to date. Each step is one function.

On SQLite, `batch_alter_table` drops the table that it copies, and that deletes every row that refers to it.
Use `add_column` and `drop_column`, which alter a table in place.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

OPERATION_NAMES = {
    "service.operations.models:train_model": "train",
    "service.operations.models:recalibrate_model": "recalibrate",
    "service.operations.evaluations:evaluate_model": "evaluate",
    "service.operations.understanding:compare_model": "compare",
    "service.operations.simulating:simulate_dataset": "simulate_dataset",
    "service.operations.simulating:simulate_study": "simulate_study",
}

PIECE_BYTES = 2**23
SMALLEST_GROUP = 10
GROUPED_PARTS = ("roc", "thresholds", "calibration", "decision_curve", "subgroups")

models = sa.table("models", sa.column("id"), sa.column("document"))
evaluations = sa.table(
    "evaluations", sa.column("id"), sa.column("model"), sa.column("dataset"), sa.column("findings", sa.JSON)
)
jobs = sa.table("jobs", sa.column("id"), sa.column("status"))
job_contents = sa.table(
    "job_contents",
    sa.column("job"),
    sa.column("dataset"),
    sa.column("operation"),
    sa.column("request", sa.LargeBinary),
    sa.column("discloses"),
    sa.column("answer"),
)


def upgrade() -> None:
    _name_operations()
    _take_queued_data_as_is()
    _audit_reads_of_stored_answers()
    _track_erasures()
    _store_rows_in_pieces()
    _store_answers_in_pieces()
    _set_small_groups_apart()


def _name_operations() -> None:
    for path, name in OPERATION_NAMES.items():
        op.execute(job_contents.update().filter_by(operation=path).values(operation=name))


def _take_queued_data_as_is() -> None:
    """These jobs were accepted before the service asked about doubtful data, and nobody is there to answer.

    A stored request spells out every field, so it keeps the `method` and `missing` that were then the defaults.
    """
    unfinished = sa.select(jobs.c.id).where(jobs.c.status.in_(["queued", "running"]))
    query = sa.select(*job_contents.c["job", "operation", "request"]).where(job_contents.c.job.in_(unfinished))
    for job, operation, stored in op.get_bind().execute(query).all():
        request = json.loads(stored)
        if operation in ("train", "recalibrate") or (operation == "evaluate" and request["method"] == "external"):
            changed = json.dumps(request | {"as_is": True}).encode()
            op.execute(job_contents.update().filter_by(job=job).values(request=changed))


def _audit_reads_of_stored_answers() -> None:
    """The first release's errors may quote a dataset's cells, and its results may describe single patients."""
    op.execute(job_contents.update().filter_by(discloses=None).values(discloses=job_contents.c.dataset))


def _track_erasures() -> None:
    """On SQLite one is pending from the start, as the first release may have left deleted rows in the log."""
    pending = op.create_table("pending_erasures", sa.Column("id", sa.String, primary_key=True))
    if op.get_bind().dialect.name == "sqlite":
        op.execute(pending.insert().values(id="erasure_before_0002"))


def _store_rows_in_pieces() -> None:
    pieces = op.create_table(
        "evaluation_row_pieces",
        _part_of("evaluation", "evaluations.id", primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        _part_of("dataset", "datasets.id", index=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    whole = sa.table("evaluation_rows", sa.column("evaluation"), sa.column("dataset"), sa.column("content"))
    _cut_up(whole.c.content, pieces, owners=["evaluation", "dataset"])
    op.drop_table("evaluation_rows")


def _store_answers_in_pieces() -> None:
    pieces = op.create_table(
        "job_answer_pieces",
        _part_of("job", "job_contents.job", primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    _cut_up(job_contents.c.answer, pieces, owners=["job"])
    op.drop_column("job_contents", "answer")


def _cut_up(whole: sa.ColumnClause[Any], pieces: sa.Table, owners: list[str]) -> None:
    """One value of many megabytes cannot be read back from PostgreSQL, so the database itself cuts it up.

    Each piece gets its value's `owners`, of which the first is the value's key.
    """
    assert whole.table is not None
    copied = [whole.table.c[name] for name in owners]
    sizes = sa.select(copied[0], sa.func.length(whole)).where(whole.is_not(None))
    for key, size in op.get_bind().execute(sizes).all():
        for position, start in enumerate(range(0, size, PIECE_BYTES)):
            piece = sa.select(*copied, sa.literal(position), sa.func.substr(whole, start + 1, PIECE_BYTES))
            op.execute(pieces.insert().from_select([*owners, "position", "content"], piece.where(copied[0] == key)))


def _set_small_groups_apart() -> None:
    """What an evaluation says of fewer than ten patients moves to its details, which go with the dataset.

    A coarser copy stays, so that it can still be drawn. Where the dataset is gone already, only that copy is kept.
    """
    details = op.create_table(
        "evaluation_details",
        _part_of("evaluation", "evaluations.id", primary_key=True),
        _part_of("dataset", "datasets.id", index=True),
        sa.Column("details", sa.JSON, nullable=False),
    )
    connection = op.get_bind()
    existing = set(connection.scalars(sa.select(sa.table("datasets", sa.column("id")).c.id)))
    for evaluation in connection.scalars(sa.select(evaluations.c.id)).all():
        query = sa.select(evaluations.c.dataset, evaluations.c.findings, models.c.document)
        query = query.join_from(evaluations, models, evaluations.c.model == models.c.id)
        dataset, findings, document = connection.execute(query.where(evaluations.c.id == evaluation)).one()
        summary = json.loads(document)["summary"]
        has_patient_id = any((summary.get(part) or {}).get("patient_id") for part in ("recipe", "recalibration"))
        lasting = _lasting_findings(findings, has_patient_id)
        moved = {name: value for name, value in findings.items() if name not in lasting or lasting[name] != value}
        if not moved:
            continue
        op.execute(evaluations.update().filter_by(id=evaluation).values(findings=lasting))
        if dataset in existing:
            op.execute(details.insert().values(evaluation=evaluation, dataset=dataset, details=moved))


def _lasting_findings(findings: dict[str, Any], has_patient_id: bool) -> dict[str, Any]:
    """Stored findings count rows. Where a patient may have several, no group is known to hold ten patients."""
    n_rows, n_events = findings["n_rows"], findings["n_events"]
    lasting = {name: value for name, value in findings.items() if name not in GROUPED_PARTS}
    if n_rows < SMALLEST_GROUP:
        lasting = {name: value for name, value in lasting.items() if name not in ("apparent", "optimism")}
        warnings = [notice for notice in findings["warnings"] if notice["code"] != "one_sided_threshold"]
        no_figures = {"confusion": None, "metrics": dict.fromkeys(findings["metrics"]), "intervals": {}}
        return lasting | no_figures | {"warnings": warnings}
    if has_patient_id:
        return lasting
    if roc := findings.get("roc"):
        points = zip(roc["sensitivity"], roc["specificity"], strict=True)
        passed = [
            (1 - sensitivity) * n_events + specificity * (n_rows - n_events) for sensitivity, specificity in points
        ]
        kept = _far_apart(passed, n_rows)
        lasting["roc"] = _rows_of(roc, kept) | {"threshold": [None] * len(kept)}
        table = findings["thresholds"]
        kept = _far_apart([(1 - share) * n_rows for share in table["share_called"]], n_rows)
        lasting["thresholds"] = _rows_of(table, kept)
        if curve := findings.get("decision_curve"):
            safe = lasting["thresholds"]["threshold"]
            lasting["decision_curve"] = _rows_of(curve, [i for i, cut in enumerate(curve["threshold"]) if cut in safe])
    if calibration := findings.get("calibration"):
        # The curve ran from the 1st to the 99th percentile, which in a small sample are nearly two patients' risks.
        means, curve = calibration["bins"]["predicted"], calibration["curve"]
        inner = [i for i, risk in enumerate(curve["predicted"]) if means[0] <= risk <= means[-1]]
        is_large = n_rows >= 100 * SMALLEST_GROUP
        lasting["calibration"] = calibration if is_large else calibration | {"curve": _rows_of(curve, inner)}
    if subgroups := findings.get("subgroups"):
        lasting["subgroups"] = {column: _large_groups(groups) for column, groups in subgroups.items()}
    return lasting


def _far_apart(passed: list[float], n_rows: int) -> list[int]:
    """The places along a rising count of rows that cut off no group of 1 to 9, before them or after."""
    kept, last = [], 0
    for place, count in enumerate(map(round, passed)):
        if not any(0 < size < SMALLEST_GROUP for size in (count - last, n_rows - count)):
            kept.append(place)
            last = count
    return kept


def _rows_of(curve: dict[str, list[Any]], places: list[int]) -> dict[str, list[Any]]:
    return {name: [column[place] for place in places] for name, column in curve.items()}


def _large_groups(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the smallest, until what subtraction would show is of at least ten rows."""
    hidden: list[dict[str, Any]] = []
    for group in sorted(groups, key=lambda group: group["n_rows"]):
        if group["n_rows"] < SMALLEST_GROUP or 0 < sum(other["n_rows"] for other in hidden) < SMALLEST_GROUP:
            hidden.append(group)
    return [group for group in groups if group not in hidden]


def _part_of(name: str, parent: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, sa.String, sa.ForeignKey(parent, ondelete="CASCADE"), nullable=False, **options)
