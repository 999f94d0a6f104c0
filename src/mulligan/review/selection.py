"""Which detectors a review runs."""

from collections.abc import Sequence
from pathlib import Path

from mulligan.core.errors import BadOption, MulliganError, suggest
from mulligan.review.detectors import BUILT_IN, Detector, is_hint
from mulligan.review.detectors.plugin import PluginDetector, load_detector
from mulligan.review.detectors.rule import RuleDetector
from mulligan.settings import SETTINGS_FILE, Settings


def detectors(
    settings: Settings, *, hints: bool = False, extra: Sequence[str] = ()
) -> list[Detector]:
    """The built-in detectors that are on, then the team's own.

    Each of `extra` is a `module:name`, a `probe:FILE` or a detector's name, and runs whatever the
    settings say.
    """
    chosen = settings.review
    import_paths = dict.fromkeys([*chosen.detectors, *(each for each in extra if ":" in each)])
    own = {import_path: _load(import_path) for import_path in import_paths}
    known = _by_name([*BUILT_IN, *map(RuleDetector, chosen.rules), *own.values()])
    asked = [own[each].name if each in own else each for each in extra]
    for error, where, names in (
        (MulliganError, f"{SETTINGS_FILE}: review.off", chosen.off),
        (MulliganError, f"{SETTINGS_FILE}: review.on", chosen.on),
        (BadOption, "detector", asked),
    ):
        for name in names:
            if name not in known:
                advice = suggest(name, known, most=30)
                raise error(f'there is no detector "{name}".', where=where, advice=advice)
    if both := sorted({*chosen.on} & {*chosen.off}):
        raise MulliganError(
            f'"{both[0]}" is both on and off.',
            where=f"{SETTINGS_FILE}: review",
            advice="Take it out of one list.",
        )
    return [
        detector
        for name, detector in known.items()
        if name in (*asked, *chosen.on)
        or (name not in chosen.off and (hints or not is_hint(detector)))
    ]


def may_spread(chosen: Sequence[Detector], *, asked: bool) -> bool:
    """Whether they may be copied to workers.

    A team's own code may call a paid service or count across conversations, so it is only when
    `asked`. A probe holds a language model, so it never is.
    """
    portable = (RuleDetector, *map(type, BUILT_IN), *[PluginDetector] * asked)
    return all(isinstance(detector, portable) for detector in chosen)


def without_own(settings: Settings) -> Settings:
    """These settings less the team's own detectors, so that a review imports no module."""
    chosen = settings.review
    if not chosen.detectors:
        return settings
    # Only importing them would tell their names, so any unknown name is taken for one of theirs.
    known = {detector.name for detector in (*BUILT_IN, *map(RuleDetector, chosen.rules))}
    on, off = ([name for name in names if name in known] for names in (chosen.on, chosen.off))
    review = chosen.model_copy(update={"detectors": [], "on": on, "off": off})
    return settings.model_copy(update={"review": review})


def probe_file(import_path: str) -> Path | None:
    """The ending tells a saved probe from a function in a team's module named `probe`."""
    kind, _, file = import_path.partition(":")
    return Path(file) if kind == "probe" and file.lower().endswith(".json") else None


def _load(import_path: str) -> Detector:
    if file := probe_file(import_path):
        from mulligan.diagnose.probe.saved import ProbeDetector

        return ProbeDetector(file)
    return load_detector(import_path)


def _by_name(found: list[Detector]) -> dict[str, Detector]:
    named: dict[str, Detector] = {}
    for detector in found:
        if detector.name in named:
            raise MulliganError(
                f'two detectors are named "{detector.name}".',
                advice="Rename your rule or detector: findings are kept under that name.",
            )
        named[detector.name] = detector
    return named
