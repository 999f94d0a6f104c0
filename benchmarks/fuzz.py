"""Feed damaged logs and benchmarks to Mulligan for half an hour of CPU.

A case is a sample file with one to three seeded mutations. Half of the logs are then put in
containers (CSV, Parquet, other encodings, gzip, Zstandard, zip), whose bytes may be damaged too.
A log is imported, reviewed, exported, and made into a task. A benchmark is checked and written out
again. Any exception but MulliganError is a fault, and so is a case that takes very long. Each kind
of fault leaves its input in the current folder, and a seed gives the same cases each time. It needs
POSIX and the `parquet` extra.

Usage: python benchmarks/fuzz.py SHARED_FOLDER [CPU_SECONDS] [SEED]
"""

import asyncio
import csv
import gzip
import io
import json
import random
import signal
import sys
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow
import pyarrow.parquet
import zstandard

from mulligan.core.errors import MulliganError, describe
from mulligan.core.jsontext import dumps
from mulligan.core.progress import Progress
from mulligan.evals.benchmark.file import benchmark_text, load_benchmark
from mulligan.evals.soundness.checkup import check_tasks
from mulligan.ingest.logs import store_of
from mulligan.review.detection import review
from mulligan.review.selection import detectors
from mulligan.settings import Settings
from mulligan.tasks.make.maker import Maker
from mulligan.tasks.make.orders import Order
from mulligan.workspace.home import finish

SECONDS_A_CASE = 5
MOST_ITEMS = 12
_DEEP = "<deep {}>"
_DEPTHS = (60, 120, 190, 250, 5000)
_NUMBERS = [0, -1, 2**31, 2**63, -(2**63) - 1, 10**30, 10**400, 1e308, -1e308, 5e-324, -0.0, 0.5]
_NUMBERS += [float("nan"), float("inf"), float("-inf")]
_TEXTS = ["", " ", "\0", "a\0b", "\ud83d", "\udc00x", "\u202e", "²", "NaN", "1e999", "9" * 5000]
_TEXTS += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "[" * 300, "a " * 20_000]
_TEXTS += ["(", "(a+)+$", "a{99999999999}", "#", "#/nowhere", "../..", "{}", "[null]", '{"a": NaN}']
_SHAPES = [None, True, False, [], {}, [None], [[]], [{}], {"": None}, {"$ref": "#"}]
_SHAPES += [{"$ref": "#/nowhere"}, {"pattern": "("}, {"type": []}, {"multipleOf": 5e-324}]
_ODD = (_NUMBERS, _TEXTS, _SHAPES, [_DEEP.format(depth) for depth in _DEPTHS])
_ROW_KEYS = ("conversation_id", "turn", "timestamp", "role", "content", "tool_name", "arguments")
_ROWS = [
    ("c1", 1, "2026-01-31T09:00:00Z", "user", "Rückgabe für A100, bitte.\nDanke", None, None),
    ("c1", 2, "2026-01-31T09:00:05Z", "tool", '{"refunded": 12.5}', "refund", '{"id": "A100"}'),
    ("c1", 3, "2026-01-31T09:00:09Z", "assistant", 'I refunded "A100".', None, None),
    ("c2", 1, "2026-02-01T10:00:00Z", "user", "Where is my parcel?", None, None),
]
_ENCODINGS = ("utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")


class TooSlow(BaseException):
    """Not an Exception, which a reader would take for one bad record."""


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each container inside `value`, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutate(value: Any, chance: random.Random) -> None:
    if not (found := list(places(value))):
        return
    # By the field's name first, so that a rare field is hit as often as a common one.
    name = chance.choice(list(dict.fromkeys(_name(key) for _, key in found)))
    holder, key = chance.choice([place for place in found if _name(place[1]) == name])
    old, roll = holder[key], chance.random()
    if isinstance(old, str) and old[:1] in ("{", "[") and roll < 0.7:
        with suppress(ValueError, RecursionError):  # Traces hold JSON in strings.
            mutate(inner := json.loads(old), chance)
            holder[key] = text_of(inner)
    elif roll < 0.12:
        del holder[key]
    elif roll < 0.27:
        other, its = chance.choice(found)
        holder[key] = json.loads(json.dumps(other[its]))
    elif roll < 0.34:
        holder[key] = chance.choice([[old], {"value": old}, json.dumps(old)])
    elif roll < 0.42 and isinstance(holder, list):
        holder.insert(chance.randrange(len(holder)), json.loads(json.dumps(old)))
    elif roll < 0.42:
        holder[chance.choice(_TEXTS)] = holder.pop(key)
    else:
        # Half keep their type, and so get past validation.
        alike = _TEXTS if isinstance(old, str) else _NUMBERS if type(old) in (int, float) else None
        odd = alike if alike and roll < 0.7 else chance.choice(_ODD)
        holder[key] = json.loads(json.dumps(chance.choice(odd)))


def _name(key: str | int) -> str:
    return key if isinstance(key, str) else ""


def text_of(value: Any) -> str:
    text = json.dumps(value)
    for depth in _DEPTHS:
        text = text.replace(f'"{_DEEP.format(depth)}"', '{"not":' * depth + "{}" + "}" * depth)
    return text


def mutated(values: list[Any], chance: random.Random) -> list[Any]:
    for _ in range(chance.choice([1, 1, 2, 3])):
        mutate(values, chance)
    return values


def values_of(sample: Path) -> list[Any]:
    data = sample.read_bytes()
    lines = data.splitlines()[:MOST_ITEMS] if sample.suffix == ".jsonl" else [data]
    return [json.loads(line) for line in lines if line.strip()]


def scratched(data: bytes, chance: random.Random) -> bytes:
    """Cut off, or with a few bytes changed. Headers and indexes lie at the ends."""
    cut = chance.randrange(len(data) + 1)
    cut = chance.choice([cut, cut % 64, max(0, len(data) - cut % 256)])
    new = chance.choice([chance.randbytes(1), chance.randbytes(2), b"\0" * 4, b"\xff" * 4, b'"'])
    return data[:cut] + (b"" if chance.random() < 0.25 else new + data[cut + len(new) :])


def damaged(sample: Path, chance: random.Random) -> tuple[str, bytes]:
    """A file's suffix and its bytes."""
    if sample.suffix not in (".json", ".jsonl") or chance.random() < 0.05:
        return sample.suffix, scratched(sample.read_bytes(), chance)
    return sample.suffix, "\n".join(map(text_of, mutated(values_of(sample), chance))).encode()


def contained(sample: Path, chance: random.Random) -> tuple[str, bytes]:
    """The sample, or one message a row, in containers. Each layer may be damaged."""
    if sample.suffix in (".json", ".jsonl") and chance.random() < 0.5:
        values = values_of(sample)
    else:
        values = [dict(zip(_ROW_KEYS, row, strict=True)) for row in _ROWS]
    suffix = chance.choice([".jsonl", ".csv", ".csv", ".parquet"])
    data = _saved(mutated(values, chance), suffix, chance)
    while True:
        data = scratched(data, chance) if chance.random() < 0.4 else data
        if chance.random() < 0.6:
            return suffix, data
        packing = chance.choice([".gz", ".zst", ".zip"])
        suffix, data = suffix + packing, _packed(data, f"log{suffix}", packing, chance)


def _saved(values: list[Any], suffix: str, chance: random.Random) -> bytes:
    rows = [each if isinstance(each, dict) else {"messages": each} for each in values]
    columns = {key: [row.get(key) for row in rows] for row in rows for key in row}
    if suffix == ".parquet":
        table = {_cell(key): _parquet_column(column) for key, column in columns.items()}
        pyarrow.parquet.write_table(pyarrow.table(table), file := io.BytesIO())
        return file.getvalue()
    text = io.StringIO()
    if suffix == ".csv":
        writer = csv.writer(text, delimiter=chance.choice(",;\t"))
        writer.writerows(map(_cell, row) for row in [columns, *zip(*columns.values(), strict=True)])
    else:
        text.write(chance.choice(["\n", "\r\n", "\r", ""]).join(map(text_of, values)))
    return text.getvalue().encode(chance.choice(_ENCODINGS), "replace")


def _cell(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else text_of(value)
    return text.encode(errors="replace").decode()


def _parquet_column(values: list[Any]) -> Any:
    """With types of its own where Parquet can hold them, and as JSON otherwise."""
    try:
        column = pyarrow.array(values)
        pyarrow.parquet.write_table(pyarrow.table({"column": column}), io.BytesIO())
    except (pyarrow.ArrowException, ValueError, OverflowError):
        return pyarrow.array(map(_cell, values))
    return column


def _packed(data: bytes, name: str, packing: str, chance: random.Random) -> bytes:
    if packing != ".zip":
        return gzip.compress(data, mtime=0) if packing == ".gz" else zstandard.compress(data)
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), data, chance.choice(methods))
    return file.getvalue()


def use_log(path: Path) -> bool:
    """True if anything was read."""
    settings = Settings()
    with store_of([path], settings.misread, strict=False) as store:
        review(store, store.tools.catalogue(settings.tools), detectors(settings, hints=True))
        ids = [json.loads(dumps(conversation))["id"] for conversation in store.conversations]
        for order in map(Order, ids[:1]):
            with suppress(MulliganError):
                [made] = finish(Maker(store, settings, [order]).make(None, None, Progress()))
                benchmark_text([made.task])
    return bool(ids)


def use_benchmark(path: Path) -> bool:
    tasks = load_benchmark(path)
    dumps(asyncio.run(check_tasks(tasks, Settings(), None, None)))
    return bool(benchmark_text(tasks))


def _too_slow(*_: object) -> None:
    raise TooSlow(f"over {SECONDS_A_CASE} s of CPU")


def main(shared: Path, seconds: float = 1800, seed: float = 0) -> bool:
    """True if no fault was found."""
    own = shared / "formats/general-context"
    benchmarks = sorted([*own.glob("*.json"), *shared.glob("examples/*.benchmark.json")])
    logs = sorted(
        path
        for path in shared.glob("formats/*/*")
        if path.parent.name not in ("licences", own.name)
    )
    kinds = [
        ("logs", logs, damaged, use_log),
        ("logs in containers", logs, contained, use_log),
        # A benchmark takes a fraction of a log's time.
        *[("benchmarks", benchmarks, damaged, use_benchmark)] * 2,
    ]
    tried, usable, faults = Counter[str](), Counter[str](), Counter[str]()
    signal.signal(signal.SIGPROF, _too_slow)
    began, minutes = time.process_time(), 0
    with TemporaryDirectory() as folder:
        for number in count():
            if (spent := time.process_time() - began) > seconds:
                break
            if spent // 60 > minutes:
                minutes += 1
                print(f"{minutes} min: {tried.total():,} tried", file=sys.stderr, flush=True)
            chance = random.Random(f"{seed:g} {number}")
            kind, samples, damage, use = kinds[number % len(kinds)]
            weights = [min(1, 20_000 / path.stat().st_size) for path in samples]
            [sample] = chance.choices(samples, weights)
            suffix, data = damage(sample, chance)
            case = Path(folder, f"case{suffix}")
            case.write_bytes(data)
            tried[kind] += 1
            signal.setitimer(signal.ITIMER_PROF, SECONDS_A_CASE)
            try:
                usable[kind] += use(case)
            except MulliganError:
                pass
            except (Exception, TooSlow) as error:
                _note(error, case, f"fuzz-{seed:g}-{number}{suffix}", faults)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    for kind in tried:
        print(f"{tried[kind]:,} {kind} tried, of which {usable[kind]:,} were still usable.")
    print(f"In {spent:,.0f} s of CPU, {faults.total()} cases showed {len(faults)} kinds of fault.")
    return not faults


def _note(error: BaseException, case: Path, name: str, faults: Counter[str]) -> None:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "mulligan" in f.filename]
    trail = list(dict.fromkeys(f"{Path(f.filename).name}:{f.lineno}" for f in reversed(frames)))
    kind = f"{type(error).__name__} at {' < '.join(trail[:3])}"
    if kind not in faults:
        Path(name).write_bytes(case.read_bytes())
        print(f"{name}: {kind}\n  {ascii(describe(error))[:200]}", flush=True)
    faults[kind] += 1


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), *map(float, sys.argv[2:])))
