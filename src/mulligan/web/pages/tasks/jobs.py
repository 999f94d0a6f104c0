"""Work that is usually quick, and is shown as a background job when it is not."""

from collections.abc import Callable
from concurrent.futures import Future

from fastapi import Response

from mulligan.web.jobs import Job
from mulligan.web.site import Site, go

_PATIENCE_SECONDS = 3


def done_or_job(
    site: Site,
    title: str,
    work: Callable[[], tuple[str, str]],
    *,
    slow: bool,
    join: bool = True,
    status: Callable[[], str] | None = None,
) -> Response:
    """`work` returns where to go on to, and a notice. If it fails in time, it raises here."""
    outcome = Future[tuple[str, str]]()

    def run(job: Job) -> str:
        if status:
            job.status = status
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)
        return outcome.result()[0]

    job = site.jobs.start(title, run, join=join)
    # A job that was joined does its own work, and leaves `outcome` as it is.
    if slow or not (job.ended.wait(_PATIENCE_SECONDS) and outcome.done()):
        return go(job.url)
    address, notice = outcome.result()
    return go(address, notice=notice)
