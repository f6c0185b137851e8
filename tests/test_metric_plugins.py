"""The built-in metrics beyond the COCO scorer's, a user's own, and each as a reward."""

import json
import re
import shlex
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from nltk.corpus import LazyCorpusLoader, WordNetCorpusReader
from PIL import Image

import attncli
from attn_plugins.metrics import clipscore, meteor
from attncli import UserError
from attncli.api import Metric
from attncli.registry import discovery
from attncli.scoring.metrics import choose_metrics
from attncli.scoring.scores import References
from attncli.scoring.texts import RewardedText
from attncli.testing import check_plugin
from helpers import COLOURS, ROOT, TINY, truth, write_photos

NAMES = {"red": "apple", "green": "broccoli", "blue": "kite"}


@pytest.fixture
def small_wordnet(monkeypatch):
    """It knows one pair of synonyms."""
    lemmas = [SimpleNamespace(name=partial(str, word)) for word in ("cat", "puss")]

    def synsets(word):
        return [SimpleNamespace(lemmas=lambda: lemmas)] if word in ("cat", "puss") else []

    monkeypatch.setattr(meteor, "wordnet", SimpleNamespace(ensure_loaded=lambda: None, synsets=synsets))


@pytest.fixture
def small_clip(monkeypatch):
    """A picture is its mean colour, and a caption the colours of the things that it names."""
    towers = SimpleNamespace(
        picture=lambda image: torch.tensor([image.resize((1, 1)).getpixel((0, 0))]) - 100.0,
        texts=lambda texts: torch.tensor(
            [[float(name in text) for name in NAMES.values()] for text in texts]
        ),
    )
    monkeypatch.setattr(clipscore, "_clip_on", lambda device: towers)


def summary(name, said, truths, **options):
    meters = choose_metrics(name, {f"metric.{key}": value for key, value in options.items()})
    return References(truths, meters).score(said).summary()


def test_meteor_matches_stems_and_synonyms(small_wordnet):
    scores = summary("meteor", ["A puss jumps."], [truth("two dogs", "a cat jumping")])
    assert scores["meteor_nltk"] == pytest.approx(100 * (1 - 0.5 / 3**3))


def test_meteor_without_wordnet(monkeypatch):
    monkeypatch.setattr(meteor, "wordnet", LazyCorpusLoader("not_there", WordNetCorpusReader, None))
    with pytest.raises(UserError, match="nltk.downloader wordnet"):
        choose_metrics("meteor")


def test_clipscore_is_a_scaled_cosine_that_stops_at_zero(small_clip):
    red = truth("anything", image=partial(Image.new, "RGB", (4, 4), (200, 100, 0)))
    assert summary("clipscore", ["an apple"], [red])["clipscore"] == pytest.approx(250 / 2**0.5)
    assert summary("clipscore", ["a kite"], [red])["clipscore"] == 0
    with pytest.raises(UserError, match="needs pictures"):
        summary("clipscore", ["a kite"], [truth("a text")])


@pytest.mark.parametrize("file", ["objects.tsv", "instances.json"])
def test_chair(file, capsys):
    Path("objects.tsv").write_text("image_id\tobjects\n9\tperson,hot dog\npark.jpg\t\n")
    instances = {
        "images": [
            {"id": 1, "file_name": "COCO_val2014_000000000009.jpg"},
            {"id": 2, "file_name": "park.jpg"},
        ],
        "categories": [{"id": 5, "name": "person"}, {"id": 6, "name": "hot dog"}],
        "annotations": [{"image_id": 1, "category_id": 5}, {"image_id": 1, "category_id": 6}],
    }
    Path("instances.json").write_text(json.dumps(instances))
    truths = [truth("lunch", name="0009.jpg"), truth("a bench", name="park.jpg"), truth("?", name="x.jpg")]
    said = ["Two women eat hot dogs.", "A puppy on a bench.", "A cat."]
    scores = summary("chair", said, truths, objects=file)
    assert (scores["chair_i"], scores["chair_s"]) == pytest.approx((25, 50))
    assert "leaves out 1 of 3 pictures" in capsys.readouterr().err
    assert summary("chair", said, truths, objects=file, references=False)["chair_i"] == pytest.approx(50)


@pytest.mark.parametrize(
    ("content", "message"),
    [("9\tmotorbike", "none of COCO's 80"), ("9,dog", "a tab"), ("8\tdog", "none of these pictures")],
)
def test_chair_refuses_a_wrong_table(content, message):
    Path("objects.tsv").write_text(content)
    with pytest.raises(UserError, match=message):
        summary("chair", ["a dog"], [truth("a dog", name="9.jpg")], objects="objects.tsv")


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("blue", {}, "Did you mean 'bleu'"),
        ("chair", {}, "-o metric.objects=FILE"),
        ("cider", {"metric.objects": "x"}, "None of the chosen metrics has the option metric.objects"),
        ("cider,attncli:cider", {}, "that key is taken"),
    ],
)
def test_wrong_choices(names, options, message):
    with pytest.raises(UserError, match=message):
        choose_metrics(names, options)


@pytest.mark.parametrize("name", ["bleu", "rouge_l", "cider", "exact_match", "meteor", "clipscore", "chair"])
def test_each_is_checked_and_rewards_the_right_caption(name, tmp_path, small_wordnet, small_clip):
    photos = write_photos(tmp_path / "photos", 30, ["there is one {} here"], NAMES)
    Path("objects.tsv").write_text("".join(f"{n}\t{list(NAMES.values())[n % 3]}\n" for n in range(30)))
    own = {"objects": "objects.tsv"} if name == "chair" else {}
    check_plugin(name, data=photos, **own)

    options = {f"metric.{key}": value for key, value in own.items()}
    (meter,) = choose_metrics(name, options)
    truths = [
        truth(f"one {NAMES[colour]} here", name=f"{n}.png", image=partial(Image.new, "RGB", (4, 4), colour))
        for n, colour in enumerate(COLOURS)
    ]
    meter.metric.prepare(truths)
    right, wrong = meter.rewards(truths[0], [RewardedText("one apple here"), RewardedText("one kite here")])
    assert right > wrong

    run = attncli.train(data=photos, reward=name, **TINY | {"options": TINY["options"] | options})
    assert [record["phase"] for record in run.history] == 2 * ["supervised"] + 2 * ["self-critical"]
    assert run.config["reward"] == name and "validation_reward" in run.result["best"]


class Reds(Metric):
    lower_is_better = True

    def measure(self, truth, captions):
        return ["red" in caption.words for caption in captions]


def test_a_reward_lowers_what_should_be_low_and_its_model_is_kept(run):
    before = attncli.load(run).evaluate("val", metrics=[Reds, "cider"])
    data = attncli.Run(run).config["data"]
    settings = {"epochs": 0, "scst_epochs": 8, "scst_lr": 0.01, "patience": 8, "device": "cpu"}
    child = attncli.train(data=data, init_from=run, reward=Reds, **settings)
    after = attncli.load(child).evaluate("val", metrics=[Reds, "cider"])
    assert after["Reds"] == 0 < before["Reds"] and after["cider"] < before["cider"]


def test_a_reward_needs_self_critical_epochs_and_its_options_need_it():
    with pytest.raises(UserError, match="Drop --scst-epochs 0"):
        attncli.train(reward="bleu", scst_epochs=0)
    with pytest.raises(UserError, match="Add --reward"):
        attncli.train(options={"metric.objects": "x"})


class OneNumber(Metric):
    def measure(self, truth, captions):
        return 1.0


class Relative(Metric):
    def measure(self, truth, captions):
        return [1 / len(captions)] * len(captions)


class Dividing(Metric):
    def measure(self, truth, captions):
        return [1 / len(caption.words) for caption in captions]


@pytest.mark.parametrize(
    ("plugin", "message"),
    [(OneNumber, "one result for each caption"), (Relative, "no leak"), (Dividing, "an empty one too")],
)
def test_checks_catch_faults(plugin, message):
    with pytest.raises(AssertionError, match=message):
        check_plugin(plugin)


def test_the_manuals_metric_runs_as_written(attn):
    section = (ROOT / "docs/plugins.md").read_text().partition("### Metric")[2].partition("\n#")[0]
    Path("wordy.py").write_text(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1])
    commands = re.findall(r"^attn (.*)", section, re.MULTILINE)
    assert len(commands) == 3
    shorter = ["--epochs=1", "--scst-epochs=1", "--width=32", "-oencoder.size=32"]
    shorter += [f"-odataset.{split}=12" for split in ("train", "val", "test")]
    for command in commands:
        discovery._handed_over.clear()
        result = attn(*shlex.split(command), *shorter * command.startswith("train"))
    assert "Too long" in result.stdout and "BLEU" not in result.stdout
