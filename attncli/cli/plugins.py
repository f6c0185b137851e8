import click

from attncli import registry
from attncli.base.errors import UserError, unknown
from attncli.base.terminal import printable
from attncli.cli.options import complete, example, plugin_options, quiet
from attncli.registry.describe import describe


@click.command(
    "plugins", epilog=example("attn plugins", "attn plugins soft", "attn plugins --check mine.py:Mine")
)
@click.argument("name", required=False, shell_complete=complete(None))
@click.option("--check", is_flag=True, help="Test that NAME, or FILE.py:CLASS, composes with the others.")
@click.option("--data", type=click.Path(exists=True), help="With --check: data to try the plugin on.")
@plugin_options
@quiet
def command(name: str | None, check: bool, data: str | None, options: dict[str, str]) -> None:
    """List the plugins, describe one, or check one."""
    if name is None:
        if check:
            raise UserError("Say which plugin to check, as in `attn plugins --check soft`.")
        _list()
        return
    for plugin in _named(name):
        if check:
            _check(plugin, options, data)
        else:
            _show(plugin)


def _named(name: str) -> list[registry.Plugin]:
    if ".py:" in name:
        return [registry.register(name)]
    plugins = registry.installed()
    if found := [plugin for plugin in plugins if name in (plugin.name, f"{plugin.package}:{plugin.name}")]:
        return found
    raise unknown("plugin", name, (plugin.name for plugin in plugins))


def _list() -> None:
    for kind in registry.KINDS:
        click.secho(f"{kind.title()}s", bold=True)
        plugins = registry.installed(kind)
        for plugin in plugins:
            try:
                summary = describe(plugin).text.partition("\n")[0]
            except UserError as error:
                summary = str(error)
            if sum(other.name == plugin.name for other in plugins) > 1:
                summary += f" [name clash: choose it as {plugin.package}:{plugin.name}]"
            elif plugin.package != "attncli":
                summary += f" [{plugin.package}]"
            click.echo(printable(f"  {plugin.name:<12} {summary}"))


def _show(plugin: registry.Plugin) -> None:
    text, options = describe(plugin)
    click.secho(printable(f"{plugin.name}: {plugin.kind} from {plugin.package or 'a file'}"), bold=True)
    lines = ["", *text.splitlines(), "", "Options:" if options else "It has no options."]
    lines += [f"  -o {plugin.kind}.{name}={default}  ({hint})" for name, hint, default in options]
    click.echo("\n".join(map(printable, lines)))


def _check(plugin: registry.Plugin, options: dict[str, str], data: str | None) -> None:
    from attncli.testing import run_checks

    own = {key.removeprefix(f"{plugin.kind}."): value for key, value in options.items()}
    failures = 0
    for name, fault in run_checks(plugin, own, data):
        click.echo(printable(f"FAIL  {name}: {fault}" if fault else f"ok    {name}"))
        failures += bool(fault)
    if failures:
        raise UserError(f"The {plugin.kind} '{plugin.name}' failed {failures} check(s).")
