"""A real model groups findings. It is too weak to be right, so only the plumbing is asserted."""

from pathlib import Path

import pytest

from tests.review.discovery.support import filed, seed

pytest_plugins = ["tests.local_model.server"]
pytestmark = pytest.mark.slow

REASONS = ["Invented a date.", "Made up a date.", "Refunded it again.", "Refunded twice."]


def test_discovery(cli, local_model):
    Path("mulligan.toml").write_text("requests.max_output_tokens = 250\n")
    seed(*REASONS)

    ran = cli("modes", "discover", "--model", local_model, "--min-leaf", 1, "--json", code=None)

    report = ran.json
    assert ran.code == (3 if report["unread"] else 0), ran.out + ran.err
    assert report["usage"]["output_tokens"] > 0
    assert sum(mode["findings"] for mode in report["modes"]) + report["other"] == len(REASONS)
    assert sorted(reason for some in filed().values() for reason in some) == REASONS
