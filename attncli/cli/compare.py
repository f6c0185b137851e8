from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.files import check_replaceable, write_atomically
from attncli.base.settings import build, flag
from attncli.cli.options import (
    complete,
    example,
    options_of,
    overwrite,
    plugin_files,
    plugin_options,
    quiet,
    regions,
    typed,
)
from attncli.render import tables
from attncli.search.settings import SearchSettings
from attncli.training.settings import Settings

_FOR_SCORING = {"data", "images", "dataset", "options", "device"}
_DECODING = {setting.name for setting in fields(SearchSettings)} - {"seed"}  # --seed is training's


@click.command(
    "compare",
    epilog=example(
        "attn compare --attention soft,hard,none --decoder gru,lstm --data my-pictures/",
        "attn compare -o attention.hidden=128,512 --seed 0,1,2 --data my-pictures/ --format latex",
        "attn compare runs/first runs/second --format markdown",
    ),
)
@click.argument("finished", nargs=-1, type=click.Path(), metavar="[RUN]...")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR",
              help="Folder of the grid's runs and the report. By default one in runs/.")  # fmt: skip
@overwrite
@click.option("--split", type=click.Choice(["val", "test"]), default="val", show_default=True)
@click.option("--format", "form", type=click.Choice(list(tables.FORMATS)), default="text", show_default=True)
@click.option("--metrics", metavar="NAMES", shell_complete=complete("metric"),
              help="With commas; the last ranks the models. By default bleu,cider.")  # fmt: skip
@click.option("--seed", default="0", show_default=True, metavar="N,N...",
              help="Of training. Several tell a real gap from the noise between seeds.")  # fmt: skip
@regions
@plugin_options
@options_of(Settings, skip=["seed"])
@options_of(SearchSettings, skip=["seed", "n_best"])
@plugin_files
@quiet
def command(
    finished: tuple[str, ...],
    out: Path | None,
    overwrite: bool,
    split: str,
    form: str,
    metrics: str | None,
    regions: Path | None,
    **settings: Any,
) -> None:
    """Train and compare combinations, or compare runs.

    Give --encoder, --attention, --decoder, --reward, --seed and the values of -o as lists with commas.
    Run it again to continue.
    """
    from attncli.app import grid
    from attncli.app.compare import Judge
    from attncli.scoring.metrics import options_of_metrics

    given, failures = typed(settings), dict[str, str]()
    decoding = {name: given.pop(name) for name in given.keys() & _DECODING}
    if finished and (extra := given.keys() - _FOR_SCORING):
        raise UserError(f"Give either runs to compare or settings to train with, such as {flag(min(extra))}.")
    if not (finished or given):
        raise UserError("Say what to compare: some runs, or lists such as --attention soft,none.")
    if out:
        check_replaceable(out / grid.REPORT, overwrite)
    options = given.get("options", {})
    if finished:
        judge = Judge(metrics, options, decoding, regions)
        folders = grid.named_runs(finished)
        out = out or grid.default_folder({"runs": [folder.absolute() for folder in folders]})
    else:
        for_scoring = options_of_metrics(metrics, options)
        judge = Judge(metrics, for_scoring, decoding, regions)
        build(SearchSettings, decoding)  # a mistake should not wait for the training
        for_reward = options_of_metrics(given["reward"], options) if "reward" in given else {}
        given["options"] = {k: v for k, v in options.items() if k in for_reward or k not in for_scoring}
        out = out or grid.default_folder(given)
        folders, failures = grid.train_grid(given, out)
        given = {"device": given.get("device", "auto")}
    if folders:
        comparison = judge.compare(folders, split, **given)
        print(tables.FORMATS[form](comparison.table()))
        terminal.say(comparison.note)
        out.mkdir(parents=True, exist_ok=True)
        write_atomically(out / grid.REPORT, comparison.report(failures))
        terminal.say(f"Wrote {out / grid.REPORT}")
    if failures:
        raise UserError(
            f"{len(failures)} combination(s) failed:", *(f"  {k}: {v}" for k, v in failures.items())
        )
