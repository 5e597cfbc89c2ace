"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    counter = op.create_table("revision", sa.Column("value", sa.BigInteger, nullable=False))
    op.execute(counter.insert().values(value=0))
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _created_at(),
        sa.Column("key", sa.String, nullable=False),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("resource", sa.String, index=True),
        sa.Column("request_id", sa.String),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False, unique=True),
        sa.Column("scopes", sa.JSON, nullable=False),
        _created_at(),
        sa.Column("revoked_at", sa.DateTime),
        sa.Column("digest", sa.String, nullable=False, unique=True),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, index=True),
        _created_at(),
        sa.Column("n_rows", sa.Integer, nullable=False),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("description", sa.JSON, nullable=False),
    )
    op.create_table(
        "dataset_columns",
        sa.Column("dataset", sa.String, sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("levels", sa.JSON),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "model_names",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.Column("live", sa.Integer),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, sa.ForeignKey("model_names.name"), nullable=False, index=True),
        sa.Column("version", sa.Integer, nullable=False),
        _created_at(),
        sa.Column("dataset", sa.String),
        sa.Column("dataset_sha256", sa.String),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "evaluations",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("model", sa.String, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("dataset", sa.String, nullable=False),
        sa.Column("method", sa.String, nullable=False),
        _created_at(),
        sa.Column("findings", sa.JSON, nullable=False),
    )
    op.create_table(
        "evaluation_rows",
        sa.Column("evaluation", sa.String, sa.ForeignKey("evaluations.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("dataset", sa.String, sa.ForeignKey("datasets.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String, primary_key=True),
        _created_at(),
        sa.Column("key", sa.String, nullable=False),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("beats", sa.Integer, nullable=False),
        sa.Column("ended_at", sa.DateTime),
    )
    op.create_table(
        "job_contents",
        sa.Column("job", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("dataset", sa.String, sa.ForeignKey("datasets.id", ondelete="CASCADE"), index=True),
        sa.Column("model", sa.String, sa.ForeignKey("models.id", ondelete="CASCADE"), index=True),
        sa.Column("operation", sa.String, nullable=False),
        sa.Column("caller", sa.JSON, nullable=False),
        sa.Column("request", sa.LargeBinary, nullable=False),
        sa.Column("discloses", sa.String),
        sa.Column("made", sa.String, index=True),
        sa.Column("answer", sa.LargeBinary),
    )
    op.create_table(
        "bindings",
        sa.Column("model", sa.String, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("document", sa.JSON, nullable=False),
    )
    op.create_table(
        "predictions",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("model", sa.String, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("subject", sa.String, nullable=False, index=True),
        _created_at(),
        sa.Column("inputs", sa.LargeBinary, nullable=False),
        sa.Column("logit", sa.Double, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("result", sa.LargeBinary, nullable=False),
        sa.Column("had_event", sa.Boolean),
        sa.Column("outcome_at", sa.DateTime),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("retry_key", sa.String),
        sa.Column("retry_body", sa.String),
        sa.Index("ix_predictions_retry", "retry_key", "position", unique=True),
    )
    op.create_table(
        "card_feedback",
        sa.Column("model", sa.String, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("card", sa.String, primary_key=True),
        sa.Column("outcome", sa.String, nullable=False),
        sa.Column("reason", sa.String),
        sa.Column("decided_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "used_tokens",
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False, index=True),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Compressing measurements costs seconds and saves little.
        op.execute("ALTER TABLE dataset_columns ALTER COLUMN cells SET STORAGE EXTERNAL")


def _created_at() -> sa.Column[object]:
    return sa.Column("created_at", sa.DateTime, nullable=False, index=True)
