"""A form as a browser would send it, and a small workspace to make tasks in."""

import json
from html.parser import HTMLParser
from pathlib import Path

from tests.builders import agent, call, conversation, user


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.fields, self._area, self._select = {}, None, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = given.get("name")
        is_off = given.get("type") in ("radio", "checkbox") and "checked" not in given
        if tag == "input" and name and not is_off:
            self.fields[name] = given.get("value", "")
        elif tag == "textarea":
            self._area, self.fields[name] = name, ""
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select:
            first = self.fields.setdefault(self._select, given["value"])
            self.fields[self._select] = given["value"] if "selected" in given else first

    def handle_data(self, data):
        if self._area:
            self.fields[self._area] += data

    def handle_endtag(self, tag):
        if tag == "textarea":
            text = self.fields[self._area].replace("\r\n", "\n").replace("\r", "\n")
            self.fields[self._area] = text.removeprefix("\n").replace("\n", "\r\n")
        self._area, self._select = None, self._select if tag == "option" else None


def fields_of(answer):
    parser = _Fields()
    parser.feed(answer.text)
    return parser.fields


def send(client, shown, **typed):
    """Post the form of the page `shown`, with some fields typed over. `turn_1` is `turn-1`."""
    fields = fields_of(shown)
    for name, text in typed.items():
        name = name[:-2] + "-" + name[-1] if name[-1].isdigit() else name
        fields[f"part.{name}" if "read" in fields else name] = text
    return client.submit(str(shown.url), **fields)


def refunding(id, amount):
    return conversation(
        user("Refund the fee on order A100, please."),
        call("get_order", {"order_id": "A100", "fee": 5}, order_id="A100"),
        call("refund_order", "ok", order_id="A100", amount=amount),
        agent(f"I refunded {amount}."),
        id=id,
    )


def fill(cli):
    """Finding 1 is a wrong call and finding 2 wrong words, both in `bad`."""
    logs = [refunding("bad", 99), refunding("good", 5)]
    Path("log.jsonl").write_text("\n".join(each.model_dump_json() for each in logs))
    cli("import", "log.jsonl")
    for step, mode in ((3, "Refunds too much"), (4, "Curt")):
        why = ("--reason", f"{mode}, here", "--wrong", "arguments")
        cli("findings", "add", "bad", "--step", step, "--mode", mode, *why)


def store(cli, *tasks):
    Path("in.json").write_text(json.dumps({"format": "mulligan.benchmark/v1", "tasks": tasks}))
    cli("tasks", "import", "in.json")
