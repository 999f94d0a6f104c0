"""Keeping an outpost on every worker of a cluster, and giving work to the least busy one."""

import asyncio
import pickle
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from mulligan.core.errors import MulliganError
from mulligan.workers import outpost
from mulligan.workers.cluster import CONNECT_SECONDS, LOOK_SECONDS, SAVED, Cluster
from mulligan.workers.outcome import value_of
from mulligan.workers.outpost import LEASE_SECONDS, Handler, Opening

T = TypeVar("T")

MOST_LOSSES = 4
# Each request holds one of the 512 connections that Dask allows. Leases need some too.
_MOST_REQUESTS = 400
_PAUSE_SECONDS = 0.05


class _Lost(Exception):
    """The outpost is gone, and all that it was doing."""


class Dispatcher:
    def __init__(self, cluster: Cluster, opening: Opening) -> None:
        self._cluster, self._opening = cluster, pickle.dumps(opening)
        self._outposts: dict[str, _Outpost] = {}
        self._false_starts: Counter[str] = Counter()
        self._room = asyncio.Semaphore(_MOST_REQUESTS)

    async def __aenter__(self) -> Self:
        """Every worker opens first, so that one that cannot is known before anything is done."""
        self._watch = asyncio.create_task(self._keep_staffed())
        try:
            while len(await self._ready()) < sum(not o.lost for o in self._outposts.values()):
                await asyncio.sleep(_PAUSE_SECONDS)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._watch.cancel()
        closing = (each.close() for each in self._outposts.values())
        await asyncio.gather(self._watch, *closing, return_exceptions=True)

    async def do(self, what: str, work: Callable[[Handler], Awaitable[T]]) -> T:
        """`work` is given a way to ask one outpost. If that is lost, it begins again on another."""
        for _ in range(MOST_LOSSES):
            chosen = min(await self._ready(), key=lambda each: (each.busy, each.given))
            chosen.busy, chosen.given = chosen.busy + 1, chosen.given + 1
            try:
                with suppress(_Lost):
                    return await work(chosen.ask)
            finally:
                chosen.busy -= 1
        await asyncio.wait([self._watch], timeout=2 * LOOK_SECONDS)
        await self._ready()  # It may be the whole cluster that has gone.
        raise MulliganError(
            f"{what} was begun {MOST_LOSSES} times, and each time its process on a worker died.",
            where=self._cluster.address,
            advice=f"{SAVED} The workers' logs may say why.",
        )

    async def _ready(self) -> list["_Outpost"]:
        while not self._watch.done():
            if ready := [each for each in self._outposts.values() if each.open and not each.lost]:
                return ready
            await asyncio.wait([self._watch], timeout=_PAUSE_SECONDS)
        raise self._watch.exception() or asyncio.CancelledError

    async def _keep_staffed(self) -> None:
        """It ends only with the error that stops the job."""
        try:
            while True:
                workers = await asyncio.to_thread(self._cluster.workers)
                for worker, each in list(self._outposts.items()):
                    if each.refusal:
                        raise each.refusal
                    if each.lost or worker not in workers:
                        self._outposts.pop(worker).give_up()
                        self._false_starts[worker] += not each.open
                for worker in workers.keys() - self._outposts.keys():
                    if self._false_starts[worker] >= MOST_LOSSES:
                        raise MulliganError(
                            "this job's process keeps dying as it starts.",
                            where=f"the worker {worker}",
                            advice="The worker's log may say why.",
                        )
                    self._outposts[worker] = _Outpost(
                        self._cluster, worker, self._opening, self._room
                    )
                await asyncio.sleep(LOOK_SECONDS)
        finally:
            for each in self._outposts.values():
                each.give_up()


class _Outpost:
    def __init__(
        self, cluster: Cluster, worker: str, opening: bytes, room: asyncio.Semaphore
    ) -> None:
        self._cluster, self._worker, self._room = cluster, worker, room
        self._name = secrets.token_hex(8)
        self.open, self.busy, self.given = False, 0, 0
        self.refusal: Exception | None = None
        self._gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._life = [asyncio.create_task(job) for job in (self._begin(opening), self._renew())]

    @property
    def lost(self) -> bool:
        return self._gone.done()

    async def ask(self, request: Any) -> Any:
        async with self._room:
            return await self._call(outpost.ask, pickle.dumps(request))

    def give_up(self) -> None:
        if not self.lost:
            self._gone.set_result(None)
        for job in self._life:
            job.cancel()

    async def close(self) -> None:
        """Where this does not get through, the lease runs out."""
        self.give_up()
        ending = self._cluster.call(self._worker, outpost.end, self._name)
        await asyncio.wait_for(ending, CONNECT_SECONDS / 5)

    async def _begin(self, opening: bytes) -> None:
        try:
            await asyncio.to_thread(self._cluster.check, [self._worker])
            try:
                await self._call(outpost.begin, opening)
            except MulliganError as error:
                error.where = ": ".join(filter(None, [f"the worker {self._worker}", error.where]))
                raise
            self.open = True
        except _Lost:
            pass
        except Exception as error:
            self.refusal = error

    async def _renew(self) -> None:
        with suppress(_Lost):
            while True:
                await asyncio.sleep(LEASE_SECONDS / 6)
                await self._call(outpost.ask, b"")

    async def _call(self, function: Callable[..., Awaitable[Any]], request: bytes) -> Any:
        if not self.lost:
            call = asyncio.ensure_future(
                self._cluster.call(self._worker, function, self._name, request)
            )
            try:
                await asyncio.wait([call, self._gone], return_when=asyncio.FIRST_COMPLETED)
            finally:
                call.cancel()
            if call.done() and not call.cancelled() and (outcome := call.result()):
                return value_of(outcome)
        self.give_up()
        raise _Lost
