"""The page that waits for slow work."""

from fastapi import APIRouter, Request, Response

from mulligan.web.site import Here, go, page

router = APIRouter()

# Most jobs are quick, and their waiting page would only flash by.
_SECONDS_TO_WAIT = 1


@router.get("/job")
def show_job(request: Request, site: Here, id: str) -> Response:
    job = site.jobs.get(id)
    job.ended.wait(_SECONDS_TO_WAIT)
    return go(job.outcome) if job.outcome else page(request, "job.html", job=job)
