"""What each person said of a step."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("findings", sa.Column("statements", sa.JSON, nullable=False, server_default="[]"))
