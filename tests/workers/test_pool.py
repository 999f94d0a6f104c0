import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mulligan.core.errors import MulliganError, Unavailable
from mulligan.workers.outcome import raised, value_of
from mulligan.workers.pool import Pool, in_order
from tests.workers import work
from tests.workers.dask_cluster import ROOT, has_ended, until

POOL = Pool(2, seconds_alone=0)


def test_short_work_starts_no_process():
    assert {pid for _, pid, _ in Pool(2, 60).map(work.Counting(), [1, 2])} == {os.getpid()}


def test_only_a_few_batches_are_read_ahead():
    read = []
    batches = (read.append(number) or number for number in range(50))
    with ThreadPoolExecutor(2) as executor:
        for number in in_order(executor, int, batches, ahead=4):
            assert len(read) <= number + 4
    assert len(read) == 50


def test_an_error_keeps_its_kind_and_its_words_between_processes():
    with pytest.raises(Unavailable) as caught:
        value_of(raised(Unavailable("it is away.", where="the store", advice="Wait.")))
    assert vars(caught.value) == {
        "problem": "it is away.",
        "where": "the store",
        "advice": "Wait.",
        "code": "store_unavailable",
        "facts": {},
    }


def test_an_error_that_does_not_pickle_is_put_into_words():
    with pytest.raises(MulliganError, match="a worker failed: ValueError: <function"):
        value_of(raised(ValueError(lambda: None)))


@pytest.mark.slow
def test_results_come_in_order_from_work_that_is_unpickled_once():
    read, done = [], []
    for each in POOL.map(work.Counting(), (read.append(n) or n for n in range(30))):
        done.append(each)
        assert len(read) < len(done) + 4
    numbers, pids, unpickled = zip(*done, strict=True)
    assert numbers == tuple(range(30))
    assert os.getpid() not in pids
    assert set(unpickled) == {1}
    assert all(map(has_ended, pids))


@pytest.mark.slow
def test_an_error_in_the_work_reaches_the_caller_whole():
    with pytest.raises(MulliganError, match=r"^batch 7: it is wrong.\nMend it.$"):
        list(POOL.map(work.refuse, [7]))


@pytest.mark.slow
def test_a_dead_worker_is_a_clear_error():
    with pytest.raises(MulliganError, match="a worker process died"):
        list(POOL.map(work.die, range(9)))


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["kill", "interrupt"] if sys.platform != "win32" else ["kill"])
def test_workers_in_mid_batch_end_with_their_parent(stop):
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from mulligan.workers.pool import Pool; from tests.workers.work import hang;"
        "list(Pool(2, 0).map(hang, ['.'] * 9))"
    )
    parent = subprocess.Popen(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        start_new_session=True,
    )
    try:
        until(lambda: len(list(Path().glob("*.pid"))) == 2)
        children = psutil.Process(parent.pid).children()
        parent.kill() if stop == "kill" else os.killpg(parent.pid, signal.SIGINT)
        until(lambda: all(has_ended(child.pid) for child in children), seconds=20)
    finally:
        parent.kill()
        parent.wait()
