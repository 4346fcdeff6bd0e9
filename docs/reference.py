"""Write reference.md and commands.md from the source. A test checks that they are up to date."""

import re
from pathlib import Path

import griffe
import typer

from fmc.cli import app

ROOT = Path(__file__).parent.parent
MODULES = [
    "fmc",
    "fmc.selection",
    "fmc.policies",
    "fmc.distances",
    "fmc.critics",
    "fmc.behavior.critics",
    "fmc.envs",
    "fmc.envs.problems",
    "fmc.parallel",
    "fmc.optimize.moves",
    "fmc.learn",
    "fmc.viz",
]
RESULT_TYPES = [
    "fmc.planning.episode.Moment",
    "fmc.swarm.Move",
    "fmc.tree.Path",
    "fmc.swarm.Step",
]
# Names that only fmc's own packages use.
INTERNAL_NAMES = {
    "fmc.parallel.distribute_environment",
    "fmc.SwarmSearchConfig.get_disabled_names",
    *(
        f"fmc.Swarm.{name}"
        for name in (
            "apply_move",
            "score_candidates",
            "apply_selection",
            "discard_candidates",
            "replace_walkers",
            "retain_walkers",
            "mark_dead",
            "import_paths",
            "extend_start",
            "set_start",
        )
    ),
}
DOCUMENTED_SPECIAL_METHODS = ("__call__", "__iter__")


def join_lines(text):
    return " ".join(text.split())


def format_signature(function):
    parts = []
    has_star = False
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        prefix = {"var_positional": "*", "var_keyword": "**"}.get(parameter.kind.name, "")
        if parameter.kind.name == "keyword_only" and not has_star:
            parts.append("*")
        has_star |= parameter.kind.name in ("keyword_only", "var_positional")
        annotation = f": {parameter.annotation}" if parameter.annotation else ""
        default = f" = {parameter.default}" if parameter.default is not None and not prefix else ""
        default = " = ..." if "lambda" in default else default
        parts.append(f"{prefix}{parameter.name}{annotation}{default}")
    result = "" if function.name == "__init__" else f" -> {function.returns}"
    return f"({', '.join(parts)}){result}"


def format_docstring(item):
    """Yield one Markdown paragraph or list for each section of the docstring."""
    if not item.docstring:
        return
    options = {"warnings": False, "returns_multiple_items": False, "returns_named_value": False}
    for section in item.docstring.parse("google", **options):
        match section.kind.name:
            case "text":
                yield from map(join_lines, section.value.split("\n\n"))
            case "returns" | "yields":
                yield f"{section.kind.name.title()}: {join_lines(section.value[0].description)}"
            case "raises":
                for error in section.value:
                    yield f"Raises `{error.annotation}`: {join_lines(error.description)}"
            case "parameters":
                yield "\n".join(f"- `{p.name}`: {join_lines(p.description)}" for p in section.value)
            case "attributes":
                yield "\n".join(map(format_attribute, section.value))
            case "admonition":
                yield f"{section.title}: {join_lines(section.value.description)}"
            case kind:
                raise ValueError(f"The docstring of {item.path} has a section of kind {kind}.")


def format_attribute(attribute):
    annotation = f": {attribute.annotation}" if attribute.annotation else ""
    return f"- `.{attribute.name}{annotation}`: {join_lines(attribute.description)}"


def format_members(path, item):
    for name, member in item.members.items():
        is_private = name.startswith("_") and name not in DOCUMENTED_SPECIAL_METHODS
        if is_private or f"{path}.{name}" in INTERNAL_NAMES or not member.docstring:
            continue
        if member.is_function:
            title = f"{name}{format_signature(member)}"
        else:
            title = f"{name}: {member.annotation}" if member.annotation else name
        summary, *details = "\n".join(format_docstring(member)).splitlines()
        yield f"- `.{title}`: {summary}"
        yield from (f"  - {line.removeprefix('- ')}" for line in details)


def format_entry(path, item):
    constructor = item if item.is_function else item.members.get("__init__")
    signature = format_signature(constructor) if constructor else ""
    members = "\n".join(format_members(path, item)) if item.is_class else ""
    parts = [f"### {item.name}", f"`{path}{signature}`", *format_docstring(item), members]
    return "\n\n".join(filter(None, parts))


def find_public_items(package, module_path):
    """Return the classes and functions that a module exports, or else those that it defines."""
    module = package.modules_collection[module_path]
    if module.exports is not None:
        names = map(str, module.exports)
    elif module.is_init_module:
        stub = module.filepath.with_suffix(".pyi").read_text("utf-8")
        names = re.findall(r" as (\w+)", stub)
    else:
        names = [name for name, member in module.members.items() if not member.is_alias]
    items = {f"{module_path}.{name}": module[name] for name in names if not name.startswith("_")}
    return {
        path: item.final_target if item.is_alias else item
        for path, item in sorted(items.items(), key=lambda pair: pair[0].lower())
        if path not in INTERNAL_NAMES and (item.is_class or item.is_function)
    }


def render_reference():
    package = griffe.load("fmc", search_paths=[ROOT], allow_inspection=False)
    parts = [
        "# Reference",
        "`python docs/reference.py` writes this page from the docstrings. `Array` is a NumPy "
        "array, `Seed` is an integer, a `numpy.random.Generator` or None, and `PathLike` is a "
        "string or a path. [The commands](commands.md) have their own page.",
    ]
    first_paths = {}
    for module_path in MODULES:
        parts.append(f"## {module_path}")
        for path, item in find_public_items(package, module_path).items():
            first_path = first_paths.setdefault(item.path, path)
            is_first = first_path == path
            parts.append(format_entry(path, item) if is_first else f"`{path}` is `{first_path}`.")
    parts.append("## Result types")
    parts += [format_entry(path, package.modules_collection[path]) for path in RESULT_TYPES]
    return "\n\n".join(parts) + "\n"


def format_command_parameter(parameter):
    is_option = parameter.param_type_name == "option"
    name = parameter.opts[0] if is_option else parameter.name.upper()
    is_flag = is_option and parameter.is_flag
    if isinstance(parameter.show_default, str):
        default = parameter.show_default
    elif parameter.required:
        default = "required"
    else:
        default = "" if is_flag or parameter.default is None else f"`{parameter.default}`"
    kind = parameter.type_descriptor.annotation
    type_name = "flag" if is_flag else re.sub(r"<class '|'>|pathlib\.", "", str(kind))
    cells = [f"`{name}`", type_name, default, parameter.help or ""]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def render_commands():
    parts = [
        "# Commands",
        "`python docs/reference.py` writes this page from the definitions of the commands. A "
        "command exits with status 0 on success, 1 after an error in its input, 2 after a usage "
        "error, and 130 after Ctrl-C. Errors and progress go to stderr.",
    ]
    for name, command in typer.main.get_command(app).commands.items():
        rows = ["| Parameter | Type | Default | Description |", "|---|---|---|---|"]
        rows += map(format_command_parameter, command.params)
        parts += [f"## fmc {name}", join_lines(command.help), "\n".join(rows)]
    return "\n\n".join(parts) + "\n"


PAGES = {"reference.md": render_reference, "commands.md": render_commands}

if __name__ == "__main__":
    for name, render in PAGES.items():
        (ROOT / "docs" / name).write_text(render(), "utf-8")
