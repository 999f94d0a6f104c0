"""Inspect Scout's side of scale.py. It runs in Scout's own environment.

Usage: python scale_scout.py import CORPUS | scan
"""

import asyncio
import json
import sys

from inspect_ai.model import messages_from_openai
from inspect_scout import Result, Transcript, scan, scanner, transcripts_db, transcripts_from

DATABASE = "transcripts"


async def transcripts(corpus: str):
    with open(corpus, encoding="utf-8") as lines:  # noqa: PTH123
        for row in map(json.loads, lines):
            yield Transcript(
                transcript_id=row["conversation_id"],
                date=row["started"],
                model=row["model"],
                score=row["reward"],
                messages=await messages_from_openai(row["messages"]),
            )


async def store(corpus: str) -> None:
    async with transcripts_db(DATABASE) as database:
        await database.insert(transcripts(corpus))


@scanner(messages="all")
def length():
    async def count(transcript: Transcript) -> Result:
        return Result(value=len(transcript.messages))

    return count


if __name__ == "__main__":
    if sys.argv[1] == "import":
        asyncio.run(store(sys.argv[2]))
    else:
        # One process, so that all its CPU is counted, and none is spent on starting others.
        status = scan([length()], transcripts_from(DATABASE), max_processes=1, display="none")
        print(status.summary.scanners["length"].scans if status.complete else 0)
