import typer

from mulligan.cli import app


def commands():
    """Every command and group, by the words that name it after `mulligan`, in --help's order."""

    def below(command, words):
        yield words, command
        for name, each in getattr(command, "commands", {}).items():
            yield from below(each, (*words, name))

    return dict(below(typer.main.get_command(app), ()))


def is_group(command):
    return hasattr(command, "commands")


def options(command):
    return [each for each in command.params if each.param_type_name == "option"]


def spellings(option):
    return [*option.opts, *option.secondary_opts]
