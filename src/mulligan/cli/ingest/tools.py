"""`mulligan tools`."""

from typing import Annotated, Literal

import typer

from mulligan.cli.output import Json, result, say, table
from mulligan.core.errors import MulliganError, suggest

app = typer.Typer(name="tools", help="See what each tool is taken to be, and correct it.")


@app.command("list")
def list_tools(as_json: Json = False) -> None:
    """List the tools, with the kind of each and whether that is a guess."""
    from mulligan.settings import load_settings
    from mulligan.workspace.transition import open_store

    with open_store() as store:
        catalogue = store.tools.catalogue(load_settings().tools)
    calls = {name: usage.calls + usage.errors for name, usage in catalogue.usage.items()}
    tools = [catalogue.tool(name) for name in catalogue.names]
    result([dict(tool) | {"calls": calls.get(tool.name, 0)} for tool in tools])
    if not tools:
        say("There are no tools yet. They come with: mulligan import PATH")
        return
    table(
        ("tool", "kind", "from", "calls", "schema", "free text"),
        (
            (
                tool.name,
                tool.kind + " (hand-off)" * tool.handoff + " (not personal)" * (not tool.personal),
                tool.kind_from,
                calls.get(tool.name, 0),
                "inferred" if tool.inferred else "declared",
                ", ".join(tool.free_text),
            )
            for tool in tools
        ),
    )
    if any(tool.kind_from == "guess" for tool in tools):
        say("Correct a guess with: mulligan tools set NAME --kind read|write|reply")


@app.command("set")
def set_tool(
    name: str,
    kind: Annotated[Literal["read", "write", "reply"] | None, typer.Option()] = None,
    free_text: Annotated[
        str | None,
        typer.Option(metavar="A,B", help='The arguments whose wording may vary; "" for none.'),
    ] = None,
    handoff: Annotated[
        bool | None, typer.Option(help="It passes the conversation to someone else.")
    ] = None,
    personal: Annotated[
        bool | None, typer.Option(help="Its results belong to a customer, unlike a catalogue's.")
    ] = None,
    accepted: Annotated[
        str | None, typer.Option(metavar="JSON", help="What an unrecorded write returns.")
    ] = None,
    reply_argument: Annotated[
        str | None, typer.Option(help="For a reply tool: the argument that the person sees.")
    ] = None,
    ends_turn: Annotated[
        bool | None, typer.Option(help="For a reply tool: it ends the agent's turn.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Say what a tool is. Later reviews and new tasks use it."""
    from mulligan.core.jsontext import unwrap
    from mulligan.core.tools import ToolSetting
    from mulligan.settings import load_settings
    from mulligan.workspace.transition import open_store

    texts = None if free_text is None else free_text.replace(",", " ").split()
    setting = ToolSetting(
        kind=kind,
        free_text=texts,
        handoff=handoff,
        personal=personal,
        accepted=unwrap(accepted),
        reply_argument=reply_argument,
        ends_turn=ends_turn,
    )
    if setting == ToolSetting():
        raise MulliganError("there is nothing to set.", advice="Give --kind, or see --help.")
    from_file = load_settings().tools
    with open_store() as store:
        known = store.tools.catalogue(from_file).tool(name).properties
        for argument in filter(None, [*(texts or []), reply_argument]):
            if known and argument not in known:
                problem = f'{name} has no argument "{argument}".'
                raise MulliganError(problem, advice=suggest(argument, known))
        store.tools.set(name, setting)
        tool = store.tools.catalogue(from_file).tool(name)
    result(dict(tool))
    say(f"{name} is a {tool.kind} tool. Tasks made earlier keep what they have until made again.")
