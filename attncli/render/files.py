"""A scene as the content of a file, signed so that `attn` knows it for its own."""

import io
import zipfile
from typing import Any

import numpy as np
from PIL.PngImagePlugin import PngInfo

from attncli.base.files import SIGNATURE
from attncli.render.figure import figure, frames
from attncli.render.scene import Scene

_PAUSE, _LAST_PAUSE = 700, 2500  # milliseconds


def png(scene: Scene) -> bytes:
    content, info = io.BytesIO(), PngInfo()
    info.add_text("Software", SIGNATURE)
    figure(scene).painted().save(content, "PNG", compress_level=1, dpi=(300, 300), pnginfo=info)
    return content.getvalue()


def pdf(scene: Scene) -> bytes:
    """A PDF's own record of its creator lies too far from both ends, so a comment follows it."""
    return _vector(scene, "pdf") + f"% {SIGNATURE}\n".encode()


def svg(scene: Scene) -> bytes:
    return _vector(scene, "svg")


def _vector(scene: Scene, form: str) -> bytes:
    from attncli.render.vector import vector

    return vector(figure(scene), form, SIGNATURE)


def gif(scene: Scene) -> bytes:
    content, (first, *rest) = io.BytesIO(), frames(scene)
    pauses = [_PAUSE] * len(rest) + [_LAST_PAUSE]
    first.save(content, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0, comment=SIGNATURE)
    return content.getvalue()


def npz(scene: Scene, attention: np.ndarray) -> bytes:
    arrays: dict[str, Any] = {
        "words": scene.sentence.words,
        "probabilities": scene.probabilities,
        "kind": scene.kind,
        "maps": scene.maps,
        "attention": attention,
        "cell_offset": scene.cell_offset,
    }
    if scene.support is not None:
        arrays["support"] = scene.support
    np.savez(content := io.BytesIO(), **arrays)
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = SIGNATURE.encode()
    return content.getvalue()
