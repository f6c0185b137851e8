from pathlib import Path
from typing import Any

import click

from attncli import runs
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.files import write_atomically
from attncli.cli.options import example, options_of, plugin_files, plugin_options, quiet, typed
from attncli.fields import flag
from attncli.render import tables
from attncli.training.settings import Settings


@click.command(
    "compare",
    epilog=example(
        "attn compare --attention soft,hard,none --decoder gru,lstm --data my-pictures/",
        "attn compare runs/first runs/second --format markdown",
    ),
)
@click.argument("finished", nargs=-1, type=click.Path(), metavar="[RUN]...")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR",
              help="Folder of the grid's runs and the report. By default one in runs/.")  # fmt: skip
@click.option("--split", type=click.Choice(["val", "test"]), default="val", show_default=True)
@click.option("--format", "form", type=click.Choice(list(tables.FORMATS)), default="text", show_default=True)
@plugin_options
@options_of(Settings)
@plugin_files
@quiet
def command(finished: tuple[str, ...], out: Path | None, split: str, form: str, **settings: Any) -> None:
    """Train and compare combinations, or compare runs.

    Give --encoder, --attention and --decoder as lists with commas. Run it again to continue.
    """
    from attncli import comparison
    from attncli.render.report import report
    from attncli.training.grid import default_folder, train_grid

    given, failures = typed(settings), dict[str, str]()
    if finished:
        if extra := given.keys() - {"data", "images", "dataset", "options", "device"}:
            raise UserError(
                f"Give either runs to compare or settings to train with, such as {flag(min(extra))}."
            )
        folders = [runs.find_model(run) for run in finished]
        out = out or default_folder({"runs": [folder.absolute() for folder in folders]})
    elif not given:
        raise UserError("Say what to compare: some runs, or lists such as --attention soft,none.")
    else:
        out = out or default_folder(given)
        folders, failures = train_grid(given, out)
        given = {"device": given.get("device", "auto")}
    if folders:
        result = comparison.compare(folders, split, **given)
        print(tables.FORMATS[form](result.table(numbers=form == "csv")))
        terminal.say(result.note)
        out.mkdir(parents=True, exist_ok=True)
        write_atomically(out / "report.html", report(result, failures))
        terminal.say(f"Wrote {out / 'report.html'}")
    if failures:
        raise UserError(
            f"{len(failures)} combination(s) failed:", *(f"  {k}: {v}" for k, v in failures.items())
        )
