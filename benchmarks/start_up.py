"""How long `--help` takes beside Inspect's, and what `import mulligan` loads.

Usage: python benchmarks/start_up.py PYTHON_WITH_INSPECT
"""

import statistics
import sys
from pathlib import Path

from measuring import cost_of, verdict

REPEATS = 7
MOST_SHARE = 1 / 6
_LOADED = """
import sys
before = set(sys.modules)
import mulligan
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""


def main(inspect_python: Path) -> bool:
    programs = Path(sys.executable).with_name("mulligan"), inspect_python.with_name("inspect")
    rounds = [
        [cost_of([program, "--help"], Path()).seconds for program in programs]
        for _ in range(1 + REPEATS)
    ]
    ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
    loaded = cost_of([sys.executable, "-c", _LOADED], Path()).output.split()
    quick = verdict(f"--help: {ours:.2f} s; Inspect {theirs:.2f} s", ours <= MOST_SHARE * theirs)
    return verdict(f"import mulligan loads: {' '.join(loaded)}", loaded == ["mulligan"]) and quick


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).absolute()))
