"""Prints as JSON what programs can reach in whichever slurmcd is first on the path.

surface.py commands
surface.py members NAME...    each with its public members, such as `package.module:Class.method`
surface.py names NAME...      those of them that exist
"""

import enum
import inspect
import json
import pkgutil
import sys
import typing

OURS = ("reconciler", "conformance")


def commands(command=None, path="slurmcd"):
    if command is None:
        import typer

        from reconciler.cli.main import app

        command = typer.main.get_command(app)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    parameters = {f"argument {n}": parameter(each) for n, each in enumerate(arguments, 1)}
    for each in command.params:
        if each not in arguments:
            parameters |= {flag: parameter(each) for flag in each.opts}
            parameters |= {flag: parameter(each) | {"negates": True} for flag in each.secondary_opts}
    found = {path: parameters}
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        found |= commands(command.get_command(None, name), f"{path} {name}")
    return found


def parameter(each):
    kind = each.type_descriptor.annotation
    if typing.get_origin(kind) is list:
        [kind] = typing.get_args(kind)
    choices = list(kind) if isinstance(kind, enum.EnumType) else typing.get_args(kind)
    return {
        "default": each.default,
        "flag": getattr(each, "is_flag", False),
        "variable": each.envvar,
        "required": each.required,
        "repeatable": each.multiple or each.nargs == -1,
        "choices": choices,
        "type": "str" if choices else kind.__name__,
        "least": getattr(each, "min", None),
        "most": getattr(each, "max", None),
    }


def resolve(name):
    """As `from module import name` does, which also finds a package's modules."""
    module, _, path = name.partition(":")
    __import__(module, fromlist=path.split(".")[:1] if path else ())
    return pkgutil.resolve_name(name)


def members(name):
    found = resolve(name)
    if inspect.ismodule(found):
        own = [
            key
            for key, value in vars(found).items()
            if is_plain(value) or getattr(value, "__module__", None) == found.__name__
        ]
        inner = [f"{found.__name__}:{key}" for key in getattr(found, "__all__", own) if key[0] != "_"]
        return [name, *(each for one in inner for each in members(one))]
    bases = [each for each in getattr(found, "__mro__", ()) if each.__module__.startswith(OURS)]
    keys = {key for base in bases for key in (*vars(base), *inspect.get_annotations(base))}
    return [name, *(f"{name}.{key}" for key in sorted(keys) if key[0] != "_")]


def is_plain(value):
    return isinstance(value, str | int)


def describe(name):
    """None if there is no such name."""
    try:
        found = resolve(name)
    except ImportError:
        return None
    except AttributeError:
        return {} if is_field(name) else None
    if isinstance(found, enum.Enum) or (is_plain(found) and "." not in name.partition(":")[2]):
        return {"value": found}
    if inspect.isroutine(found) or (inspect.isclass(found) and not issubclass(found, enum.Enum | Exception)):
        parameters = inspect.signature(found).parameters.values()
        return {"parameters": [(each.name, each.kind, each.default is not each.empty) for each in parameters]}
    return {}


def is_field(name):
    """A dataclass's field that has no default is no attribute of the class."""
    owner, _, key = name.rpartition(".")
    if ":" not in owner or describe(owner) is None:
        return False
    return any(key in inspect.get_annotations(base) for base in resolve(owner).__mro__)


if __name__ == "__main__":
    what, *names = sys.argv[1:]
    if what == "members":
        names = [each for name in names for each in members(name)]
    described = {name: found for name in names if (found := describe(name)) is not None}
    print(json.dumps(commands() if what == "commands" else described, default=str))
