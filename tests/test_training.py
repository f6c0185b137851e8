import json
import multiprocessing
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import attncli
from attncli import UserError
from attncli.base.cider import CiderD
from attncli.scoring.texts import reward_grams
from attncli.store.models import save_model
from attncli.text.vocabulary import UNKNOWN
from attncli.training import loop, phases
from attncli.training.settings import Settings
from attncli.training.validation import Validator
from helpers import (
    CPU,
    TINY,
    captioner,
    frozen_settings,
    same_weights,
    weights,
    write_photos,
)


def test_one_seed_gives_one_result(photos):
    first, again, other = (attncli.train(data=photos, attention="hard", seed=s, **TINY) for s in (1, 1, 2))
    assert same_weights(first, again) and not same_weights(first, other)


def test_config_repeats_a_run(attn, run):
    attn("train", "--config", run / "config.json", "--out", "again")
    assert same_weights(run, "again")
    attn("train", "--config", run / "config.json", "--out", "other", "--attention", "none", "--epochs", 1)
    assert attncli.Run(Path("other")).result["model"] == "cnn + none + gru"


def test_moved_data_keeps_its_options(photos):
    saved = {"data": "/gone", "dataset": "table", "options": {"dataset.caption": "2"}}
    assert Settings.of({"data": photos}, saved).options == {"dataset.caption": "2"}
    assert Settings.of({"data": photos}, saved | {"dataset": "mnist"}).options == {}


def test_keeps_the_best_and_stops_early(photos, monkeypatch):
    ciders, score, saved = iter([1.0, 5.0, 4.0, 3.0, 9.0]), Validator.score, []
    monkeypatch.setattr(Validator, "score", lambda *given: score(*given) | {"cider_as_written": next(ciders)})
    monkeypatch.setattr(loop, "save_model", lambda *given: saved.append(save_model(*given)))
    run = attncli.train(data=photos, patience=2, **TINY | {"epochs": 9})
    assert (len(run.history), run.result["best"]["epoch"], len(saved)) == (4, 2, 2)


@pytest.mark.parametrize(
    ("images", "captions", "sizes"), [(200, 200, (8, 34, 0)), (6000, 30_000, (20, 10, 2))]
)
def test_defaults_follow_the_data(images, captions, sizes):
    settings = Settings().sized_for(images, captions)
    assert (settings.batch_size, settings.epochs, settings.scst_epochs) == sizes


def test_a_copied_run_needs_no_data(photos, tmp_path):
    run = attncli.train(data=photos, **frozen_settings(tmp_path))
    picture = Image.open(photos / "0.png").copy()
    before = attncli.load(run).caption(picture)
    for folder in photos, tmp_path / ".cache":
        shutil.rmtree(folder)
    (tmp_path / "frozen.safetensors").unlink()
    after = attncli.load(run.path.rename("elsewhere")).caption(picture)
    assert (after.text, after.score) == (before.text, before.score)


@pytest.mark.parametrize("frozen", [True, False])
def test_a_cut_picture_is_named_and_left_out(frozen, photos, tmp_path, capsys):
    for index in range(4):
        (photos / f"{index}.png").write_bytes((photos / f"{index}.png").read_bytes()[:900])
    run = attncli.train(data=photos, **frozen_settings(tmp_path) if frozen else TINY)
    assert (
        "it is damaged" in capsys.readouterr().err
        and "captions.csv:" in (run.path / "problems.txt").read_text()
    )


def test_fine_tuning_moves_only_the_top(photos, tmp_path):
    tuned = weights(attncli.train(data=photos, fine_tune=True, **frozen_settings(tmp_path)))
    start = load_file(tmp_path / "frozen.safetensors")
    moved = {name for name in start if not torch.equal(start[name], tuned[f"vision.encoder.{name}"])}
    assert moved == {"top.weight", "top.bias", "norm.weight", "norm.bias"}
    assert (start["top.weight"] - tuned["vision.encoder.top.weight"]).abs().max() < 0.01


def test_init_from_keeps_old_words_and_learns_new(run, tmp_path):
    data = write_photos(tmp_path / "new", 60, ["a {} photograph"])
    unmoved = attncli.train(data=data, init_from=run, epochs=1, lr=0)
    old, new = (weights(r)["language.embedding"] for r in (run, unmoved))
    assert len(new) == len(old) + 1 and torch.equal(new[:-1], old)
    adapted = attncli.load(attncli.train(data=data, init_from=run, epochs=6, lr=0.01))
    assert adapted.caption(data / "2.png").text == "a blue photograph"
    with pytest.raises(UserError, match="Drop --decoder"):
        attncli.train(data=data, init_from=run, decoder="lstm")


def test_self_critical_training_raises_the_reward(photos):
    run = attncli.train(
        data=photos, scst_epochs=8, scst_lr=0.003, patience=20, scheduled_sampling=0.2, **TINY
    )
    rewards = [record["reward"] for record in run.history if record["phase"] == "self-critical"]
    assert len(rewards) == 8 and rewards[-1] > 1.3 * rewards[0]


def test_self_critical_samples_may_be_unknown():
    """If they could not, probability would drift onto that word, and beam search would collapse."""
    model = captioner()
    model.language.bias.data[UNKNOWN] = 20
    search = phases.sampler(model, Settings(), CPU)
    assert search([torch.randn(1, 2, 2, 8)], [(0,)])[0][0].ids == [UNKNOWN] * 30


def test_the_reward_counts_the_ending():
    texts = [["a dog with a ball", "a dog runs"], ["a cat sits"], ["two birds fly"]]
    corpus = [[reward_grams(text.split()) for text in image] for image in texts]
    ends, dangles = CiderD(corpus).scores([reward_grams(t.split()) for t in ("a ball", "with a")], corpus[0])
    assert ends > 1.5 * dangles  # without the end, the two would tie


def test_tensorboard_and_half(photos):
    run = attncli.train(data=photos, tensorboard=True, half=True, **TINY)
    assert (
        list(run.path.glob("tensorboard/events*"))
        and weights(run)["language.embedding"].dtype == torch.float16
    )
    assert attncli.load(run).caption(photos / "0.png").words


def test_trains_in_a_spawned_process(photos):
    settings = TINY | {"data": photos, "out": "spawned run é"}
    process = multiprocessing.get_context("spawn").Process(target=attncli.train, kwargs=settings)
    process.start()
    process.join()
    assert same_weights("spawned run é", attncli.train(**settings | {"out": "here"}))


def test_a_saved_model_is_plain_data(run):
    blueprint = json.loads((run / "model.json").read_text())
    assert blueprint["format"] == 2 and blueprint["preprocessing"]["size"] == 32
    assert blueprint["attention"]["options"] == {"hidden": 128, "gate": True, "doubly_stochastic": 0.0}
    assert "attn_plugins" not in json.dumps(blueprint)


@pytest.mark.parametrize("damage", ["cut", "flip", "json", "key", "width", "deep", "newer"])
def test_a_damaged_or_newer_model(damage, attn, run, photos):
    raw, blueprint = (run / "model.safetensors").read_bytes(), (run / "model.json").read_text()
    file, content = {
        "cut": ("model.safetensors", raw[:-100]),
        "flip": ("model.safetensors", raw[:-1] + bytes([raw[-1] ^ 1])),
        "json": ("model.json", blueprint[:50].encode()),
        "key": ("model.json", blueprint.replace('"vocabulary"', '"x"').encode()),
        "width": ("model.json", blueprint.replace('"width": 32', '"width": 16').encode()),
        "deep": ("model.json", b"[" * 200_000),
        "newer": ("model.json", b'{"format": 99}'),
    }[damage]
    (run / file).write_bytes(content)
    message = attn("caption", photos, "--model", run, status=1).stderr
    assert ("Upgrade attncli" if damage == "newer" else "damaged") in message


def test_a_run_may_lie_in_its_datas_folder(photos):
    run = attncli.train(data=photos, out=photos / "run", **TINY)
    assert attncli.load(run).evaluate("all")["images"] == 60
