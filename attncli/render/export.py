"""Saving captions' attention in the form that a file's ending asks for."""

import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from attncli.base.errors import UserError, unknown
from attncli.base.files import write_atomically
from attncli.render import page

if TYPE_CHECKING:
    from attncli.captions import Caption

SUFFIXES = (".png", ".gif", ".html", ".npz")
MAX_PAGE = 1000  # pictures


def default_name(path: Path) -> Path:
    """A name in the current folder that no file has."""
    stem, suffix = f"{path.resolve().stem}-attention", ".html" if path.is_dir() else ".png"
    names = (Path(f"{stem}{f'-{n}' * (n > 1)}{suffix}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def check(out: Path, pictures: Sequence[object]) -> None:
    if out.suffix.lower() not in SUFFIXES:
        raise unknown("ending of --out", out.suffix, SUFFIXES)
    if len(pictures) > 1 and out.suffix.lower() != ".html":
        raise UserError("Several pictures go on one page. Use --out FILE.html, or give one picture.")
    if len(pictures) > MAX_PAGE:
        raise UserError(
            f"A page holds at most {MAX_PAGE:,} pictures, not {len(pictures):,}. Give a smaller folder."
        )
    if out.exists() and any(isinstance(p, Path) and p.exists() and p.samefile(out) for p in pictures):
        raise UserError(f"{out} is the picture itself. Choose another --out.")


def save(captions: Sequence["Caption"], out: Path, layer: int | None = None, head: int | None = None) -> None:
    check(out, [caption.image for caption in captions])
    caption, content = captions[0], io.BytesIO()
    match out.suffix.lower():
        case ".png":
            caption.figure(layer, head).save(content, "PNG", compress_level=1, dpi=(300, 300))
        case ".gif":
            from attncli.render.figure import frames

            first, *rest = frames(caption, caption.maps(layer, head))
            pauses = [700] * len(rest) + [2500]
            first.save(content, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0)
        case ".html":
            cards = page.gallery(page.card(caption, layer=layer, head=head) for caption in captions)
            content.write(page.page("Attention", page.HINT + cards).encode())
        case ".npz":
            np.savez(
                content,
                words=np.array(caption.words),
                probabilities=caption.probabilities,
                maps=caption.maps(layer, head),
                attention=caption.attention,
                cell_offset=caption.cell_offset,
            )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content.getvalue())
