"""A write that nobody recorded gives what has a source, and nothing that the real one would not."""

import re
from functools import cache

import pytest

from mulligan.core.checks import Called
from mulligan.core.checks.decision import Checker
from mulligan.core.jsontext import dumps
from mulligan.core.task import Task
from mulligan.core.tools import ToolDefinition, ToolSetting
from mulligan.core.tools.sources import body
from mulligan.evals.benchmark.renames import Rename, renamed
from mulligan.evals.replay.environment import Environment, Recording
from tests.builders import call, conversation, user
from tests.tasks.sources.vet import FORMS, Practice, learnt, task_of, trial, usual_day


@cache
def tools(form="json", lookup="get_visit"):
    return learnt([usual_day(n, form, lookup) for n in range(1, 7)])


def start(form="json"):
    real = Practice(20, form)
    seen = [real.do("get_visit", visit_id=id) for id in (real.first, real.second)]
    return real, trial(tools(form), *seen)


def without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


def taught(name, results, *, kind="write", said="Hello.", **fields):
    """A tool, learnt from one conversation for each of `results`: arguments and a result."""
    definition = ToolDefinition(name=name, kind=kind)
    chats = [
        conversation(user(said), call(name, result, **arguments), id=str(n), tools=[definition])
        for n, (arguments, result) in enumerate(results)
    ]
    return learnt(chats, **fields)


@pytest.mark.parametrize("form", FORMS)
def test_a_write_and_its_read_back_have_all_that_has_a_source(form):
    real, replay = start(form)
    answer = replay.answer("cancel_visit", {"visit_id": real.first})
    truth = real.do("cancel_visit", visit_id=real.first)
    known = without(body(truth.result)["visit"], "fee")
    assert (answer.answered, answer.error) == ("derived", False)
    assert answer.result == FORMS[form]({"ok": True, "visit": known})
    read = replay.answer("get_visit", {"visit_id": real.first})
    assert (read.answered, body(read.result)) == ("derived", known)
    assert type(read.result) is type(truth.result)


def test_writes_build_on_each_other_and_spare_another_record():
    real, replay = start()
    for name, arguments in [
        ("add_remark", {"visit_id": real.first, "text": "bites"}),
        ("update_visit", {"visit_id": real.second, "fee": 5}),
        ("update_visit", {"visit_id": real.first, "pet": "Kiwi"}),
        ("add_remark", {"visit_id": real.first, "text": "only on Mondays"}),
    ]:
        assert replay.answer(name, arguments).result == real.do(name, **arguments).result
    for id in (real.first, real.second):
        assert replay.answer("get_visit", {"visit_id": id}).result == real.visits[id]


def test_a_bare_acknowledgement_is_read_back_as_the_lookups_after_it_showed():
    real, replay = start()
    move = {"id": real.first, "new_day": "2027-12-24"}
    assert replay.answer("move_visit", move).result == real.do("move_visit", **move).result
    read = replay.answer("get_visit", {"visit_id": real.first})
    assert read.result == without(real.visits[real.first], "fee")


def test_a_record_that_only_a_list_shows_is_read_back_in_it():
    real = Practice(20)
    replay = trial(tools(lookup="list_visits"), real.do("list_visits", client_id=real.client))
    remark = {"visit_id": real.second, "text": "bites"}
    assert replay.answer("add_remark", remark).result == real.do("add_remark", **remark).result
    asked = {"client_id": real.client}
    assert replay.answer("list_visits", asked).result == real.list_visits(**asked)
    replay.answer("book_visit", asked | {"animal": "Kiwi", "day": "2027-01-02"})
    assert replay.answer("list_visits", asked).answered == "unrecorded"


def test_plain_text_is_filled_in_and_says_what_it_lacks():
    real, replay = start()
    answer = replay.answer("send_reminder", {"visit_id": real.first, "deposit": 7})
    (id,) = answer.stand_ins
    assert re.fullmatch(r"R\d{5}", id)
    assert answer.result == (
        f"Erinnerung {id} für Zora (V-1020) gesendet. "
        "Anzahlung: 7.00 EUR, Platz [unknown] der Warteschlange."
    )


def test_text_without_spaces_is_filled_in():
    results = [({"locker_id": f"L-{n}1"}, f"ロッカーL-{n}1を開けました。") for n in range(3)]
    answer = trial(taught("open_locker", results)).answer("open_locker", {"locker_id": "L-99"})
    assert answer.result == "ロッカーL-99を開けました。"


BOOKING = {"client_id": "CL-320", "animal": "Kiwi", "day": "2027-01-02"}


@pytest.mark.parametrize("form", FORMS)
def test_a_new_record_has_a_stand_in_id_that_later_calls_can_use(form):
    replay = start(form)[1]
    first, second = (replay.answer("book_visit", BOOKING) for _ in range(2))
    (id,) = first.stand_ins
    assert re.fullmatch(r"V-\d{4}", id)
    assert first == start(form)[1].answer("book_visit", BOOKING)
    assert second.stand_ins != [id]
    replay.answer("add_remark", {"visit_id": id, "text": "bites"})
    read = replay.answer("get_visit", {"visit_id": id})
    assert read.stand_ins == [id]
    assert body(read.result) == {
        "visit_id": id,
        "client_id": "CL-320",
        "pet": "Kiwi",
        "slot": {"day": "2027-01-02"},
        "status": "booked",
        "remarks": [{"words": "bites", "by": "desk"}],
    }


def test_a_stand_in_is_never_an_id_that_the_recording_holds():
    (id,) = start()[1].answer("book_visit", BOOKING).stand_ins
    holding = call("get_visit", {"visit_id": "V-1", "pet": f"see {id}"}, visit_id="V-1")
    assert trial(tools(), holding).answer("book_visit", BOOKING).stand_ins not in ([id], [])


def test_a_numeric_id_stays_a_number_when_its_shape_runs_out():
    made = taught(
        "create_plot", [({"crop": f"c{n}"}, {"id": n, "crop": f"c{n}"}) for n in (1, 2, 3)]
    )
    replay = trial(made)
    ids = [replay.answer("create_plot", {"crop": "kale"}).result["id"] for _ in range(12)]
    assert len(set(ids)) == 12
    assert all(type(id) is int for id in ids)


def test_sources_are_data_with_no_value_of_any_customer():
    task = task_of(tools())
    assert Task.model_validate_json(dumps(task)) == task
    sources = dumps([tool.sources for tool in task.tools])
    assert not re.search(r"CL-3|V-[127]\d|2027|Minka|Tofu|Pup|shy", sources)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda n: {"member_id": "M-100", "loan_id": f"L-{n}00"},
        lambda n: {"loan_id": "L-100", "weeks": n + 2},
    ],
    ids=["one customer", "one record"],
)
def test_what_one_customer_or_record_always_shows_is_no_constant(arguments):
    def result(n):
        return arguments(n) | {"street": "Lindenweg", "shelves": {"Ann's own": n > 9}}

    made = taught("renew_loan", [(arguments(n), result(n)) for n in range(5)])
    assert trial(made).answer("renew_loan", arguments(7)).result == arguments(7)
    assert not re.search("Linden|Ann", dumps(made))


def test_a_source_needs_three_examples_and_no_exception():
    def result(n):
        return {"loan_id": f"L-{n}00", "state": "late" if n == 4 else "renewed"}

    examples = [({"loan_id": f"L-{n}00"}, result(n)) for n in range(5)]
    answers = [
        trial(taught("renew_loan", examples[:size])).answer("renew_loan", {"loan_id": "L-900"})
        for size in (2, 3, 5)
    ]
    assert [each.result for each in answers] == [
        {"status": "accepted"},
        {"loan_id": "L-900", "state": "renewed"},
        {"loan_id": "L-900"},
    ]


CODES = [({"badge_id": f"B-{n}00", "code": f"{n}"}, {"status": "fine"}) for n in range(5)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("verify_identity", {}),
        ("identitaet_prüfen", {}),
        ("frobnicate", {"kind": None}),
        ("open_door", {"settings": {"open_door": ToolSetting(accepted="queued")}}),
    ],
)
def test_checks_unsure_tools_and_set_results_are_never_derived(name, options):
    arguments = {"badge_id": "B-900", "code": "9"}
    sound = taught("open_door", CODES)["open_door"]
    assert trial({"open_door": sound}).answer("open_door", arguments).answered == "derived"
    tool = taught(name, CODES, **options)[name]
    assert tool.sources is None
    by_hand = {name: tool.model_copy(update={"sources": sound.sources})}
    assert trial(by_hand).answer(name, arguments).answered == "accepted"


def test_a_write_that_gives_a_verdict_is_a_check():
    verdicts = [(arguments, {"verified": True}) for arguments, _ in CODES]
    assert taught("submit_code", verdicts)["submit_code"].sources is None


def test_a_derived_constant_meets_no_criterion():
    quotes = [({"plot_id": f"P-{n}00", "size": n}, {"cap": 50, "size": n}) for n in range(5)]
    made = taught("create_quote", quotes)
    quote = trial(made).answer("create_quote", {"plot_id": "P-900", "size": 30})
    assert quote.result == {"cap": 50, "size": 30}

    def met(field):
        bound = {"lte": {"result_of": "create_quote", "field": field}}
        checker = Checker([quote, call("pay", amount=20)], made)
        return checker.decide(Called(called="pay", where={"amount": bound})).met

    assert (met("size"), met("cap")) == (True, False)


def test_an_id_that_a_derived_result_only_repeats_was_not_shown():
    booked = start()[1].answer("book_visit", BOOKING)

    def is_shown(id):
        checker = Checker([booked, call("pay", ref=id)], tools())
        return checker.decide(Called(called="pay", where={"ref": {"shown": True}})).met

    assert (is_shown(booked.stand_ins[0]), is_shown(BOOKING["client_id"])) == (True, False)


def test_a_list_item_has_the_fields_on_which_lookups_of_it_agree():
    def stocked(n):
        drug = {"drug_id": f"D-{n}00", "label": f"Drops {n}"}
        return call("search_drugs", [drug | {"stock": n}], query="drops"), drug

    chats = []
    for n in range(3):
        search, drug = stocked(n)
        lines = [{"drug_id": drug["drug_id"], "dose": n + 7}]
        result = {"lines": [lines[0] | drug | {"stock": n - 1}]}
        chats.append(conversation(search, call("create_recipe", result, lines=lines), id=str(n)))
    replay = trial(learnt(chats), stocked(9)[0])
    lines = [{"drug_id": "D-900", "dose": 2}, {"drug_id": "D-800", "dose": 1}]
    result = replay.answer("create_recipe", {"lines": lines}).result
    assert result == {"lines": [lines[0] | {"label": "Drops 9"}, lines[1]]}


def test_an_argument_whose_effect_was_never_seen_is_only_accepted():
    closed = [({"case_id": f"C-{n}00", "action": "close"}, {"state": "closed"}) for n in range(4)]
    replay = trial(taught("set_case", closed))
    answered = [
        replay.answer("set_case", {"case_id": "C-900"} | more).answered
        for more in ({"action": "close"}, {"action": "reopen"}, {"action": "close", "undo": True})
    ]
    assert answered == ["derived", "accepted", "accepted"]


def test_what_the_system_refused_or_would_refuse_is_no_derived_success():
    real = Practice(20)
    real.visits[real.second]["status"] = "done"
    cancel = {"visit_id": real.first}
    refused = call("cancel_visit", "Error: the vet objects", error=True, **cancel)
    seen = [real.do("get_visit", visit_id=id) for id in (real.first, real.second, "V-404")]
    replay = trial(tools(), *seen, refused)
    assert replay.answer("cancel_visit", cancel).error
    replay.answer("add_remark", cancel | {"text": "bites"})
    for id in (real.first, real.second, "V-404"):
        assert replay.answer("cancel_visit", {"visit_id": id}).answered == "accepted"
    assert replay.answer("get_visit", cancel).answered == "unrecorded"


def test_a_recorded_write_is_read_back_with_its_real_result():
    real = Practice(20)
    cancel = real.do("cancel_visit", visit_id=real.first)
    replay = trial(tools(), cancel)
    assert replay.answer(cancel.tool, cancel.arguments).answered == "exact"
    assert replay.answer("get_visit", cancel.arguments).result == real.visits[real.first]


def test_sources_follow_renames():
    real = Practice(20)
    task = task_of(tools(), real.do("get_visit", visit_id=real.first))
    for rename in (
        Rename("visit_id", "ref", "get_visit"),
        Rename("get_visit", "fetch"),
        Rename("visit_id", "visit_no", "add_remark"),
        Rename("text", "note", "add_remark"),
        Rename("add_remark", "annotate"),
    ):
        task = renamed(task, rename)
    replay = Environment(Recording(task))
    replay.answer("annotate", {"visit_no": real.first, "note": "bites"})
    assert replay.answer("fetch", {"ref": real.first}).result == real.add_remark(
        real.first, "bites"
    )


def test_a_record_that_goes_by_a_plain_name_is_not_served_stale():
    def chat(name):
        before = call("get_bed", {"name": name, "crop": "none", "rows": len(name)}, name=name)
        after = call("update_bed", before.result | {"crop": name[1:]}, bed=name, crop=name[1:])
        return conversation(before, after, id=name)

    made = learnt([chat(name) for name in ("north", "pond", "terrace")])
    replay = trial(made, chat("orchard").steps[0])
    replay.answer("update_bed", {"bed": "orchard", "crop": "kale"})
    read = replay.answer("get_bed", {"name": "orchard"})
    assert read.result == {"name": "orchard", "crop": "kale", "rows": 7}


def test_one_customers_sentence_is_not_derived():
    said = [({"member_id": "M-100", "n": n}, f"Added {n} for Ann Weber") for n in range(4)]
    assert taught("add_credit", said)["add_credit"].sources is None


def test_an_id_is_new_though_the_person_repeats_it_afterwards():
    definition = ToolDefinition(name="open_ticket", kind="write")
    chats = [
        conversation(
            user("It is broken."),
            call("open_ticket", {"ticket_id": f"T-{n}04{n}", "topic": topic}, topic=topic),
            user(f"So my number is T-{n}04{n}?"),
            id=str(n),
            tools=[definition],
        )
        for n, topic in enumerate(("door", "lamp", "roof"), start=1)
    ]
    answer = trial(learnt(chats)).answer("open_ticket", {"topic": "tap"})
    assert answer.stand_ins == [answer.result.get("ticket_id")]
