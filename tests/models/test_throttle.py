import asyncio

from mulligan.models.transport.throttle import Throttle
from tests.models.support import in_event_loop


async def most_at_once(throttle, callers, then=lambda sent_in_round: None):
    active = most = 0

    async def call():
        nonlocal active, most
        async with throttle.slot() as sent_in_round:
            active += 1
            most = max(most, active)
            await asyncio.sleep(0)
            then(sent_in_round)
            active -= 1

    await asyncio.gather(*(call() for _ in range(callers)))
    return most


@in_event_loop
async def test_a_burst_of_rate_limits_halves_once_and_successes_recover():
    throttle = Throttle()
    assert await most_at_once(throttle, 16, throttle.slow_down) == 16
    assert await most_at_once(throttle, 16) == 8
    await most_at_once(throttle, 32, lambda _: throttle.speed_up())
    assert await most_at_once(throttle, 16) == 16


@in_event_loop
async def test_a_cancelled_caller_keeps_no_slot():
    throttle = Throttle()
    throttle.limit = 1
    async with throttle.slot():
        waiting, admitted = (asyncio.create_task(throttle.slot().__aenter__()) for _ in range(2))
        await asyncio.sleep(0)
        waiting.cancel()
    admitted.cancel()
    assert await asyncio.wait_for(most_at_once(throttle, 2), 10) == 1
