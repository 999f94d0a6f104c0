"""Whether this installation and its settings can work. It creates nothing."""

import asyncio
import os
import platform
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from mulligan import extras
from mulligan.annotate.annotators.chat import LOGPROBS
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps
from mulligan.core.wording import counted
from mulligan.files import file_error, read_json
from mulligan.models.hub import Models, is_model
from mulligan.models.names import Target, resolve
from mulligan.plugins import load_plugin
from mulligan.review import selection
from mulligan.review.detectors.plugin import load_detector
from mulligan.settings import PROVIDERS, SETTINGS_FILE, Settings, default_home, load_settings
from mulligan.store.database import revisions, stored_schema
from mulligan.workspace.transition import own_place

Status = Literal["ok", "note", "broken"]


class State(NamedTuple):
    status: Status
    detail: str
    advice: str = ""


def examine(*, connect: bool) -> Iterator[tuple[str, State]]:
    """Each subject's state. Only with `connect` is any server asked."""
    yield "python", State("ok", f"{platform.python_version()} on {platform.system()}")
    yield "workspace", _tried(_workspace)
    yield "store", _tried(partial(_store, connect))
    try:
        settings = load_settings()
    except MulliganError as error:
        yield "settings", _broken(error)
        yield "models", State("note", "models and detectors are not checked without the settings")
    else:
        found = str(SETTINGS_FILE) if SETTINGS_FILE.exists() else f"no {SETTINGS_FILE}: defaults"
        yield "settings", State("ok", found)
        yield from _models(settings, connect)
        yield from _detectors(settings, connect)
    for extra in extras.EXTRAS:
        missing = State("note", "not installed", extras.how_to_install(extra))
        yield f"extra {extra}", State("ok", "installed") if extras.is_installed(extra) else missing


def _tried(look: Callable[[], State]) -> State:
    # Importing the user's own code would otherwise leave a __pycache__.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return look()
    except MulliganError as error:
        return _broken(error)
    except OSError as error:
        return _broken(file_error(error, error.filename or ""))
    finally:
        sys.dont_write_bytecode = before


def _broken(error: MulliganError) -> State:
    return State("broken", ": ".join(filter(None, (error.where, error.problem))), error.advice)


def _workspace() -> State:
    folder = default_home()
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        problem = f"{nearest} is not a folder that can be written to"
        return State("broken", problem, "Set MULLIGAN_HOME to one that can.")
    return State("ok", str(folder) if nearest == folder else f"{folder}, made when first needed")


def _store(connect: bool) -> State:
    place = own_place()
    if not isinstance(place, Path):
        extras.require("postgres", "a store in PostgreSQL")
        if not connect:
            return State("note", "PostgreSQL, not contacted", "Try it with --connect.")
    schema, known = stored_schema(place), revisions()
    if schema is None:
        return State("ok", "nothing is stored yet")
    if schema not in known:
        return State("broken", f"schema {schema} is from a newer Mulligan", "Upgrade Mulligan.")
    if schema != known[-1]:
        return State("note", f"schema {schema}, which its next use upgrades to {known[-1]}")
    return State("ok", f"schema {schema}")


def _models(settings: Settings, connect: bool) -> Iterator[tuple[str, State]]:
    chosen = {role: model_name for role, model_name in settings.models if model_name}
    if not chosen:
        yield "models", State("ok", "none is set, and none is needed to start")
    for role, model_name in chosen.items():
        if role == "annotator":
            model_name = model_name.removesuffix(LOGPROBS)
            if not is_model(model_name, settings):
                yield role, _tried(partial(_annotator, model_name, settings, connect))
                continue
        yield role, (state := _tried(partial(_model, model_name, settings, connect)))
        if state.status == "ok":
            yield f"{role} price", _price(resolve(model_name, settings), settings)
    used = {model_name.partition(":")[0] for model_name in chosen.values()}
    for name in (name for name in settings.endpoints if name not in used):
        # No role needs it, so at worst an agent named by a flag will be refused.
        state = _tried(partial(_server, f"{name}:MODEL", settings))
        yield f"endpoint {name}", state if state.status == "ok" else state._replace(status="note")


def _server(model_name: str, settings: Settings) -> State:
    target = resolve(model_name, settings)
    key = f"{target.key_variable} is set" if target.key else "no key is sent"
    return State("ok", f"{model_name}: {target.api} at {target.address}; {key}")


def _model(model_name: str, settings: Settings, connect: bool) -> State:
    async def reach() -> None:
        async with Models(settings) as models:
            await models.open(model_name)

    state = _server(model_name, settings)
    if connect:
        asyncio.run(reach())
    return state._replace(detail=f"{state.detail}; not refused") if connect else state


def _price(target: Target, settings: Settings) -> State:
    from mulligan.models.prices import Tariff

    if Tariff(target, settings).known:
        return State("ok", "known")
    advice = f"Give it under [prices.{dumps(target.model)}] in {SETTINGS_FILE}."
    return State("note", "unknown, so --budget cannot be kept", advice)


def _annotator(model_name: str, settings: Settings, connect: bool) -> State:
    """One that is no chat model."""
    if model_name.partition(":")[0] == "jev":
        return _jev(model_name, settings, connect)
    if model_name == "local":
        extras.require("learn", "the local annotator", only="sklearn")
    elif ":" in model_name:
        load_plugin(model_name)
    elif model_name != "detectors":
        choices = f"detectors, local, jev, module:function, or a model as in {PROVIDERS[0]}:MODEL"
        return State("broken", f'"{model_name}" names no annotator', f"Write {choices}.")
    return State("ok", model_name)


def _jev(model_name: str, settings: Settings, connect: bool) -> State:
    extras.require("jev", "Jev")
    from typesafe_sdk.constants import API_KEY_ENV

    from mulligan.models.typesafe import open_jev

    async def reach() -> None:
        async with Models(settings) as models:
            await open_jev(model_name, settings, models)

    if not os.environ.get(API_KEY_ENV, "").strip():
        return State("broken", f"{model_name}: there is no API key.", f"Set {API_KEY_ENV}.")
    if connect:
        asyncio.run(reach())
    return State("ok", f"{model_name}: {API_KEY_ENV} is set")


def _detectors(settings: Settings, connect: bool) -> Iterator[tuple[str, State]]:
    own = {each: _tried(partial(_detector, each)) for each in settings.review.detectors}
    yield from ((f"detector {name}", state) for name, state in own.items())
    # Loading a probe may download its model.
    probes = any(map(selection.probe_file, own)) and not connect
    if probes or any(state.status == "broken" for state in own.values()):
        settings = selection.without_own(settings)

    def running() -> State:
        return State("ok", f"{counted(len(selection.detectors(settings)), 'detector')} loaded")

    yield "detectors", _tried(running)


def _detector(model_name: str) -> State:
    if not (file := selection.probe_file(model_name)):
        return State("ok", f'loads as "{load_detector(model_name).name}"')
    extras.require("probe", "a probe")
    read_json(file)
    return State("ok", "its file can be read")
