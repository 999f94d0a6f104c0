"""`mulligan tools`."""

from typing import Annotated, Literal

import typer

from mulligan.cli.output import Json, result, say, table
from mulligan.cli.surroundings import workspace

app = typer.Typer(name="tools", help="See what each tool is taken to be, and correct it.")


@app.command("list")
def list_tools(as_json: Json = False) -> None:
    """List the tools, with the kind of each and whether that is a guess."""
    tools = workspace().tools.list()
    result(tools)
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
                tool.calls,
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
    tool = workspace().tools.set(
        name,
        kind=kind,
        free_text=None if free_text is None else free_text.replace(",", " ").split(),
        handoff=handoff,
        personal=personal,
        accepted=accepted,
        reply_argument=reply_argument,
        ends_turn=ends_turn,
    )
    result(tool)
    say(f"{name} is a {tool.kind} tool. Tasks made earlier keep what they have until made again.")
