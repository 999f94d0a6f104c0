"""The first tables."""

from functools import partial

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

required = partial(sa.Column, nullable=False)
key = partial(sa.Column, primary_key=True)


def texts(*names: str) -> list[sa.Column[str]]:
    return [required(name, sa.Text) for name in names]


def owner(*, nullable: bool = False) -> sa.Column[str]:
    target = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    return sa.Column("conversation", sa.Text, target, nullable=nullable, index=True)


def upgrade() -> None:
    op.create_table("bookmarks", key("name", sa.Text), sa.Column("value", sa.JSON))
    op.create_table(
        "conversations",
        key("number", sa.Integer),
        required("id", sa.Text, unique=True),
        sa.Column("started", sa.DateTime),
        *(sa.Column(name, sa.Text) for name in ("model", "version", "task")),
        sa.Column("trial", sa.BigInteger),
        sa.Column("reward", sa.Double),
        required("steps", sa.Integer),
        required("opening", sa.Text),
        required("thread", sa.Text, index=True),
        required("path", sa.LargeBinary, index=True),
        required("instructions", sa.Text, index=True),
        required("tools", sa.Text),
        required("body", sa.LargeBinary),
    )
    op.create_table(
        "modes",
        key("id", sa.Integer),
        required("name", sa.Text, unique=True),
        *texts("category", "definition", "wrong"),
        sa.Column("decision", sa.Text),
        *texts("note", "exclusions"),
        required("examples", sa.JSON),
        required("proposed", sa.Boolean),
        required("retired", sa.Boolean),
        sqlite_autoincrement=True,
    )
    op.create_table("shared", key("hash", sa.Text), required("body", sa.LargeBinary))
    op.create_table(
        "tasks",
        key("number", sa.Integer),
        required("slug", sa.Text, unique=True),
        sa.Column("conversation", sa.Text, index=True),
        required("body", sa.LargeBinary),
    )
    op.create_table(
        "taxonomies",
        key("version", sa.Integer, autoincrement=False),
        required("frozen", sa.DateTime),
        required("modes", sa.JSON),
    )
    op.create_table(
        "tools",
        key("name", sa.Text),
        *(sa.Column(name, sa.Text) for name in ("definition", "usage", "setting")),
    )
    op.create_table(
        "findings",
        key("id", sa.Integer),
        owner(),
        required("step", sa.Integer),
        required("mode", sa.Integer, sa.ForeignKey("modes.id"), index=True),
        *texts("by", "reason"),
        required("evidence", sa.JSON),
        *texts("wrong", "quote"),
        sa.Column("severity", sa.Text),
        *texts("at_fault", "label"),
        required("dismissed", sa.Boolean),
        sa.UniqueConstraint("conversation", "step", "mode", "by", name="one_finding"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "former_names",
        key("name", sa.Text),
        required("mode", sa.Integer, sa.ForeignKey("modes.id", ondelete="CASCADE")),
    )
    op.create_table("records", key("fingerprint", sa.LargeBinary), owner())
    op.create_table(
        "reviews",
        owner(),
        required("by", sa.Text),
        required("steps", sa.Integer),
        required("sample", sa.Text),
        required("voided", sa.Integer),
        required("newest_mode", sa.Integer),
        required("failure", sa.Text),
        sa.PrimaryKeyConstraint("by", "conversation"),
    )
    op.create_table(
        "scores",
        required("annotator", sa.Text),
        required("taxonomy", sa.Integer, sa.ForeignKey("taxonomies.version")),
        owner(),
        required("edition", sa.Text),
        required("steps", sa.Integer),
        required("retry", sa.Boolean),
        required("body", sa.Text),
        sa.PrimaryKeyConstraint("taxonomy", "annotator", "conversation"),
    )
    op.create_table(
        "traces",
        key("number", sa.Integer),
        required("id", sa.Text, unique=True),
        required("pending", sa.Boolean),
        owner(nullable=True),
        sa.Index("ix_traces_pending", "pending", "number"),
    )
    op.create_table(
        "spans",
        key("number", sa.Integer),
        required("trace", sa.Text, sa.ForeignKey("traces.id", ondelete="CASCADE"), index=True),
        required("fingerprint", sa.LargeBinary, unique=True),
        required("body", sa.LargeBinary),
    )
