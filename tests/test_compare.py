import shutil
from pathlib import Path

import attncli
from helpers import TINY, flags, write_photos


def test_a_grid_is_trained_and_continued(attn, photos, tmp_path):
    settings = TINY | {"options": TINY["options"] | {"attention.heads": 7}}
    arguments = "compare", "--attention=soft,multihead,none", "--format=csv", *flags(data=photos, **settings)
    first = attn(*arguments, status=1)
    assert "cnn-multihead-gru" in first.stderr and "must divide" in first.stderr
    assert len(first.stdout.splitlines()) == 3 and "CIDEr-D low" in first.stdout
    again = attn(*arguments, status=1)
    assert "Epoch" not in again.stderr and again.stdout == first.stdout

    (report,) = Path("runs").glob("*/report.html")
    assert report.read_text().count("<figure") >= 2 and "Learning curves" in report.read_text()
    twin = shutil.copytree(report.parent / "cnn-soft-gru", "a|twin")
    table = attn("compare", report.parent / "cnn-soft-gru", twin, "--format=markdown").stdout
    assert "| a\\|twin |" in table and "0.0 (0.0 to 0.0) | within noise" in table
    other = attncli.train(data=write_photos(tmp_path / "other", 30, seed=1), **TINY)
    assert "different val data" in attn("compare", twin, other.path, status=1).stderr


def test_changed_captions_are_trained_on_again(attn, photos):
    arguments = "compare", "--attention=none", "--out=grid", *flags(data=photos, **TINY)
    attn(*arguments)
    (photos / "captions.csv").write_text((photos / "captions.csv").read_text().replace("red", "pink"))
    result = attn(*arguments)
    assert "has changed" in result.stderr and "cnn-none-gru-2" in result.stdout
    assert "pink" in Path("grid/cnn-none-gru-2/model.json").read_text()
    assert "pink" not in Path("grid/cnn-none-gru/model.json").read_text()
    assert "Epoch" not in attn(*arguments).stderr


def test_all_runs_twice(attn, run):
    for name in "ab":
        shutil.copytree(run, f"runs/{name}")
    first = attn("compare", *sorted(Path("runs").iterdir()))
    again = attn("compare", *sorted(Path("runs").iterdir()))
    assert again.stdout == first.stdout and "Passing over runs/compare-" in again.stderr
    assert "best constant caption" in first.stderr


def test_a_users_report_is_kept(attn, run):
    (report := Path("report.html")).write_text("mine")
    assert "--overwrite" in attn("compare", run, "--out=.", status=1).stderr and report.read_text() == "mine"
    attn("compare", run, "--out=.", "--overwrite")
    attn("compare", run, "--out=.")
    assert "Learning curves" in report.read_text()


def test_a_cut_history(attn, run):
    whole = attncli.Run(run).history
    (run / "history.jsonl").write_bytes((run / "history.jsonl").read_bytes()[:-40])
    assert f"history.jsonl:{len(whole)} is damaged" in attn("compare", run).stderr
    assert attncli.Run(run).history == whole[:-1]
