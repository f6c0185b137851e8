"""Saving captions' maps in the form that a file's ending asks for."""

import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from attncli.base.errors import UserError, unknown
from attncli.base.files import check_replaceable, write_atomically
from attncli.render.scene import Scene

SUFFIXES = (".png", ".pdf", ".svg", ".gif", ".html", ".npz")
MAX_PAGE = 1000  # pictures


def default_name(path: Path) -> Path:
    """A name in the current folder that no file has."""
    stem, suffix = f"{path.resolve().stem}-attention", ".html" if path.is_dir() else ".png"
    numbered = (f"{stem}-{number}" for number in itertools.count(2))
    names = (Path(name + suffix) for name in itertools.chain([stem], numbered))
    return next(name for name in names if not os.path.lexists(name))


def check_out(out: Path, pictures: Sequence[object], overwrite: bool) -> None:
    if out.suffix.lower() not in SUFFIXES:
        raise unknown("ending of --out", out.suffix, SUFFIXES)
    if len(pictures) > 1 and out.suffix.lower() != ".html":
        raise UserError("Several pictures go on one page. Use --out FILE.html, or give one picture.")
    if len(pictures) > MAX_PAGE:
        raise UserError(f"A page holds at most {MAX_PAGE:,} pictures, not {len(pictures):,}. Give fewer.")
    target = Path(os.path.realpath(out))  # also through a folder that is not there yet, as in new/../a.png
    files = [picture for picture in pictures if isinstance(picture, Path) and picture.exists()]
    if target.exists() and any(map(target.samefile, files)):
        raise UserError(f"{out} is the picture itself. Choose another --out.")
    check_replaceable(out, overwrite)


def save_scenes(scenes: Iterable[Scene], attention: np.ndarray, out: Path) -> None:
    """Only a page takes several scenes, and only .npz takes the first one's `attention`."""
    from attncli.render import files

    match out.suffix.lower():
        case ".html":
            from attncli.render.pages import gallery

            content: str | bytes = gallery(scenes)
        case ".npz":
            content = files.npz(next(iter(scenes)), attention)
        case suffix:
            draw = {".png": files.png, ".pdf": files.pdf, ".svg": files.svg, ".gif": files.gif}[suffix]
            content = draw(*scenes)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
