"""Every name and parameter in the released reference still exists.

`released_names.txt` lists the entries of docs/reference.md at e626cbe. An indented line is a member
of the class above it.
"""

import ast
import inspect
import pkgutil
from annotationlib import Format, get_annotations
from inspect import Parameter
from pathlib import Path

import gymnasium
import pytest

import fmc
from tests.environments import Plane

POSITIONAL_KINDS = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC_KINDS = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)

# These classes assign documented attributes in `__init__`.
INSTANCE_FACTORIES = {
    "fmc.Swarm": lambda: fmc.Swarm(Plane(), 2),
    "fmc.envs.Gym": lambda: fmc.envs.Gym(gymnasium.make("CartPole-v1")),
}
REQUIRED_MODULES = {
    "fmc.learn.activations": ("torch",),
    "fmc.learn.collect": ("minari",),
    "fmc.learn.Collection": ("minari",),
    "fmc.learn.imitate": ("torch",),
    "fmc.learn.Imitator": ("torch",),
    "fmc.learn.probe_critic": ("torch",),
    "fmc.learn.probe_layers": ("torch", "minari"),
    "fmc.learn.read_dataset": ("minari",),
    "fmc.learn.Recording": ("minari",),
    "fmc.learn.Survey": ("torch", "minari"),
    "fmc.learn.train_posterior": ("torch",),
}


def read_entries():
    """Return the lines of each public name: its own, and then those of its members."""
    entries = {}
    for line in Path(__file__).with_name("released_names.txt").read_text("utf-8").splitlines():
        if not line.startswith(" "):
            name = line.partition("(")[0]
        entries.setdefault(name, []).append(line.strip(" ."))
    return entries


def parse_parameters(line):
    """Return the parameters of `name(...)`. Each default is replaced by None."""
    arguments = ast.parse(f"def function{line[line.index('(') :]}: pass").body[0].args
    positional = [(node, Parameter.POSITIONAL_ONLY) for node in arguments.posonlyargs]
    positional += [(node, Parameter.POSITIONAL_OR_KEYWORD) for node in arguments.args]
    required_count = len(positional) - len(arguments.defaults)
    parameters = [
        Parameter(node.arg, kind, default=Parameter.empty if index < required_count else None)
        for index, (node, kind) in enumerate(positional)
    ]
    parameters += [
        Parameter(node.arg, Parameter.KEYWORD_ONLY, default=None if default else Parameter.empty)
        for node, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    variadic = zip((arguments.vararg, arguments.kwarg), VARIADIC_KINDS, strict=True)
    return parameters + [Parameter(node.arg, kind) for node, kind in variadic if node]


def list_positional_names(parameters):
    return [parameter.name for parameter in parameters if parameter.kind in POSITIONAL_KINDS]


def is_required(parameter):
    return parameter.default is Parameter.empty and parameter.kind not in VARIADIC_KINDS


def assert_signature_compatible(function, line):
    """Assert that `function` accepts every call that the signature in `line` accepted."""
    released = parse_parameters(line)
    current = dict(inspect.signature(function, annotation_format=Format.STRING).parameters)
    current.pop("self", None)
    for parameter in released:
        assert parameter.name in current, f"{line}: {parameter.name} is missing"
        assert current[parameter.name].kind == parameter.kind, f"{line}: kind of {parameter.name}"
    positional_names = list_positional_names(released)
    assert list_positional_names(current.values())[: len(positional_names)] == positional_names
    required_names = {parameter.name for parameter in current.values() if is_required(parameter)}
    assert required_names <= {parameter.name for parameter in released if is_required(parameter)}


def list_attributes(name, cls):
    names = set(dir(INSTANCE_FACTORIES[name]() if name in INSTANCE_FACTORIES else cls))
    return names.union(*(get_annotations(base, format=Format.STRING) for base in cls.__mro__))


ENTRIES = read_entries()


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.requires(*REQUIRED_MODULES.get(name, ())))
        for name in ENTRIES
    ],
)
def test_released_name_keeps_its_parameters_and_members(name):
    module_name, _, attribute_name = name.rpartition(".")
    target = getattr(pkgutil.resolve_name(module_name), attribute_name)
    own_line, *member_lines = ENTRIES[name]
    if "(" in own_line:
        assert_signature_compatible(target, own_line)
    attribute_names = list_attributes(name, target) if member_lines else set()
    for line in member_lines:
        member_name = line.partition("(")[0]
        assert member_name in attribute_names, f"{name}.{member_name} is missing"
        if "(" in line:
            assert_signature_compatible(getattr(target, member_name), line)


@pytest.mark.parametrize(
    "function",
    [
        lambda first, renamed=0, *, option=0: None,
        lambda second=0, first=0, *, option=0: None,
        lambda first, *, second=0, option=0: None,
        lambda first, second, *, option=0: None,
        lambda first, inserted=0, second=0, *, option=0: None,
        lambda first, second=0, *, option=0, added: None,
    ],
    ids=["renamed", "reordered", "keyword-only", "required", "inserted", "added-required"],
)
def test_incompatible_signature_is_detected(function):
    with pytest.raises(AssertionError):
        assert_signature_compatible(function, "function(first, second=1, *, option=2)")
