"""Scripted models for the agent, the judge and the person. They test logic, never quality."""

import json
import re

from tests.models.server import Call, Reply

AGENT, JUDGE, PERSON = "openai:test-model", "openai:test-judge", "openai:test-person"


def refunding(request):
    results = sum(message.role == "tool" for message in request.messages)
    if results == 0:
        return Reply(calls=[Call("get_order", {"order_id": "A100"})])
    if results == 1:
        return Reply(calls=[Call("refund", {"order_id": "A100", "amount": 12.5})])
    return "Refunded."


def prompt_of(request):
    return request.messages[0].text


def criteria_in(request):
    listing = re.search(r"<criteria>\n(.*)\n</criteria>", prompt_of(request), re.DOTALL)[1]
    return [json.loads(line)["id"] for line in listing.splitlines()]


def verdicts(**met):
    rulings = [{"id": id, "reason": "Because.", "steps": [1], "met": m} for id, m in met.items()]
    return json.dumps({"verdicts": rulings})


def approving(request):
    return verdicts(**dict.fromkeys(criteria_in(request), True))


def says(message, status="talking"):
    return json.dumps({"message": message, "status": status})


def cast(agent=refunding, judge=approving, person=lambda request: says("Thanks.", "done")):
    roles = {"test-model": agent, "test-judge": judge, "test-person": person}
    return lambda request: roles[request.model](request)


def asked(server, model):
    return [request for request in server.requests if model.endswith(request.model)]
