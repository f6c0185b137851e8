"""A plugin's description and options, read from its source so that torch is not imported."""

import ast
import inspect
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from attncli.registry.discovery import Plugin
from attncli.registry.options import declared


class Description(NamedTuple):
    text: str
    options: list[tuple[str, str, str]]  # name, type, default


def describe(plugin: Plugin) -> Description:
    module, _, name = str(plugin.target).partition(":")
    try:
        lineage = list(_lineage(module.strip(), name.strip()))
    except (ImportError, LookupError, OSError, SyntaxError, ValueError):
        return _by_import(plugin)
    inits = [n for c in lineage for n in c.body if isinstance(n, ast.FunctionDef) and n.name == "__init__"]
    pairs = zip(inits[0].args.kwonlyargs, inits[0].args.kw_defaults, strict=True) if inits else ()
    options = [(argument.arg, _source(argument.annotation), _source(default)) for argument, default in pairs]
    return Description(ast.get_docstring(lineage[0]) or "", options)


def _by_import(plugin: Plugin) -> Description:
    """For a class that is made at run time, and so has no source of its own."""
    loaded = plugin.load()
    options = [
        (name, inspect.formatannotation(option.annotation), repr(option.default))
        for name, option in declared(loaded).items()
    ]
    return Description(inspect.cleandoc(loaded.__doc__ or ""), options)


def _source(node: ast.expr | None) -> str:
    return ast.unparse(node) if node else ""


def _lineage(module: str, name: str) -> Iterator[ast.ClassDef]:
    """A class and its ancestors, up to the contract in `attncli.api`."""
    if module == "attncli.api":
        return
    file = locate(module)
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.ClassDef) and node.name == name:
            yield node
            for base in node.bases:
                yield from _lineage(module, ast.unparse(base))
            return
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    package = module if file.stem == "__init__" else module.rpartition(".")[0]
                    origin = resolve_name("." * node.level + (node.module or ""), package)
                    yield from _lineage(origin, alias.name)
                    return
    raise LookupError(name)


def locate(module: str) -> Path:
    """A module's file, found without running its packages."""
    top, *parts = module.split(".")
    spec = find_spec(top)
    for part in parts:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if spec is None or spec.origin is None:
        raise LookupError(module)
    return Path(spec.origin)
