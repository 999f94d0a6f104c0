import json
import re

import pytest

from mulligan.core.checks import Called, Condition, Says
from mulligan.core.conversation import CallStep
from mulligan.core.jsontext import as_text, dumps
from mulligan.core.task import Criterion, Damage, Fact, Hidden, Person, Recorded, Reference, Task
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import naming_pattern
from mulligan.privacy.anonymiser import anonymise
from mulligan.tasks.make.material import Material, make_task
from tests.builders import agent, call, conversation, tools_of, user

KEY = b"a key"
# Every person here is synthetic.
PATIENT = {
    "patientId": "nora_quist_77",
    "name": "Nora Quist",
    "email": "nq1984@mailhost.net",
    "mobile": "(646) 321-9876",
    "dateOfBirth": "1984-03-09",
    "address": {"line1": "41 Juniper Road", "line2": "Apt 12", "city": "Tulsa", "zip": 74103},
    "card": {"last4": "8812"},
}


def task_with(*turns, result=PATIENT, **fields):
    return Task(
        slug="case",
        tools=[Tool(name="look_up", kind="read")],
        recording=[Recorded(tool="look_up", result=result)],
        person=Person(turns=list(turns)),
        **fields,
    )


def said(text, result=PATIENT):
    return anonymise(task_with(text, result=result), KEY).person.turns[0]


def test_the_values_that_a_condition_lists_are_replaced():
    email = PATIENT["email"]
    where = {"email": Condition(one_of=[email], other_than=email, shown=True)}
    criterion = Criterion(id="c", claim="It looks.", check=Called(called="look_up", where=where))
    new = anonymise(task_with("Hi", criteria=[criterion]), KEY)
    stand_in = new.recording[0].result["email"]
    assert stand_in != email
    expected = Condition(one_of=[stand_in], other_than=stand_in, shown=True)
    assert new.criteria[0].check.where["email"] == expected


def test_one_stand_in_in_every_spelling():
    new = anonymise(
        task_with("NORA QUIST, nora_quist_77, NoraQuist, noraquist, 646.321.9876, card ****8812"),
        KEY,
    )
    record = new.recording[0].result
    first, last = record["name"].split()
    phone = ".".join(re.findall(r"\d+", record["mobile"]))
    assert re.fullmatch(r"\d{3}\.555\.01\d\d", phone)
    assert re.fullmatch(r"\w+@example\.(com|org|net)", record["email"])
    assert new.person.turns == [
        f"{record['name'].upper()}, {record['patientId']}, {first}{last}, "
        f"{(first + last).lower()}, {phone}, card ****{record['card']['last4']}"
    ]
    assert not re.search(
        r"(?i)nora|quist|1984@|9876|03-09|juniper|apt 12|tulsa|74103|8812", dumps(new)
    )


def test_every_part_of_a_task():
    words = "Nora Quist of 41 Juniper Rd, Tulsa 74103, born March 9th, 1984"
    task = task_with(
        title=words,
        expected=words,
        instructions=words,
        judge_facts=[words],
        history=[user(words), agent(words), call("look_up", {words: 1}, note=words)],
        criteria=[Criterion(id="tells-nora-quist", claim=words)],
        result=json.dumps({"inner": json.dumps(PATIENT)}),
    ).model_copy(
        update={
            "slug": "nora-quist",
            "person": Person(
                brief=words, facts=[Fact(text=words, asked_by=["nora"], terms=["Quist"])]
            ),
        }
    )
    new = anonymise(task, KEY)
    assert not re.search(r"(?i)nora|quist|juniper|tulsa|74103|March 9th", dumps(new))
    assert Task.model_validate_json(dumps(new)) == new
    assert new.anonymised
    assert anonymise(new, KEY) == new


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"\bNora\s+Quist\b", "Nora Quist"),
        (r"[Nn]ora[ _]quist", "nora_quist_77"),
        (naming_pattern("nq1984@mailhost.net"), "nq1984@mailhost.net"),
        (naming_pattern("41 Juniper Road"), "41 Juniper Road"),
        (re.escape("(646) 321-9876"), "(646) 321-9876"),
        (r"1984\-03\-09", "1984-03-09"),
        (r"(8812|\d{74103})", "my card 8812"),
    ],
)
def test_a_pattern_follows_its_value(pattern, text):
    checks = [Says(says=pattern), Called(called="look_up", where={"q": Condition(matches=pattern)})]
    criteria = [Criterion(id=f"c{n}", claim="", check=check) for n, check in enumerate(checks)]
    new = anonymise(task_with(text, criteria=criteria), KEY)
    for swapped in (new.criteria[0].check.says, new.criteria[1].check.where["q"].matches):
        assert re.search(swapped, new.person.turns[0], re.I)
        assert not re.search(swapped, text, re.I)


def test_short_names_spare_other_words():
    people = [("Will", "May"), ("Mia", "Li"), ("Kim", "Brown")]
    result = {"guests": [{"first_name": a, "last_name": b} for a, b in people], "color": "brown"}
    plain = "Will you list a brown Li-ion kimono? I may fly to MIA in May, on May 5, with 4LI3X9."
    assert said(plain, result) == plain
    named = said("Will May, will_may_12, Mr. Brown and Li. Ask Kim. Thanks, Will", result)
    assert not re.search(r"(?i)\b(will|may|brown|li|kim)", named)
    assert anonymise(task_with(result=result), KEY).recording[0].result["color"] == "brown"


def test_a_name_that_is_also_a_code():
    result = {"origin": "MIA", "first_name": "Mia"}
    assert re.fullmatch(r"To MIA, (?!Mia)\w+!", said("To MIA, Mia!", result))


def test_a_catalogue_keeps_its_cities_and_products():
    catalogue = {"stops": [{"city": "Tulsa", "code": "TUL"}], "item": {"name": "Desk Lamp"}}
    new = anonymise(task_with("A bus to Tulsa.", result=[PATIENT, catalogue]), KEY)
    assert new.recording[0].result[1] == catalogue
    assert new.recording[0].result[0]["address"]["city"] != "Tulsa"
    assert new.person.turns == ["A bus to Tulsa."]


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("Hi, I'm Zoë Okafor-Lund and my order is late.", "Zoë|Okafor|Lund"),
        ("my name is petra vance, where is it", "petra|vance"),
        ("Please hurry.\n\nRegards,\nTomasz Wrona", "Tomasz|Wrona"),
        ("I'm Ana Roig. Change it from Bea Pons to Bea Roig.", "Ana|Roig|Bea|Pons"),
        ("Add my wife Ingrid too.", "Ingrid"),
        ("Send it to 7 Old Mill Lane, Flat 3, Leeds LS1 4AP.", "Old Mill|Flat 3|Leeds|LS1"),
        ("Ring +44 20 7123 4567 or use 4111 1111 1111 1111.", "7123|1111"),
        ("I was born on 02/11/1975.", "02/11/1975"),
    ],
)
def test_values_that_only_speech_gives_away(text, gone):
    assert not re.search(gone, said(text, result={}))


def test_people_stay_apart_and_no_stand_in_is_real():
    from mulligan.privacy.stand_ins import _NAMES

    real = [name.title() for name in _NAMES] + [f"Zz{a}{b}" for a in "abcdefghij" for b in "aeiou"]
    new = anonymise(task_with(result=[{"surname": name} for name in real]), KEY)
    given = {each["surname"] for each in new.recording[0].result}
    assert len(given) == len(real)
    assert given.isdisjoint(real)


def test_the_key_decides_the_stand_in():
    alone = said("Nora Quist")
    assert said("Nora Quist", [{"full_name": "Abel Ito"}, PATIENT]) == alone
    assert anonymise(task_with("Nora Quist"), b"another").person.turns != [alone]


def test_a_name_that_the_title_cut_in_half():
    run = conversation(user("la " * 32 + "this is Nora Quistgaardsdottir."), agent("Hello."))
    task = make_task(Material(conversation=run, tools=tools_of(run)))
    assert task.title.endswith("Nora Quistgaard…")
    assert not re.search("nora|quist", dumps(anonymise(task, KEY)), re.IGNORECASE)


@pytest.mark.parametrize("cut_after", ['"Nora Qui', "321-98", "41 Juni"])
def test_a_damage_keeps_no_scrap_of_a_personal_value(cut_after):
    text = as_text(PATIENT)
    cut = text[: text.index(cut_after) + len(cut_after)]
    damage = Damage(kind="truncated", result=cut, evidence=["74103", "8812"])
    steps = [CallStep(tool="look_up", result=cut, answered="injected")]
    task = task_with("Hello.", references=[Reference(label="met", expect="fail", steps=steps)])
    entry = Recorded(tool="look_up", result=PATIENT, damage=damage)
    new = anonymise(task.model_copy(update={"recording": [entry]}), KEY)
    record, damage = new.recording[0].result, new.recording[0].damage
    assert damage.result == as_text(record)[: len(cut)] == new.references[0].steps[0].result
    assert set(damage.evidence) == {str(record["address"]["zip"]), record["card"]["last4"]}
    assert not [real for real in (cut_after, "74103", "8812") if real in dumps(new)]


def test_rules_still_name_the_policy_and_a_hidden_task_names_no_one():
    hidden = Hidden(of="nora-quist-refund", among=2, generated=[1])
    new = anonymise(task_with("Hello.", rules=["quist-act-1"], hidden=hidden), KEY)
    assert new.rules == ["quist-act-1"]
    stand_in = new.recording[0].result["name"].lower().replace(" ", "-")
    assert new.hidden == Hidden(of=f"{stand_in}-refund", among=2, generated=[1])
