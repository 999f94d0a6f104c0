import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

BENCHMARK = Path(__file__).parents[3] / "benchmarks" / "detectors.py"


@pytest.mark.slow
def test_the_defaults_keep_their_figures_on_real_runs(shared):
    measure = SimpleNamespace(**runpy.run_path(str(BENCHMARK)))
    data = shared / "data"
    for title, precision, recall in ("airline", 0.77, 0.27), ("tau2 retail", 0.39, 0.43):
        runs = measure.runs(data, title)
        flagged = measure.mark(runs)[measure.DEFAULTS].conversations
        failed = {index for index, each in enumerate(runs) if not each.passed}
        assert len(flagged & failed) / len(flagged) >= precision
        assert len(flagged & failed) / len(failed) >= recall

    runs, labels = measure.blamed(data / "agentrx")
    marked = measure.mark(runs)[measure.DEFAULTS].places
    assert len(labels) == 29
    assert len(marked & labels) >= 11
    assert len(marked) <= 22
