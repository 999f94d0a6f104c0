"""Probe a Hugging Face model on real calls from BFCL's multi-turn runs. Needs the `probe` extra.

A CPU reads few tokens a second, so the calls are drawn for their density, by a rule that looks at
no score. Llama's cases come first, since they hold most of the wrong calls, then xLAM's, each in a
seeded order. A case is cut to its longest start with at most 75 tokens for each labelled call.
Cases are taken until there are 310 such calls.

Usage: python benchmarks/probe.py DATA_FOLDER MODEL [HTML_FILE]
"""

import sys
from itertools import accumulate
from pathlib import Path

from mulligan.cli.diagnose.studies import show
from mulligan.cli.output import Output
from mulligan.core.diagnosis import Diagnosed
from mulligan.core.jsontext import digest
from mulligan.core.progress import Progress
from mulligan.diagnose.bfcl.conversations import read_conversations
from mulligan.diagnose.probe import default_cache, open_reader
from mulligan.diagnose.probe.cases import of_bfcl
from mulligan.diagnose.probe.labels import ProbeCase, by_gold
from mulligan.diagnose.probe.presentation import describe
from mulligan.diagnose.probe.states import StateSource
from mulligan.diagnose.probe.study import Probing
from mulligan.diagnose.probe.text import Context, piece_of, pieces
from mulligan.files import write_text
from mulligan.report.document import diagnosis_report

AGENTS = ("Llama-3.1-8B-Instruct-FC", "xLAM-2-8b-fc-r")
CONTEXT = Context(results=40, instructions=0)
CALLS, TOKENS_A_CALL, CORRUPTIONS, SEED = 310, 75, 100, 0


def draw(bfcl: Path, reader: StateSource) -> list[ProbeCase]:
    drawn, calls = [], 0
    for agent in AGENTS:
        results = bfcl / "runs" / agent / "BFCL_v3_multi_turn_base_result.json"
        conversations, _ = read_conversations([results], bfcl / "v3")
        for case in of_bfcl(sorted(conversations, key=lambda each: digest(SEED, each.id))):
            ends = list(accumulate(map(reader.count, pieces(case.conversation, CONTEXT))))
            starts = [
                (labelled, example.step)
                for labelled, example in enumerate(by_gold([case]).examples, start=1)
                if ends[piece_of(example.step)] <= TOKENS_A_CALL * labelled
            ]
            if starts:
                labelled, last = starts[-1]
                cut = case.conversation.model_copy(update={"steps": case.conversation.steps[:last]})
                drawn.append(case._replace(conversation=cut))
                calls += labelled
            if calls >= CALLS:
                return drawn
    return drawn


def main(data: str, model: str, html: str = "") -> None:
    reader = open_reader(model)
    cases = draw(Path(data) / "bfcl", reader)
    probing = Probing(
        cases,
        ["gold", "corruptions"],
        model=model,
        reader=reader,
        context=CONTEXT,
        cache=default_cache(),
        corruptions=CORRUPTIONS,
        seed=SEED,
    )
    print(f"{reader.identity}: {len(cases)} cases, {probing.tokens:,} tokens to read", flush=True)
    probed = probing.run(Progress(on_result=lambda status: print(status, file=sys.stderr)))
    diagnosis = describe([each.row for each in probed], [])
    if html:
        write_text(Path(html), diagnosis_report(diagnosis))
    with Output(sys.stdout, as_json=False).installed():
        show(Diagnosed(diagnosis=diagnosis))


if __name__ == "__main__":
    main(*sys.argv[1:])
