import csv
import io
import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

from attncli.cli import main
from attncli.store import runs
from attncli.store.models import load_weights
from attncli.training.learner import Learner
from helpers import ATTN, COLOURS, TINY, flags, shell, write_photos


def test_train_caption_evaluate(attn, photos):
    trained = attn("train", *flags(data=photos, **TINY | {"epochs": 12}))
    assert not trained.stdout and "\x1b" not in trained.stderr
    for part in "60 images", "120 captions", "Vocabulary: 9 words", "Epoch 1/12", "CIDEr", "attn caption":
        assert part in trained.stderr

    captioned = attn("caption", photos, "--format", "jsonl")
    assert "Using the latest run, runs/" in captioned.stderr
    rows = [json.loads(line) for line in captioned.stdout.splitlines()]
    assert len(rows) == 60 and all(
        list(COLOURS)[int(Path(r["image"]).stem) % 3] in r["caption"] for r in rows
    )

    scores = json.loads(attn("evaluate", "--format", "json").stdout)
    assert {"bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider", "distinct", "images"} < scores.keys()
    assert scores["exact_match"] == 100 and "CIDEr-D" in attn("evaluate", "--split", "val").stdout


def test_the_demo_learns_to_point_and_ends_with_a_command_that_works(attn):
    sizes = {"dataset.train": 300, "dataset.val": 20, "dataset.test": 50, "encoder.size": 64}
    result = attn(
        "train", *flags(**TINY | {"epochs": 12, "width": 48, "options": sizes | {"encoder.channels": 48}})
    )
    assert "using the generated data set 'shapes'" in result.stderr
    _, *command = shlex.split(result.stderr.splitlines()[-1])
    assert command[0] == "caption" and re.search("circle|square|triangle|cross", attn(*command).stdout)
    assert json.loads(attn("evaluate", "--format=json", *command[-2:]).stdout)["pointing"] > 50  # chance: 10


def test_the_default_model_is_the_latest_finished_run_on_own_data(run, capsys):
    def add(name, change):
        change(shutil.copytree(run, f"runs/{name}", copy_function=shutil.copy))
        return runs.default_model(), capsys.readouterr().err

    def as_demo(folder):
        Path(folder, "config.json").write_text('{"data": null, "dataset": "shapes"}')

    chosen, said = add("demo", as_demo)
    assert chosen == runs.STARTER and "starter model" in said and "--model runs/demo" in said
    assert add("mine", str)[0] == Path("runs/mine")
    chosen, said = add("killed", lambda folder: Path(folder, "result.json").unlink())
    assert chosen == Path("runs/mine") and "runs/killed has not finished" in said


def test_one_caption_for_all_pictures_is_called_out(attn, tmp_path):
    folder = write_photos(
        tmp_path / "data", 90, ["{}"], {"red": "no finding", "green": "no finding", "blue": "x"}
    )
    for index in range(90):  # now the pictures tell nothing
        Image.new("RGB", (8, 8 + index)).save(folder / f"{index}.png")
    assert (
        "gives one caption to all" in attn("train", "-q", *flags(data=folder, **TINY | {"epochs": 6})).stderr
    )
    result = attn("evaluate", "--split=all", "--format=json")
    scores = json.loads(result.stdout)
    assert "gives one caption to all 90" in result.stderr and "constant caption: no finding" in result.stderr
    assert scores["cider"] == scores["constant_cider"] > 100
    assert "(constant caption: 66.7)" in attn("evaluate", "--split=all").stdout


def test_cider_on_one_picture_is_undefined(attn, tmp_path):
    assert "CIDEr undefined" in attn("train", *flags(data=write_photos(tmp_path / "data", 3), **TINY)).stderr
    assert re.search("CIDEr-D +undefined", attn("evaluate").stdout)
    assert json.loads(attn("evaluate", "--format=json").stdout)["cider"] is None


def test_coco_ids_are_distinct(attn, run, photos):
    for name in (names := ["a/1.png", "b/1.png", "a/001.png", "a/2.png"]):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(photos / "0.png", name)
    rows = json.loads(attn("caption", *names, "--model", run, "--format=coco").stdout)
    assert [row["image_id"] for row in rows] == ["a/1.png", "b/1.png", "001.png", 2]


def test_runs_are_never_overwritten(attn, run, photos):
    assert runs.create(None, "same") != runs.create(None, "same")
    assert "already exists" in attn("train", "--out", run, *flags(data=photos, **TINY), status=1).stderr


def test_formats(attn, run, photos):
    shutil.copy(photos / "0.png", "COCO_val2014_000000000042.png")
    shutil.copy(photos / "1.png", "green.png")
    arguments = "caption", "COCO_val2014_000000000042.png", "green.png", "--model", run
    coco = json.loads(attn(*arguments, "--format", "coco").stdout)
    assert [row["image_id"] for row in coco] == [42, "green.png"]
    table = list(csv.DictReader(io.StringIO(attn(*arguments, "--format", "csv").stdout)))
    assert [row["caption"] for row in table] == [row["caption"] for row in coco]
    assert len(attn(*arguments, "--n-best", 3).stdout.splitlines()) == 6
    assert attn(*arguments, "--model", run).stdout == attn(*arguments).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --attention sofft", "Did you mean 'soft'?"),
        ("train -o attention.hiden=3", "Did you mean 'hidden'?"),
        ("train -o atention.hidden=3", "Did you mean 'attention'?"),
        ("train -o attention.hidden=many", "attention.hidden should be a valid integer, not 'many'"),
        ("train -o hidden", "kind.option=value"),
        ("train --encoder vgg16 -o encoder.grid=9", "encoder.grid should be 7 or 14"),
        ("train --encoder cnn --attention multihead -o attention.heads=7 -o dataset.train=5", "must divide"),
        ("train --data nowhere", "nowhere. Check --data"),
        ("train --data .", "Found no captions"),
        ("train --lr -1", "--lr should be greater than or equal to 0"),
        ("train --resume nowhere", "no run to resume"),
        ("train --resume run --epochs 3", "Drop --epochs"),
        ("train --attention gone.py:Mine", "names no Python file"),
        ("caption nowhere.jpg --model run", "nowhere.jpg: there is no such file"),
        ("caption run --model run", "run: there are no pictures in this folder"),
        ("caption run/model.json --model nowhere", "attn train"),
        ("caption run/model.json --model run --beam-size 100000", "less than or equal to 256"),
        ("caption run/model.json --model run --top-k 3", "only with --sample"),
        ("visualize run/model.json --out x.doc", "Choose from: .gif"),
        ("plugins vgg61", "Did you mean 'vgg1"),
    ],
)
def test_mistakes_get_a_short_message(arguments, message, attn, run):
    result = attn(*arguments.split(), status=1)
    assert message in result.stderr and not result.stdout and not Path("runs").exists()


def test_no_gpu(attn, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "--device cpu" in attn("train", "--device", "cuda", status=1).stderr


def test_out_of_memory(attn, photos, monkeypatch):
    def step(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(Learner, "step", step)
    assert "Lower --batch-size" in attn("train", *flags(data=photos, **TINY), status=1).stderr


def test_weights_that_cannot_be_downloaded(photos, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    result = subprocess.run(
        [*ATTN, "train", "--encoder=vgg16", f"--data={photos}"], env=offline, capture_output=True
    )
    assert (
        result.returncode == 1 and b"Cannot download" in result.stderr and b"Traceback" not in result.stderr
    )


def test_light_commands_do_not_import_torch():
    code = """
import sys
from attncli.cli import main
for line in "--help", "--version", "train --help", "plugins", "plugins resnet50", "plugins local", "cache":
    main(line.split(), standalone_mode=False)
import attncli.data.pictures
assert not {"torch", "pydantic"} & sys.modules.keys()
"""
    assert "-o encoder.size=224" in shell(sys.executable, "-c", code).stdout


@pytest.mark.parametrize("command", ["", *main.commands])
def test_help_has_an_example(command, attn):
    assert f"Examples:\n    attn {command}" in attn(*command.split(), "--help").stdout


def test_quiet(attn, photos):
    assert attn("train", "--quiet", *flags(data=photos, **TINY | {"epochs": 8})).output == ""
    assert attn("-q", "caption", photos / "0.png").stderr == ""


def test_completion():
    words = {"_ATTN_COMPLETE": "bash_complete", "COMP_WORDS": "attn train --encoder res", "COMP_CWORD": "3"}
    assert shell(*ATTN, env=os.environ | words).stdout.split() == [f"plain,resnet{n}" for n in (101, 18, 50)]


def test_bars_on_a_terminal_obey_no_color():
    code = "from attncli.base.terminal import progress\nwith progress('Encoding', 4) as advance: advance(2)"
    reader, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, "-c", code], stderr=terminal, env=os.environ | {"NO_COLOR": "1", "TERM": "xterm"}
    )
    shown = os.read(reader, 10_000).decode()
    assert "2/4 images" in shown and "left" in shown and "\x1b[3" not in shown and "\x1b[9" not in shown


def test_text_stays_text(attn, run, photos):
    for name in (names := ["=1+1.png", "[bold]x\x1b[31m\x9b\n.png"]):
        shutil.copy(photos / "0.png", name)
    for form in "text", "jsonl", "csv", "coco":
        output = attn("caption", *names, "--model", run, "--format", form).stdout
        assert "[bold]x" in output and not {"\x1b", "\x9b"} & set(output)
    assert '"\'=1+1.png"' in attn("caption", names[0], "--model", run, "--format", "csv").stdout
    assert (
        json.loads(attn("caption", names[1], "--model", run, "--format", "jsonl").stdout)["image"] == names[1]
    )
    assert "\x1b" not in attn("caption", "gone\x1b[2J", status=1).stderr


def test_closed_pipe_ends_quietly(run, photos):
    process = subprocess.Popen(
        [*ATTN, "caption", photos, "--model", run], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert process.stderr.read().decode() == f"Using {run}.\n"


def test_with_no_run_the_starter_is_used(capsys):
    assert runs.default_model() == runs.find_model("starter") == runs.STARTER
    assert "starter model" in capsys.readouterr().err
    assert sum(file.stat().st_size for file in runs.STARTER.iterdir()) < 12e6
    blueprint = json.loads((runs.STARTER / "model.json").read_text())
    assert len(blueprint["hub_weights"]["revision"]) == 40
    assert len(load_weights(runs.STARTER)["language.embedding"]) == len(blueprint["vocabulary"])
