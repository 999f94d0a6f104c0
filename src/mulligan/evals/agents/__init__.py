"""The agents under test, and choosing one by how it is written on the command line."""

from mulligan.core.errors import MulliganError
from mulligan.evals.agents.protocol import Agent


async def start_agent(reference: str) -> Agent:
    """The agent that `reference` names, ready to run. One that cannot start is refused here."""
    prefix, _, rest = reference.partition(":")
    if not rest:
        raise MulliganError(
            f'"{reference}" names no agent.', advice="Write module:function or recorded:FILE#ID."
        )
    if prefix == "recorded":
        from mulligan.evals.agents.recorded import RecordedAgent

        return RecordedAgent.load(reference)
    from mulligan.evals.agents.worker_pool import start_function

    return await start_function(reference)
