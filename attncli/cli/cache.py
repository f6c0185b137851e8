import click

from attncli.base import unpacked
from attncli.base.files import cache_root
from attncli.base.terminal import printable
from attncli.cli.options import example, quiet
from attncli.features import cache


@click.command("cache", epilog=example("attn cache", "attn cache --clear"))
@click.option("--clear", is_flag=True, help="Delete what is cached. Runs and models are not touched.")
@quiet
def command(clear: bool) -> None:
    """Show or clear the cache of encoded pictures and unpacked archives."""
    total = 0
    for part, unit in (cache, "encoded"), (unpacked, "unpacked"):
        for folder, count, size in part.usage():
            click.echo(printable(f"{folder.name:<40}{count:>10,} {unit:<9}{size / 1e6:>10,.1f} MB"))
            total += size
        if clear:
            part.clear()
    summary = f"{total / 1e6:,.1f} MB in {cache_root()}"
    click.echo(printable(f"Cleared {summary}" if clear else summary))
