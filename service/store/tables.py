"""The database's tables. `migrations/` creates them."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

EARLIEST, LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Timestamp(sa.TypeDecorator[datetime]):
    """A moment in UTC, on either database."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        # Near either end of the calendar, a moment in another time zone may have no date in UTC.
        return value and min(max(value, EARLIEST), LATEST).astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def created_at() -> sa.Column[datetime]:
    return sa.Column("created_at", Timestamp, nullable=False, index=True, default=lambda: datetime.now(UTC))


def part_of(name: str, parent: str, **options: Any) -> sa.Column[str]:
    """A reference to a row with which this one is deleted."""
    return sa.Column(name, sa.String, sa.ForeignKey(parent, ondelete="CASCADE"), nullable=False, **options)


metadata = sa.MetaData()

# One row, counting the changes that make what a server holds in memory stale.
revision = sa.Table("revision", metadata, sa.Column("value", sa.BigInteger, nullable=False))

# Deletions whose rows may still be in SQLite's write-ahead log, as a reader was using it.
pending_erasures = sa.Table("pending_erasures", metadata, sa.Column("id", sa.String, primary_key=True))

# Entries name resources by id and outlive them. They hold no patient's value.
audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    created_at(),
    sa.Column("key", sa.String, nullable=False),
    sa.Column("action", sa.String, nullable=False),
    sa.Column("kind", sa.String, nullable=False),
    sa.Column("resource", sa.String, index=True),
    sa.Column("request_id", sa.String),
)

# A revoked key keeps its name, so that a name in the audit trail means one key.
api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    sa.Column("scopes", sa.JSON, nullable=False),
    created_at(),
    sa.Column("revoked_at", Timestamp),
    sa.Column("digest", sa.String, nullable=False, unique=True),
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, index=True),
    created_at(),
    sa.Column("n_rows", sa.Integer, nullable=False),
    sa.Column("sha256", sa.String, nullable=False),
    sa.Column("description", sa.JSON, nullable=False),
)

# `cells` holds numbers, or indices into `levels`, as `packing` writes them.
dataset_columns = sa.Table(
    "dataset_columns",
    metadata,
    part_of("dataset", "datasets.id", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("levels", sa.JSON(none_as_null=True)),
    sa.Column("cells", sa.LargeBinary, nullable=False),
)

# A name outlives its versions, so that no number is used twice.
model_names = sa.Table(
    "model_names",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
    sa.Column("live", sa.Integer),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, sa.ForeignKey("model_names.name"), nullable=False, index=True),
    sa.Column("version", sa.Integer, nullable=False),
    created_at(),
    sa.Column("dataset", sa.String),
    sa.Column("dataset_sha256", sa.String),
    sa.Column("document", sa.Text, nullable=False),
)

evaluations = sa.Table(
    "evaluations",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    part_of("model", "models.id", index=True),
    sa.Column("dataset", sa.String, nullable=False),
    sa.Column("method", sa.String, nullable=False),
    created_at(),
    sa.Column("findings", sa.JSON, nullable=False),
)

# Per-row results are patients' data, so they go with their dataset. An evaluation's pieces, joined, are JSON.
evaluation_row_pieces = sa.Table(
    "evaluation_row_pieces",
    metadata,
    part_of("evaluation", "evaluations.id", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    part_of("dataset", "datasets.id", index=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# So do the fields of an evaluation that describe fewer than ten patients.
evaluation_details = sa.Table(
    "evaluation_details",
    metadata,
    part_of("evaluation", "evaluations.id", primary_key=True),
    part_of("dataset", "datasets.id", index=True),
    sa.Column("details", sa.JSON, nullable=False),
)

# `beats` grows while some process is working on the job.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    created_at(),
    sa.Column("key", sa.String, nullable=False),
    sa.Column("action", sa.String, nullable=False),
    sa.Column("status", sa.String, nullable=False, index=True),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("beats", sa.Integer, nullable=False),
    sa.Column("ended_at", Timestamp),
)

# What was asked and answered may quote patients' values, so it goes with the dataset or model. `request` is JSON.
# `operation` is a name from `operations/names.py`. `discloses` is the dataset whose cells the answer may quote.
# `made` is the id of the model or evaluation of which the answer is a copy.
job_contents = sa.Table(
    "job_contents",
    metadata,
    part_of("job", "jobs.id", primary_key=True),
    sa.Column("dataset", sa.String, sa.ForeignKey("datasets.id", ondelete="CASCADE"), index=True),
    sa.Column("model", sa.String, sa.ForeignKey("models.id", ondelete="CASCADE"), index=True),
    sa.Column("operation", sa.String, nullable=False),
    sa.Column("caller", sa.JSON, nullable=False),
    sa.Column("request", sa.LargeBinary, nullable=False),
    sa.Column("discloses", sa.String),
    sa.Column("made", sa.String, index=True),
)

# A job's pieces, joined, are its result or error as JSON.
job_answer_pieces = sa.Table(
    "job_answer_pieces",
    metadata,
    part_of("job", "job_contents.job", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# Where a version's predictors are found in FHIR.
bindings = sa.Table(
    "bindings",
    metadata,
    part_of("model", "models.id", primary_key=True),
    sa.Column("document", sa.JSON, nullable=False),
)

# `inputs` holds the coded values as little-endian float64, and `result` the JSON that was answered.
# `retry_key` and `retry_body` are digests, present if the call had an Idempotency-Key.
predictions = sa.Table(
    "predictions",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    part_of("model", "models.id", index=True),
    sa.Column("subject", sa.String, nullable=False, index=True),
    created_at(),
    sa.Column("inputs", sa.LargeBinary, nullable=False),
    sa.Column("logit", sa.Double, nullable=False),
    sa.Column("threshold", sa.Double, nullable=False),
    sa.Column("result", sa.LargeBinary, nullable=False),
    sa.Column("had_event", sa.Boolean),
    sa.Column("outcome_at", Timestamp),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("retry_key", sa.String),
    sa.Column("retry_body", sa.String),
    sa.Index("ix_predictions_retry", "retry_key", "position", unique=True),
)

# What clinicians last did with each CDS Hooks card.
card_feedback = sa.Table(
    "card_feedback",
    metadata,
    part_of("model", "models.id", primary_key=True),
    sa.Column("card", sa.String, primary_key=True),
    sa.Column("outcome", sa.String, nullable=False),
    sa.Column("reason", sa.String),
    sa.Column("decided_at", Timestamp, nullable=False),
)

# Signed tokens that have been used, until they expire, in seconds since 1970.
used_tokens = sa.Table(
    "used_tokens",
    metadata,
    sa.Column("digest", sa.String, primary_key=True),
    sa.Column("expires", sa.Double, nullable=False, index=True),
)
