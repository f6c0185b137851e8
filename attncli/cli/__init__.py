"""The `attn` command. Each subcommand parses, calls the library and prints; torch is imported late."""

import errno
import io
import sys
import warnings

import click

from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.cli import cache, caption, compare, evaluate, export, plugins, train, visualize
from attncli.cli.options import example, quiet


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        """Turn what a user can mend into a message."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        warnings.filterwarnings("ignore", "Image size")  # Pillow's; the loader refuses such pictures itself
        try:
            terminal.quiet = ctx.meta.get("attn.quiet", False)
            super().invoke(ctx)
            if failure := ctx.meta.get("attn.failed"):
                raise UserError(failure)
            return
        except KeyboardInterrupt as stop:
            terminal.warn(str(stop) or "Interrupted.")
            ctx.exit(130)
        except UserError as error:
            terminal.warn(f"Error: {error.args[0]}", *error.args[1:])
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly on this
                raise
            terminal.warn(
                f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}."
            )
        except RuntimeError as error:
            if "out of memory" not in str(error) and "can't allocate memory" not in str(error):
                raise
            terminal.warn(
                "Error: out of memory. Lower --batch-size, --beam-size or --width, choose a smaller encoder, "
                "drop --fine-tune, or use --device cpu."
            )
        ctx.exit(1)


@click.group(
    cls=Commands,
    commands=[m.command for m in (train, caption, visualize, evaluate, compare, export, plugins, cache)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=example("attn caption photo.jpg", "attn train --data my-pictures/"),
)
@click.version_option(package_name="attncli", prog_name="attn")
@quiet
def main() -> None:
    """Image captioning with visual attention, built from plugins."""
