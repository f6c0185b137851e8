"""A scene as the content of a file, signed so that `attn` knows it for its own."""

import io
import zipfile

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


def gif(scene: Scene) -> bytes:
    content, (first, *rest) = io.BytesIO(), frames(scene)
    pauses = [_PAUSE] * len(rest) + [_LAST_PAUSE]
    first.save(content, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0, comment=SIGNATURE)
    return content.getvalue()


def npz(scene: Scene, attention: np.ndarray) -> bytes:
    np.savez(
        content := io.BytesIO(),
        words=np.array(scene.sentence.words),
        probabilities=scene.probabilities,
        maps=scene.maps,
        attention=attention,
        cell_offset=scene.cell_offset,
    )
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = SIGNATURE.encode()
    return content.getvalue()
