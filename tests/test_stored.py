"""What earlier releases stored still opens whole. See fixtures/README.md."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import attncli
from attncli.app.held_out import pictures_to_score
from attncli.store.splits import load_split
from helpers import ATTENTIONS, DECODERS, install_package

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1 = FIXTURES / "format-1"


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def assert_says(folder, captions, tolerance):
    model = attncli.load(folder)
    for colour, (text, score) in captions.items():
        caption = model.caption(Image.new("RGB", (30, 20), colour))
        assert (caption.text, caption.score) == (text, pytest.approx(score, abs=tolerance))
        assert len(caption.maps()) == len(caption.words) >= len(text.split())


def stored_run(name, release=FORMAT_1):
    """A copy, with its data where its config.json says."""
    run, photos = shutil.copytree(release / "runs" / name, Path(name)), Path("photos").absolute()
    shutil.copytree(FORMAT_1 / "photos", photos)
    (run / "config.json").write_text(json.dumps(attncli.Run(run).config | {"data": str(photos)}))
    return run


def test_every_attention_and_decoder_has_a_fixture():
    blueprints = [json.loads(file.read_text()) for file in FIXTURES.glob("*/models/*/model.json")]
    assert {b["attention"]["name"] for b in blueprints} >= set(ATTENTIONS)
    assert {b["decoder"]["name"] for b in blueprints} >= set(DECODERS)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("*/models/*")), ids=lambda path: path.name)
def test_a_model_says_what_it_always_said(folder, tmp_path, monkeypatch):
    if folder.name == "example-plugins":
        monkeypatch.syspath_prepend(install_package(FORMAT_1 / "plugin_package", tmp_path / "site"))
    assert_says(folder, expected(folder), 1e-3)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("*/runs/stopped-*")), ids=lambda path: path.name)
def test_a_stopped_run_ends_as_it_would_have(folder):
    run = attncli.train(resume=stored_run(folder.name, folder.parent.parent))
    measures = [record.get("loss", record.get("reward")) for record in run.history]
    assert measures == pytest.approx(expected(run.path)["measures"], rel=2e-3)
    assert_says(run.path, expected(run.path)["captions"], 5e-3)


def test_a_stopped_run_still_notices_changed_captions():
    run, table = stored_run("stopped-supervised"), Path("photos/captions.csv")
    table.write_text(table.read_text().replace("red", "pink"))
    with pytest.raises(attncli.UserError, match="captions changed"):
        attncli.train(resume=run)


def test_a_finished_run_keeps_its_split(attn):
    run = stored_run("finished")
    for split in "val", "test":
        assert [item.id for item in pictures_to_score([run], split, {}).items] == expected(run)[split]
    assert "Kept epoch" in attn("train", "--resume", run).stderr
    assert "finished" in attn("compare", run, FORMAT_1 / "models/first").stdout


def test_init_from_gives_captions_as_written_and_keeps_the_split():
    parent = stored_run("finished")
    child = attncli.train(data="photos", init_from=parent, split_seed=7, epochs=30, lr=0.02, patience=30)
    assert attncli.load(child).caption("photos/0.png").text in (
        "It is all red.",
        "The wall's Red, CT+ (3.5 mm).",
    )
    held_out = [f"{entry.name}.png" for entry in load_split(child.path).pictures if entry.split == "test"]
    assert held_out == expected(parent)["test"]


def test_an_export_says_what_it_always_said():
    model = attncli.load(FIXTURES / "export-1/soft-topdown.onnx")
    for colour, (text, score) in expected(FIXTURES / "format-2/models/soft-topdown").items():
        caption = model.caption(Image.new("RGB", (30, 20), colour))
        assert (caption.text, caption.score) == (text, pytest.approx(score, abs=1e-3))
