"""Checks that a plugin composes with the others: `check_plugin` for pytest, or `attn plugins --check`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attncli import registry
from attncli.api import Example, Note, Precomputed, Problem, Source
from attncli.base import terminal
from attncli.data.pictures import digest
from attncli.testing import encoders, metrics
from attncli.testing.pairs import Pair, check_pair, ignores_attention
from attncli.testing.verdicts import Verdict, require, verdicts

__all__ = ["check_plugin"]

_PARTNERS = {"attention": ["soft", "global"], "decoder": ["gru", "transformer"]}


def check_plugin(
    plugin: str | type, *, kind: str | None = None, data: str | Path | None = None, **options: Any
) -> None:
    """Raise an AssertionError that says what to mend, unless a plugin, by name or class, passes.

    A data set is read from `data`, if it needs a path.
    """
    if isinstance(plugin, type) or ".py:" in plugin:
        found = registry.register(plugin)
    else:
        kinds = [p.kind for p in registry.installed(kind) if p.name == plugin.rpartition(":")[2]]
        found = registry.find(kinds[0] if kinds else kind or "attention", plugin)
    if faults := [f"{name}: {fault}" for name, fault in run_checks(found, options, data) if fault]:
        raise AssertionError("\n".join(faults))


def run_checks(
    plugin: registry.Plugin, options: Mapping[str, Any], data: str | Path | None = None
) -> Iterator[Verdict]:
    """Each check's name, with what failed and how to mend it, or None."""
    name = f"{plugin.package}:{plugin.name}" if plugin.package else plugin.name
    spec = registry.choose(plugin.kind, name, options)
    if plugin.kind == "dataset":
        yield from verdicts(
            {"examples": _examples}, plugin.load(), spec, Source(Path(data) if data else None)
        )
    elif issubclass(plugin.load(), Precomputed):
        yield from verdicts({"shapes": encoders.reads_features}, plugin.load(), spec, data)
    elif plugin.kind == "metric":
        yield from verdicts(metrics.CHECKS, plugin.load(), spec, metrics.items_to_try(data))
    elif plugin.kind == "encoder":
        yield from verdicts(encoders.CHECKS, plugin.load(), spec)
    else:
        yield from _with_partners(spec, plugin.load())


def _with_partners(spec: registry.PluginSpec, plugin: type) -> Iterator[Verdict]:
    other = "decoder" if spec.kind == "attention" else "attention"
    for partner in _PARTNERS[other]:
        specs = {spec.kind: spec, other: registry.choose(other, f"attncli:{partner}")}
        faults = dict(check_pair(specs["attention"], specs["decoder"], plugin))
        yield from ((f"{label}, with {partner}", fault) for label, fault in faults.items())
        if not faults["shapes"] and ignores_attention(Pair(**specs)):
            terminal.warn(f"Warning: this decoder never calls its attention, so '{partner}' has no effect.")


def _examples(spec: registry.PluginSpec, source: Source) -> None:
    """Yield the same Examples each time, with a list of captions and a Path or a function as the image."""
    first, second = (
        [r for r in spec.build().read(source) if not isinstance(r, Problem | Note)] for _ in range(2)
    )
    require(first and all(isinstance(record, Example) for record in first), "it yields no Examples")
    require(not any(isinstance(example.captions, str) for example in first), "captions is one string")
    require(
        [(e.id, e.captions) for e in first] == [(e.id, e.captions) for e in second], "two readings differ"
    )
    require(digest(first[0].image) == digest(second[0].image), "a picture varies")
