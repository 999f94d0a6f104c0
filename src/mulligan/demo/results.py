"""What the demo's run showed of each agent."""

from collections.abc import Sequence

from mulligan.core.data import Data
from mulligan.core.trial import Status, Trial
from mulligan.core.wording import counted, listed

EXPECTED: dict[str, Status] = {
    "mulligan.demo.agents:escalates_every_fee": "fail",
    "mulligan.demo.agents:fixed": "pass",
    "mulligan.demo.agents:over_corrected": "fail",
}


class AgentResult(Data):
    agent: str
    expected: Status
    status: Status
    passed: list[str]
    failed: list[str]
    """The tasks that it passed and failed."""

    @property
    def summary(self) -> str:
        line = f"{self.status.upper():<5} {self.agent.partition(':')[2]}: "
        line += f"passed {counted(len(self.passed), 'task')}"
        line += f", failed {listed(self.failed)}" if self.failed else ""
        return line if self.status == self.expected else f"{line} (it should {self.expected})"


def agent_results(trials: Sequence[Trial]) -> list[AgentResult]:
    results = []
    for agent, expected in EXPECTED.items():
        own = [trial for trial in trials if trial.agent == agent]
        passed = [trial.task for trial in own if trial.status == "pass"]
        failed = [trial.task for trial in own if trial.status == "fail"]
        # An agent that crashed has failed too, but shows nothing about the tasks.
        broke = not own or any(trial.status == "error" or trial.cause for trial in own)
        status: Status = "error" if broke else "fail" if failed else "pass"
        results.append(
            AgentResult(agent=agent, expected=expected, status=status, passed=passed, failed=failed)
        )
    return results
