"""Going on past a picture that cannot be read."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from attncli.base import terminal

if TYPE_CHECKING:
    from attncli.app.captions import Caption


def readable(captions: Iterable["Caption"], total: int) -> Iterator["Caption"]:
    """A picture that cannot be read is named, and fails the command once it has finished."""
    failures = 0
    with terminal.progress("Captioning", total) as advance:
        for caption in captions:
            if caption.error:
                failures += 1
                terminal.warn(caption.error)
            else:
                yield caption
            advance(1)
    if failures:
        fail_at_the_end(f"{failures:,} of {total:,} pictures could not be read.")


def fail_at_the_end(message: str) -> None:
    click.get_current_context().meta["attn.failed"] = message
