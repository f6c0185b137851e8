"""Self-contained HTML in which hovering over or tabbing to a word shows its heat map. It has no script."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from attncli.base.terminal import printable
from attncli.data.text import detokenize
from attncli.render.heat import coloured, heat, photo_of, word_maps

if TYPE_CHECKING:
    from attncli.captions import Caption

STYLE = """
.attn { display: flex; flex-wrap: wrap; gap: 24px; font: 18px/1.7 system-ui, sans-serif; }
.attn figure { position: relative; margin: 0; width: var(--side); }
.attn img { display: block; margin: 0; max-width: none; width: var(--w); height: var(--h); }
.attn .word { border-radius: 4px; cursor: default; outline: none; }
.attn .word > * { display: none; position: absolute; left: 0; top: 0; pointer-events: none; }
.attn .word small { padding: 0 8px; color: white; background: #000b; font-size: 14px; }
.attn .word:hover, .attn figcaption:not(:has(.word:hover)) .word:focus { color: black; background: #fcd34d; }
.attn .word:hover > *, .attn figcaption:not(:has(.word:hover)) .word:focus > * { display: block; }
.attn .name { color: #666; font-size: 13px; overflow-wrap: anywhere; }
body.page { margin: 32px; color: #111; background: white; font-family: system-ui, sans-serif; }
.page table { border-collapse: collapse; }
.page th, .page td { padding: 6px 14px; border-bottom: 1px solid #ddd; text-align: left; }
.page > img { max-width: 100%; }
"""
HINT = "<p>Hover over a word, or tab to it, to see where the model looked.</p>"


def text(content: object) -> str:
    return escape(printable(content))


def page(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
        f"<title>{text(title)}</title><style>{STYLE}</style></head>\n"
        f'<body class="page"><h1>{text(title)}</h1>\n'
        f"{body}\n</body></html>\n"
    )


def gallery(cards: Iterable[str]) -> str:
    return '<div class="attn">' + "\n".join(cards) + "</div>"


def card(
    caption: "Caption",
    name: str | None = None,
    side: int = 420,
    layer: int | None = None,
    head: int | None = None,
) -> str:
    photo = photo_of(caption, side)
    size = max(1, photo.width // 3), max(1, photo.height // 3)
    words = []
    for index, (word, note, weights) in enumerate(word_maps(caption, caption.maps(layer, head))):
        space = " " * (" " in detokenize(caption.words[max(0, index - 1) : index + 1]))
        heat_map = data_url(coloured(heat(weights, size, caption.cell_offset)), "PNG")
        words.append(
            f'{space}<span class="word" tabindex="0">{text(word)}<img alt="" src="{heat_map}">'
            f'<small dir="ltr">{note}</small></span>'
        )
    name = name or (caption.image.name if isinstance(caption.image, Path) else "")
    return (
        f'<figure style="--side:{max(photo.width, 200)}px;--w:{photo.width}px;--h:{photo.height}px">'
        f'<img alt="{text(caption.text)}" src="{data_url(photo, "JPEG")}">'
        f'<figcaption dir="auto">{"".join(words)}</figcaption><div class="name">{text(name)}</div></figure>'
    )


def data_url(image: Image.Image, form: str) -> str:
    image.save(content := io.BytesIO(), form, quality=85)
    return f"data:image/{form.lower()};base64,{base64.b64encode(content.getvalue()).decode()}"
