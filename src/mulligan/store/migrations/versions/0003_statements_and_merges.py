"""What each person said of a step, corrections, and which failure modes were merged into which."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("findings", sa.Column("statements", sa.JSON, nullable=False, server_default="[]"))
    source = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    mode = sa.ForeignKey("modes.id", ondelete="CASCADE")
    op.create_table(
        "corrections",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("conversation", sa.Text, source, nullable=False, index=True),
        sa.Column("step", sa.Integer, nullable=False),
        sa.Column("mode", sa.Integer, mode, nullable=False),
        sa.Column("by", sa.Text, nullable=False),
        sa.Column("confirmed", sa.Boolean, nullable=False),
        sa.Column("steps", sa.JSON, nullable=False),
        sa.Column("expected", sa.Text, nullable=False),
    )
    owner = sa.ForeignKey("modes.id", ondelete="CASCADE")
    merges = op.create_table(
        "merges",
        sa.Column("gone", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("mode", sa.Integer, owner, nullable=False),
    )
    # Earlier merges left only a name behind, which a frozen taxonomy ties to an id.
    read = op.get_bind().execute
    alive = set(read(sa.text("SELECT id FROM modes")).scalars())
    names = read(sa.text("SELECT name, mode FROM former_names UNION SELECT name, id FROM modes"))
    ids = {name: id for name, id in names}  # noqa: C416
    frozen = read(sa.select(sa.table("taxonomies", sa.column("modes", sa.JSON)))).scalars()
    merged = {
        int(id): ids[mode["name"]]
        for modes in frozen
        for id, mode in modes.items()
        if int(id) not in alive and mode["name"] in ids
    }
    op.bulk_insert(merges, [{"gone": gone, "mode": mode} for gone, mode in merged.items()])
