"""Everything that decides an encoder's features, the picture aside. It keys the cache."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import torch

from attncli.api import Encoder
from attncli.features.extractor import FeatureExtractor
from attncli.registry.describe import locate

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def identity(extractor: FeatureExtractor) -> dict[str, Any]:
    vision, weights = extractor.vision, hashlib.sha256()
    for tensor in vision.own_tensors().values():
        weights.update(tensor.float().cpu().contiguous().numpy().tobytes())
    return {
        "encoder": asdict(vision.spec),
        "code": _source_digest(type(vision.encoder)) or _behaviour_digest(extractor),
        "preprocessing": asdict(vision.preprocessing),
        "hub": vision.hub_file and asdict(vision.hub_file),
        "weights": weights.hexdigest(),
        "precision": "8-bit" if extractor.eight_bit else str(extractor.runtime.dtype),
    }


def _source_digest(plugin: type) -> str | None:
    """Of the files that define a class, and of the author's own that they import. None in a notebook."""
    modules = {
        base.__module__ for base in plugin.__mro__ if issubclass(base, Encoder) and base is not Encoder
    }
    waiting = [(name, Path(getattr(sys.modules.get(name), "__file__", None) or "")) for name in modules]
    if not all(file.suffix == ".py" and file.is_file() for _, file in waiting):
        return None
    packages = {_package(name) for name in modules}
    sources: dict[Path, bytes] = {}
    while waiting:
        name, file = waiting.pop()
        is_library = _package(name) not in packages and any(map(file.is_relative_to, _INSTALLED))
        if file not in sources and file.suffix == ".py" and not is_library and _package(name) != "attncli":
            sources[file] = file.read_bytes()
            waiting += _imports(name, file, sources[file])
    return hashlib.sha256(b"\0".join(sorted(sources.values()))).hexdigest()


def _imports(module: str, file: Path, source: bytes) -> Iterator[tuple[str, Path]]:
    """The modules that a file imports, also inside functions."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names = [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
        for name in names:
            with suppress(LookupError, ValueError):  # it is a class or a function, or is not installed
                yield name, locate(name)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _behaviour_digest(extractor: FeatureExtractor) -> str:
    """For a class with no source file: of its features for one noisy picture."""
    size = extractor.vision.preprocessing.size
    noise = torch.randint(256, (1, size, size, 3), generator=torch.Generator().manual_seed(0))
    return hashlib.sha256(extractor(noise).float().cpu().numpy().tobytes()).hexdigest()
