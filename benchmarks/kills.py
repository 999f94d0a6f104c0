"""Kill the long commands at random moments, and check that nothing is lost or doubled.

Each job is killed up to five times in a row as it resumes, each time a random delay after it has
begun to work. After each kill the store must open and be sound, and no child process may be left.
The job's end must equal an undisturbed run's. Models are a loopback server. It needs POSIX.

Usage: python benchmarks/kills.py DATA_FOLDER [KILLS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # The tests share the machinery.

from mulligan.core.errors import describe
from tests.faults.jobs import JOBS
from tests.faults.killing import Tally, kill_repeatedly


def _one_job(data: Path, name: str, kills: int) -> Tally:
    with TemporaryDirectory() as scratch:
        try:
            return kill_repeatedly(JOBS[name], data, Path(scratch), kills)
        except Exception as error:  # The other jobs still have something to tell.
            return Tally(name, problems=[describe(error)])


def main(data: Path, kills: int = 100) -> bool:
    """True if all the kills were made, and none did harm."""
    names = list(JOBS)[:kills]
    shares = [len(range(first, kills, len(names))) for first in range(len(names))]
    tallies = []
    print(f"{'job':16} kills  of a pool  comparisons  paid requests  repeated")
    with ProcessPoolExecutor(2, get_context("spawn")) as pair:
        for each in pair.map(partial(_one_job, data.resolve()), names, shares):
            tallies.append(each)
            counts = f"{each.kills:5} {each.of_a_pool:10} {each.rounds:12} {each.paid:14}"
            print(
                f"{each.job:16} {counts} {each.repeated:9}", *each.problems, sep="\n  ", flush=True
            )
    made, problems = sum(t.kills for t in tallies), sum(len(t.problems) for t in tallies)
    repeated = sum(t.repeated for t in tallies)
    allowed = sum(t.kills * JOBS[t.job].in_flight for t in tallies)
    print(f"{made} kills, {problems} problems.")
    print(f"{repeated} paid requests were repeated, of at most {allowed} in flight at the kills.")
    return made == kills and not problems


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), *map(int, sys.argv[2:])))
