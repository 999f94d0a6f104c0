"""Prints the published schema of a benchmark: `python -m tests.benchmark_schema`.

Its descriptions are the fields' docstrings. Pydantic reads those from the source as each class is
made, which would slow the start of every command, so that is turned on only here.
"""

import json

from mulligan.core.data import Data, Written

if __name__ == "__main__":
    for base in (Data, Written):
        base.model_config["use_attribute_docstrings"] = True
    from mulligan.core.task import Benchmark

    print(json.dumps(Benchmark.model_json_schema(), indent=1))
