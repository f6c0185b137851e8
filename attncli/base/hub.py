"""Files from huggingface.co."""

import os
from dataclasses import replace
from pathlib import Path

from attncli.base import terminal
from attncli.base.encoders import HubFile
from attncli.base.errors import UserError


def download(wanted: HubFile) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(wanted.repo, wanted.filename, revision=wanted.revision)
    if isinstance(cached, str):
        return Path(cached)
    terminal.say(f"Downloading {wanted.repo} from huggingface.co, once.")
    try:
        return Path(hf_hub_download(wanted.repo, wanted.filename, revision=wanted.revision))
    except Exception as error:
        offline = " HF_HUB_OFFLINE is set; unset it." if os.environ.get("HF_HUB_OFFLINE") else ""
        raise UserError(
            f"Cannot download {wanted.filename} of {wanted.repo} from huggingface.co "
            f"({type(error).__name__}).{offline} Check the connection, or copy ~/.cache/huggingface from a "
            "machine that has these weights. The encoder 'cnn' needs no download."
        ) from error


def pinned(wanted: HubFile, downloaded: Path) -> HubFile:
    """`wanted` at the commit that came. The hub's cache keeps a file as snapshots/COMMIT/FILENAME."""
    snapshot = downloaded.parents[wanted.filename.count("/")]
    return replace(wanted, revision=snapshot.name)
