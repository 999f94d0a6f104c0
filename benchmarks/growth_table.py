"""What growth.py times, in order. A new command, workspace method or page adds a line here."""

import json
from pathlib import Path

from corpus import conversation_id
from growth_kinds import MODE, Size, command, form, method, page
from growth_logs import THINGS, TOWNS, chat, goes_wrong

from mulligan import Workspace
from mulligan.core.progress import Progress

_AGENT = """\
import re

def answer(messages, toolbox):
    for hire in re.findall(r"HR\\d+", messages[-1]["content"]):
        toolbox.call("get_hire", {"hire_id": hire})
        toolbox.call("search_stock", {"item": "crane", "postcode": "P1"})
        toolbox.call("extend_hire", {"hire_id": hire, "days": 1})
    return "Shall I ask the depot?"
"""
_COMPLAINTS = ("Was curt about", "Quoted no deposit for", "Promised delivery of", "Never priced")


def write_inputs(folder: Path, size: Size) -> None:
    numbers = range(1, size.conversations + 1)
    ids = list(map(conversation_id, numbers))
    with (folder / "log.jsonl").open("w") as log:
        log.writelines(json.dumps(chat(number, size.requests)) + "\n" for number in numbers)
    files = {
        "one-more.jsonl": json.dumps(chat(size.conversations + 1, size.requests)),
        "hire_agent.py": _AGENT,
        "correction.json": '[{"kind": "agent", "text": "The depot is closed, so I could not."}]',
        "policy.md": "Look a hire up before you extend it.",
        "rules.toml": '[[review.rules]]\nname = "Unseen"\ntool = "extend_hire"\n'
        'require = "args.hire_id in seen.hire_id"',
        "labels.csv": "conversation,step,reason\n" + "".join(f"{id},6,Failed.\n" for id in ids),
        "scores.csv": "conversation,mode,reference,saved\n"
        + "".join(f"{id},Failed write,{n % 2},0.{n % 9}\n" for n, id in enumerate(ids)),
        "audited.csv": "conversation,step,class,correction,reply\n"
        + "".join(f"{id},4,ask,ok,Which?\n" for id in ids),
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def _mark_a_tenth(workspace: Workspace, size: Size) -> None:
    """As a person would, for `modes discover` to group: a finding for every ten requests."""
    for n in range(size.conversations * size.requests // 10):
        request, number = divmod(n, size.conversations)
        reason = f"{_COMPLAINTS[n % 4]} the {THINGS[n // 4 % 8]} in {TOWNS[n % 5]}, bay {n}."
        id = conversation_id(number + 1)
        workspace.findings.add(id, step=7 * request + 4, mode="Other", reason=reason)


def _label_a_tenth(workspace: Workspace, size: Size) -> None:
    for number in range(1, size.conversations + 1, 10):
        answer = {"step": 6} if goes_wrong(number) else {"no": True}
        workspace.modes.confirm(MODE, conversation_id(number), **answer)


def _upload(workspace: Workspace, _: Size) -> None:
    with Path("log.jsonl").open("rb") as log:
        workspace.uploads.receive([("log.jsonl", log)])(Progress())


_CORRECTION = "/correction?finding=1"
_SAID = {"button": "save", "s0": "I could not, as the depot is closed."}
_ABOUT = {
    "part.title": "Retitled",
    "part.expected": "",
    "part.split": "train",
    "part.instructions": "Hire out tools.",
}
_RUN = "--agent hire_agent:answer --trials 1 --concurrency 1"
_CHAT, _MODE, _TASK = "/conversation?id={chat}", "/mode?name={mode}", "/task?slug=first"

LINES = [
    command("import log.jsonl --dry-run --workers 1"),
    command("import log.jsonl --redact --workers 1"),
    command("import log.jsonl --workers 1", "import_logs", builds=True),
    command("import log.jsonl one-more.jsonl --workers 1"),
    command("conversations list", "conversations.list"),
    command("conversations list --search depot", "conversations.count"),
    command("conversations show {chat}", "conversations.show"),
    command("conversations export exported.jsonl", "conversations.export"),
    command("tools list", "tools.list"),
    command("tools set get_hire --kind read", "tools.set"),
    command("diagnose actions", "diagnose.actions"),
    command("diagnose efficiency", "diagnose.efficiency"),
    command("diagnose audit export sample.csv", "diagnose.audit.export"),
    command("diagnose audit score audited.csv", "diagnose.audit.score"),
    command("evals summary", "evals.summary"),
    command("review --workers 1", "review", builds=True),
    command("review --hints --workers 1"),
    command("findings list", "findings.list"),
    command("findings list --since 2020-01-01 --limit 20"),
    command("findings voided", "findings.voided"),
    command("findings add {good} --step 4 --mode Other --reason Curt."),
    command("findings confirm 1", "findings.confirm"),
    command("findings dismiss 1", "findings.dismiss findings.dismiss_each findings.mistake"),
    command("findings correct 1 correction.json", "findings.correct", builds=True),
    command("labels import labels.csv", "labels.import_file", builds=True),
    command("labels score", "labels.score"),
    command("rules test rules.toml", "rules.test"),
    command("rules draft policy.md --model openai:gpt-4o --dry-run", "rules.draft"),
    command("rules drafts", "rules.drafts"),
    command("tasks make {chat} --slug first --split train", builds=True),
    command("tasks make {others} --dry-run"),
    command("tasks make {others}", "tasks.make", builds=True),
    command("tasks make --mode '{mode}' --limit 1"),
    method("findings.add", _mark_a_tenth, builds=True),
    command("modes discover", "modes.discover"),
    command("modes freeze", "modes.freeze", builds=True),
    command("annotate --with detectors --workers 1", "annotate", builds=True),
    method("modes.confirm", _label_a_tenth, builds=True),
    command("annotators score", "annotators.score"),
    command("annotators import scores.csv", "annotators.import_file", builds=True),
    command("annotators threshold saved", "annotators.threshold"),
    command("modes list", "modes.list conversations.count_unreviewed"),
    command("modes list --by week"),
    command("modes show '{mode}'", "modes.show"),
    command("modes queue '{mode}'", "modes.queue"),
    command("modes confirm '{mode}' {good} --no"),
    command("modes decide '{mode}' --fix", "modes.decide"),
    command("modes shipped '{mode}' --at 2026-01-01", "modes.shipped", builds=True),
    command("status", "status"),
    command("modes edit '{mode}' --definition Fails.", "modes.edit"),
    method("modes.rename", lambda workspace, _: workspace.modes.rename(MODE, "Renamed")),
    command("modes merge 'Error ignored' --into '{mode}'", "modes.merge"),
    command("modes split '{mode}' --into Apart --finding 1", "modes.split"),
    command("modes retire '{mode}'", "modes.retire"),
    command("modes export taxonomy.json", "modes.export", builds=True),
    command("modes import taxonomy.json", "modes.import_file"),
    command("tasks list", "tasks.list"),
    command("tasks show first", "tasks.show"),
    command("tasks edit first", "tasks.edit"),
    command("tasks refresh", "tasks.refresh"),
    command("tasks retire first --reason Old.", "tasks.retire"),
    method("tasks.mark_ready", lambda workspace, _: workspace.tasks.mark_ready("first")),
    command("tasks vary", "tasks.vary"),
    command("evals export anonymous.json --anonymise"),
    command("evals export benchmark.json", "tasks.export", builds=True),
    command("tasks import benchmark.json", "tasks.import_file"),
    command("evals check benchmark.json", "evals.check"),
    command("evals run benchmark.json --agent openai:gpt-4.1 --dry-run"),
    command(f"evals run benchmark.json {_RUN} --out run", "evals.run", builds=True),
    command("tasks make {good} --slug unseen --split held_out", builds=True),
    command("evals export split.json", builds=True),
    command(
        "evals improve split.json --agent openai:gpt-4.1 --instructions policy.md "
        "--model openai:gpt-4.1 --out better.md --dry-run",
        "evals.improve",
    ),
    command("evals show run", "evals.show"),
    command("evals summary run"),
    command("evals regrade run --out regraded", "evals.regrade"),
    command("evals training run --out training.jsonl --rewards", "evals.training"),
    command("evals accept run baseline.json", "evals.accept", builds=True),
    # The agent passes no long task, and a baseline with no pass is inconclusive.
    command("evals compare baseline.json run", "evals.compare", or_exits=3),
    command("evals report run --baseline baseline.json", "evals.report"),
    command("tasks gaps run", "tasks.gaps"),
    command("tasks fill first search_stock --result '\"None.\"' --run run", "tasks.fill"),
    command(f"diagnose robustness benchmark.json {_RUN}", "diagnose.robustness"),
    command(f"diagnose rules {_RUN} --count {{tasks}} --size 10", "diagnose.rules"),
    command("doctor", "doctor"),
    command("workspace copy copied", "copy"),
    command("conversations delete {chat}", "conversations.delete"),
    command("tasks delete first", "tasks.delete"),
    page("/", "overview modes.board"),
    page("/rules", "rules.book"),
    page("/modes"),
    page(_MODE, "modes.examples"),
    form("/mode/decide", _MODE, decision="fix"),
    form("/mode/ship", _MODE, at="2026-01-02"),
    form("/mode/unship", _MODE, "modes.take_back_fix"),
    form("/mode/edit", _MODE, name="{mode}", definition="Fails."),
    form("/mode/merge", _MODE, "modes.get", into="Error ignored"),
    page("/conversations", "modes.names conversations.find conversations.facets"),
    page("/conversations?q=hire&mode={mode}&outcome=failed"),
    page("/conversations?marked=undecided&at={chat}", "conversations.place"),
    page(f"{_CHAT}&q=hire", "conversations.neighbours conversations.excerpts findings.follow_up"),
    form("/conversation/mark", f"{_CHAT}&mark=4", failure_mode="Other", reason="Curt."),
    form("/conversation/confirm", _CHAT),
    form("/conversation/dismiss", _CHAT),
    page("/upload"),
    method("uploads.receive", _upload),
    page("/review"),
    form("/review", "/review", "check_reviewable"),
    page("/annotators"),
    form("/annotators/score", "/annotators"),
    form("/annotators/threshold", "/annotators", annotator="saved", mode="Failed write", at="0.4"),
    page("/annotators/conversation?id={chat}"),
    page("/tasks", "tasks.checked"),
    form("/tasks/check", "/tasks", "tasks.check"),
    method("tasks.forecast_check", lambda workspace, _: workspace.tasks.forecast_check()),
    page("/benchmark.json", "tasks.export_text"),
    page(_TASK, "tasks.soundness tasks.notes corrections.finding_of"),
    form("/task/check", _TASK),
    form("/task/retire", _TASK, reason="Old."),
    page("/task/edit?slug=first&part=turns", "tasks.part"),
    form("/task/edit", "/task/edit?slug=first&part=about", "tasks.edit_part", **_ABOUT),
    page(_CORRECTION, "corrections.marked corrections.replayed"),
    page(f"{_CORRECTION}&edit=yes", "corrections.opened"),
    form("/correction", f"{_CORRECTION}&edit=yes", "corrections.typed corrections.save", **_SAID),
    form("/correction/undo", _CORRECTION, "corrections.take_back"),
    page("/tasks/new?finding=1", "tasks.subject"),
    form("/tasks/new", "/tasks/new?finding=1", "tasks.make_another"),
    page("/runs", "evals.shelf"),
    page("/runs/imported", "evals.imported"),
    page("/run?name=run"),
    page("/trial?run=run&task=first&agent=hire_agent:answer&trial=1"),
    page("/compare?base=run&new=run"),
    page("/actions?run=run", "diagnose.gold_actions"),
    form("/actions/diagnose", "/actions"),
]

_NEEDS_A_MODEL = "It needs a model. harness_cost.py times a model call."
_PLUMBING = "It reads no conversation or task."
NOT_TIMED = {
    "demo": "Its data has one size.",
    "mcp": "Its tools call methods that have lines.",
    "serve": "Its pages have lines.",
    "diagnose probe": "It needs a language model's weights.",
    "diagnose.probe": "It needs a language model's weights.",
    "diagnose.list_rules": _PLUMBING,
    "modes.current_name": _PLUMBING,
    **dict.fromkeys(
        ("rules accept", "rules.accept", "rules reject", "rules.reject"),
        "It reads no conversation, and only a model makes a draft.",
    ),
    "close": _PLUMBING,
    "in_background": _PLUMBING,
    "made_store": _PLUMBING,
    "reread_settings": _PLUMBING,
    "intake": _PLUMBING,
    **dict.fromkeys(("sign_ins.begin", "sign_ins.holds", "sign_ins.end"), _PLUMBING),
    "POST /upload": "It only calls uploads.receive, which has a line.",
    **dict.fromkeys(
        ("POST /upload/mapping", "uploads.try_mapping", "uploads.accept"),
        "A preview reads 300 records, and accepting it imports as uploads.receive does.",
    ),
    **dict.fromkeys(("POST /upload/discard", "uploads.discard", "uploads.get"), _PLUMBING),
    **dict.fromkeys(
        ("POST /rules/accept", "POST /rules/reject"), "Only a model makes a draft to decide on."
    ),
    "POST /rules/draft": _NEEDS_A_MODEL,
    "tasks.forecast_another": "It is tasks.make with dry_run, which has a line.",
    "forecast_reading": "It reads 20 conversations, and only where a model is named.",
    "score_with_detectors": "It is what POST /annotators/score runs, which has a line.",
    "GET /job": "The forms that start a job wait on it.",
    "POST /review/estimate": _NEEDS_A_MODEL,
    "POST /review/model": _NEEDS_A_MODEL,
    **dict.fromkeys(("POST /correction/propose", "corrections.forecast"), _NEEDS_A_MODEL),
    "POST /correction/trial": "It only calls findings.correct, which has a line.",
    **dict.fromkeys(
        ("POST /correction/accept", "corrections.accept"),
        "It only confirms a finding, which has a line, and only a model makes a proposal.",
    ),
    "POST /task/restore": "It undoes POST /task/retire, through the same method.",
    **dict.fromkeys(
        ("POST /conversation/edit", "findings.edit"),
        "It reads and writes what POST /conversation/mark does.",
    ),
    "POST /task/criterion/restore": "It changes one task, as POST /task/edit does.",
    "tasks.restore_criterion": "It changes one task, as tasks.edit_part does.",
    "tasks.removed_criteria": "It reads a few criteria from memory.",
    "POST /task/ready": "It only calls tasks.mark_ready, which has a line.",
}
