import click

from attncli.base.files import cache_root
from attncli.base.terminal import printable
from attncli.cli.options import example, quiet
from attncli.features import cache


@click.command("cache", epilog=example("attn cache", "attn cache --clear"))
@click.option("--clear", is_flag=True, help="Delete the cached features. Runs and models are not touched.")
@quiet
def command(clear: bool) -> None:
    """Show or clear the cache of encoded pictures."""
    total = 0
    for folder, pictures, size in cache.usage():
        click.echo(printable(f"{folder.name:<32}{pictures:>10,} pictures{size / 1e6:>12,.1f} MB"))
        total += size
    summary = f"{total / 1e6:,.1f} MB in {cache_root()}"
    if clear:
        cache.clear()
    click.echo(printable(f"Cleared {summary}" if clear else summary))
