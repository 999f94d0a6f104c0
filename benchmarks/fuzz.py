"""Feed damaged files to Mulligan for half an hour of CPU.

A case is a sample file with one to three seeded mutations. Half of the logs are then put in
containers (CSV, Parquet, other encodings, gzip, Zstandard, zip), whose bytes may be damaged too.
A log is imported, reviewed, exported, and made into a task. A benchmark is checked and written out
again. A home-grown log is read by the mapping that is proposed for it. Mappings, rules, labels and
scores are put to use in a small workspace. Any exception but MulliganError is a fault, and so is a
case that takes very long. Each kind of fault leaves its input in the current folder, and a seed
gives the same cases each time. It needs POSIX and the `dev` extra.

Usage: python benchmarks/fuzz.py SHARED_FOLDER [CPU_SECONDS] [SEED] [KIND ...]
"""

import asyncio
import csv
import gzip
import io
import json
import random
import re
import shutil
import signal
import sys
import time
import tomllib
import traceback
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow
import pyarrow.parquet
import zstandard

sys.path.insert(0, str(ROOT := Path(__file__).resolve().parents[1]))  # The tests have samples.

from mulligan import Workspace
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
from tests.ingest.mappings import homegrown, invented
from tests.ingest.test_transcripts import LOGS

SECONDS_A_CASE = 5
MOST_ITEMS = 24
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
_PIECE = re.compile(r"</?\w+>|\w+|\s+|.")
_WRITTEN = {
    "forms.toml": """[[review.rules]]
name = "Early"
never = "reset_password"
before = "verify_identity"
[[review.rules]]
name = "Order"
check.in_order = [{called = "verify_identity", where = {code = {gt = 5}}}, {says = "reset"}]
""",
    "labels.csv": "conversation,step,reason,mode,at_fault\n"
    "synthetic-0,2,Too short,Curt,agent\nsynthetic-1,,Late,Slow,tool\nsynthetic-2,,,,\n",
    "long.csv": "conversation,mode,reference: a,ref_b,annotator,score (%),cost\n"
    + "".join(f"synthetic-{n // 2},Curt,yes,no,j{n % 2},{n}5,$0.01\n" for n in range(8)),
    "printed.md": "| Failure mode | Reference | small | large |\n|---|---|---|---|\n"
    "| Curt | Present | 0.37 · Missed | 0.90 |\n| F1 | | 0.000 | 1.000 |\n",
}

Damage = Callable[[Path, random.Random], tuple[str, bytes]]
Use = Callable[[Path, Path], bool]
"""It takes a case and its sample, and says whether anything was left to use."""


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
    elif isinstance(old, str) and len(old) > 8 and chance.random() < 0.4:
        holder[key] = reworded(old, chance)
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


def reworded(text: str, chance: random.Random) -> str:
    """Some texts have a grammar: tags, paths, conditions. A few of their pieces are replaced."""
    pieces = _PIECE.findall(text)
    at, odd = chance.randrange(len(pieces)), [*_TEXTS, *map(str, _NUMBERS)]
    pieces[at : at + chance.randrange(4)] = [chance.choice(chance.choice([pieces, pieces, odd]))]
    return "".join(pieces)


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
    if sample.suffix == ".toml":
        return [tomllib.loads(data.decode())]
    if sample.suffix == ".csv":
        text = data.decode("utf-8-sig")
        delimiter = max(",;\t|", key=text.partition("\n")[0].count)
        return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))
    with suppress(ValueError):
        return [json.loads(data)]
    return [json.loads(line) for line in data.splitlines()[:MOST_ITEMS] if line.strip()]


def scratched(data: bytes, chance: random.Random) -> bytes:
    """Cut off, or with a few bytes changed. Headers and indexes lie at the ends."""
    cut = chance.randrange(len(data) + 1)
    cut = chance.choice([cut, cut % 64, max(0, len(data) - cut % 256)])
    new = chance.choice([chance.randbytes(1), chance.randbytes(2), b"\0" * 4, b"\xff" * 4, b'"'])
    return data[:cut] + (b"" if chance.random() < 0.25 else new + data[cut + len(new) :])


def damaged(sample: Path, chance: random.Random) -> tuple[str, bytes]:
    """A file's suffix and its bytes."""
    if sample.suffix not in (".json", ".jsonl", ".csv", ".toml") or chance.random() < 0.05:
        text = reworded(sample.read_text(errors="replace"), chance).encode(errors="replace")
        return sample.suffix, chance.choice([text, scratched(sample.read_bytes(), chance)])
    values = mutated(values_of(sample), chance)
    if sample.suffix == ".csv":
        return ".csv", _saved(values, ".csv", chance)
    if sample.suffix == ".toml":
        pairs = (pair for each in values if isinstance(each, dict) for pair in each.items())
        return ".toml", "\n".join(map(_toml_pair, pairs)).encode(errors="replace")
    return sample.suffix, "\n".join(map(text_of, values)).encode()


def _toml_pair(pair: tuple[str, Any]) -> str:
    return " = ".join(map(_toml, pair))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(map(_toml_pair, value.items()))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if deep := next((depth for depth in _DEPTHS if value == _DEEP.format(depth)), 0):
        return "{not = " * deep + "{}" + "}" * deep
    return repr(value) if isinstance(value, float) else text_of("" if value is None else value)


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


def use_log(path: Path, _: Path) -> bool:
    settings = Settings()
    with store_of([path], settings.misread, strict=False) as store:
        review(store, store.tools.catalogue(settings.tools), detectors(settings, hints=True))
        ids = [json.loads(dumps(conversation))["id"] for conversation in store.conversations]
        for order in map(Order, ids[:1]):
            with suppress(MulliganError):
                [made] = finish(Maker(store, settings, [order]).make(None, None, Progress()))
                benchmark_text([made.task])
    return bool(ids)


def use_benchmark(path: Path, _: Path) -> bool:
    tasks = load_benchmark(path)
    dumps(asyncio.run(check_tasks(tasks, Settings(), None, None)))
    return bool(benchmark_text(tasks))


@contextmanager
def workspace_like(start: Path, settings: Path | None = None) -> Iterator[Workspace]:
    with TemporaryDirectory() as folder:
        shutil.copytree(start, folder, dirs_exist_ok=True)
        with Workspace(folder, settings=settings) as workspace:
            yield workspace


def use_home_grown(start: Path, path: Path, _: Path) -> bool:
    with workspace_like(start) as workspace:
        report = workspace.import_logs(path, workers=1)
        dumps(report)
        for preview in report.previews:
            dumps(workspace.import_logs(path, mapping=preview.mapping, workers=1))
        return bool(report.previews)


def use_mapping(start: Path, path: Path, sample: Path) -> bool:
    with workspace_like(start, path) as workspace:
        before = workspace.store.conversations.count()
        for name in workspace.settings.mappings:
            for dry_run in (True, False):
                log = sample.with_suffix("")
                dumps(workspace.import_logs(log, mapping=name, dry_run=dry_run, workers=1))
        return workspace.store.conversations.count() > before


def use_rules(start: Path, path: Path, _: Path) -> bool:
    with workspace_like(start, path) as workspace:
        return bool(dumps(workspace.rules.test()))


def use_labels(start: Path, path: Path, _: Path) -> bool:
    with workspace_like(start) as workspace:
        dumps(workspace.labels.import_file(path, random=True))
        dumps(workspace.findings.list())
        return bool(dumps(workspace.labels.score()))


def use_scores(start: Path, path: Path, _: Path) -> bool:
    with workspace_like(start) as workspace:
        dumps(workspace.annotators.score(path, export=workspace.path / "again.csv"))
        with suppress(MulliganError):  # Some are of other conversations.
            dumps(workspace.annotators.import_file(path, random=True))
            dumps([workspace.annotators.score(), workspace.modes.list()])
    return True


def kinds_of_case(shared: Path, folder: Path) -> dict[str, tuple[list[Path], Damage, Use]]:
    """Each with its samples. Those that are no files yet are written to `folder`."""

    def written(name: str, value: Any) -> Path:
        text = value if isinstance(value, str) else json.dumps(value)
        (path := folder / name).write_text(text, encoding="utf-8")
        return path

    def cut(path: Path, items: int, key: str = "") -> Path:
        if path.suffix != ".json":
            lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
            return written(path.name, "".join(lines[:items] + lines[-1:]))
        whole = json.loads(path.read_bytes())
        return written(path.name, whole | {key: whole[key][:items]} if key else whole[:items])

    data, saved, own = shared / "data", ROOT / "examples/saved-scores", "general-context"
    benchmarks = [*shared.glob(f"formats/{own}/*.json"), *shared.glob("examples/*.benchmark.json")]
    logs = [p for p in shared.glob("formats/*/*") if p.parent.name not in ("licences", own)]
    transcripts = [written(f"{name}.json", log) for name, log in LOGS.items()]
    grown = [written(*log()) for log in homegrown.FIRST | homegrown.SET_ASIDE]
    for log in (*invented.FIRST, *invented.SET_ASIDE, *invented.WRITTEN_LATER):
        suffix = ".csv" if "sheet" in log.__name__ else ".json"
        grown.append(written(log.__name__ + suffix, log()))
    typed = {name: written(name, text) for name, text in _WRITTEN.items()}
    blamed = data / "who-and-when/Algorithm-Generated/12.json"
    runs = [
        data / f"tau2-runs/{name}.json"
        for name in ("airline_gpt-4.1", "retail_gpt-4.1", "telecom_gpt-4o")
    ]
    with Workspace(start := folder / "workspace") as workspace:
        known = [cut(saved / "logs.jsonl", 25), cut(data / "agentrx/tau_dataset_failed.json", 3)]
        known += [blamed, shared / "cases/small-desk/failed_verification.jsonl"]
        workspace.import_logs([*known, *(cut(run, 2, "simulations") for run in runs)], workers=1)
        workspace.review(workers=1)
        mappings = [
            written(
                f"{log.name}.toml", _toml_pair(("mappings", {"own": each.mapping.model_dump()}))
            )
            for log in grown
            for each in workspace.import_logs(log, dry_run=True, workers=1).previews
        ]
    rules = [*ROOT.glob("examples/rules/*.toml"), typed["forms.toml"]]
    labels = [typed["labels.csv"], blamed, cut(data / "agentrx/tau_ground_truth.json", 3)]
    scores = [cut(saved / "scores.csv", 50), shared / "examples/annotator-scores.csv"]
    scores += [typed["long.csv"], typed["printed.md"]]
    scores.append(cut(data / "tau2-judges/airline_gpt-4o_quick_triage.json", 2, "entries"))
    return {
        "logs": (logs, damaged, use_log),
        "containers": (logs, contained, use_log),
        "benchmarks": (benchmarks, damaged, use_benchmark),
        "transcripts": (transcripts, damaged, use_log),
        "home-grown": (grown, damaged, partial(use_home_grown, start)),
        "mappings": (mappings, damaged, partial(use_mapping, start)),
        "rules": (rules, damaged, partial(use_rules, start)),
        "labels": (labels, damaged, partial(use_labels, start)),
        "scores": (scores, damaged, partial(use_scores, start)),
    }


def _too_slow(*_: object) -> None:
    raise TooSlow(f"over {SECONDS_A_CASE} s of CPU")


def main(shared: Path, seconds: float = 1800, seed: float = 0, *only: str) -> bool:
    """True if no fault was found. Each kind of case gets the same share of the time."""
    tried, usable, faults = Counter[str](), Counter[str](), Counter[str]()
    signal.signal(signal.SIGPROF, _too_slow)
    with TemporaryDirectory() as folder:
        kinds = kinds_of_case(shared, Path(folder))
        used, minutes = dict.fromkeys(only or kinds, 0.0), 0
        while (spent := sum(used.values())) < seconds:
            if spent // 60 > minutes:
                minutes += 1
                print(f"{minutes} min: {tried.total():,} tried", file=sys.stderr, flush=True)
            kind, began = min(used, key=used.__getitem__), time.process_time()
            name = f"fuzz-{seed:g}-{kind}-{tried[kind]}"
            chance, (samples, damage, use) = random.Random(name), kinds[kind]
            samples.sort()
            weights = [min(1, 20_000 / path.stat().st_size) for path in samples]
            [sample] = chance.choices(samples, weights)
            suffix, data = damage(sample, chance)
            case = Path(folder, f"case{suffix}")
            case.write_bytes(data)
            tried[kind] += 1
            signal.setitimer(signal.ITIMER_PROF, SECONDS_A_CASE)
            try:
                usable[kind] += use(case, sample)
            except MulliganError:
                pass
            except (Exception, TooSlow) as error:
                _note(error, case, f"{name}-{sample.stem}{suffix}", faults)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
            used[kind] += time.process_time() - began
    for kind in tried:
        print(f"{kind}: {tried[kind]:,} tried, of which {usable[kind]:,} were still usable.")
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
    sys.exit(not main(Path(sys.argv[1]), *map(float, sys.argv[2:4]), *sys.argv[4:]))
