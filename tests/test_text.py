"""Captions come back as they were written, but for the accidents of typing."""

import json
import unicodedata

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import attncli
from attncli.text import pieces
from attncli.text.as_written import AsWritten
from attncli.text.lower_case import LowerCase
from attncli.text.vocabulary import END, UNKNOWN, Vocabulary
from helpers import TINY, flags, write_photos

SCRIPTS = "abcsAÉéßñİβ09 .,-+<'’\"()!\n\tكلبَहिन्दी।狗草地。いぬกิน🐕"
WRITTEN = [
    "CT scan, 3.5 mm nodule (left lobe).",
    "HER2+, not HER2-",
    "<5 mm at −650 HU; >5 mm at -650 HU",
    "pH 7.4, 5 mg/dL, 37 °C, 50% & .5 µm",
    "p53 and β-catenin.",
    "(a) Axial view. No effusion. approx. 2 cm",
    'The man\'s sign says "Stop."',
    "It isn’t in the U.S.",
    "Paris at 10:30... or 1,000 km away?",
    "¿Qué hace el niño? ¡Salta!",
    "Un café : très chaud !",
    "İki köpek koşuyor.",
    "Собака бежит, а кот — нет.",
    "كَلْب يركض، بسرعة",
    "एक कुत्ता दौड़ रहा है।",
    "一只狗穿着T恤，CT 扫描（左）。",
    "สุนัขวิ่ง บนหาด",
    "a <end> and an <unk> 🐕",
]


def said(tokenizer, caption):
    return tokenizer.join(tokenizer.split(caption))


@pytest.mark.parametrize("caption", WRITTEN)
def test_a_caption_survives(caption):
    tokenizer = AsWritten.learn([caption])
    vocabulary = Vocabulary.count([tokens := tokenizer.split(caption)])
    assert tokenizer.join(vocabulary.decode(vocabulary.encode(tokens))).text == caption
    assert tokenizer.split(unicodedata.normalize("NFD", caption)) == tokens


@settings(derandomize=True, max_examples=1000, database=None, deadline=None)
@given(st.text(SCRIPTS) | st.text())
def test_nothing_but_spaces_and_the_ending_is_ever_lost(caption):
    assume(pieces.has_word(text := pieces.tidy(caption)))
    tokenizer = AsWritten.learn([caption])
    tokens, typed = tokenizer.read(caption)
    assert typed.text == text and tokens == tokenizer.split(caption)
    to_last_word = typed.text[: typed.places[-1].letters.stop]
    assert tokenizer.join(tokens).text.startswith(to_last_word)


@pytest.mark.parametrize(
    ("data", "style"),
    [
        (["A dog runs on the beach .", "A cat .", "a cat"], "A dog runs on the beach."),
        (["A cat", "A dog", "a bird."], "A dog runs on the beach"),
        (["a cat", "a dog", "A bird."], "a dog runs on the beach"),
    ],
)
def test_accidents_follow_the_prevailing_style(data, style):
    tokenizer = AsWritten.learn(data)
    for typed in "A dog runs on the beach .", "a dog  runs on the\nbeach", " A dog runs on the beach. ":
        assert tokenizer.split(typed) == ["a", "dog", "runs", "on", "the", "beach"]
        assert said(tokenizer, typed).text == style


def test_flickrs_spaces_are_set_properly():
    typed = "a man 's dog , which is n't wet ( yet ) ; a \" big \" one ."
    assert said(AsWritten(True, "."), typed).text == "A man's dog, which isn't wet (yet); a \"big\" one."


def test_a_capital_is_kept_only_where_it_is_the_words_own():
    tokenizer = AsWritten.learn(["Dogs in Paris. Cats too.", "Paris has dogs and cats.", "CT of dogs."])
    assert tokenizer.split("Paris. Dogs. CT") == ["Paris", ". ⇧", "dogs", ". ⇧", "CT"]
    assert said(tokenizer, "pH of Paris").text == "pH of Paris."


def test_words_are_whole_and_punctuation_is_none():
    sentence = said(AsWritten(True, "."), "The dog's HER2+ scan, (<5 mm).")
    assert sentence.words == ["The", "dog's", "HER2+", "scan", "<5", "mm"]
    assert [(p.tokens.start, p.tokens.stop) for p in sentence.places[:3]] == [(0, 1), (1, 3), (3, 4)]


def test_a_cut_caption_has_no_dangling_mark():
    assert [AsWritten(True, ".").join(["dog", gap]).text for gap in (", ", " (", ' "')] == ["Dog."] * 3


@pytest.mark.parametrize(
    ("caption", "tokens", "text"),
    [
        ("A dog runs .", "a dog runs", "a dog runs"),
        ("The man's T-shirt, isn’t it?", "the man 's t-shirt isn't it", "the man's t-shirt isn't it"),
        ("The man 's 3.5 'stop' signs", "the man 's 3.5 stop signs", "the man's 3.5 stop signs"),
        ("كَلْب يركض، بسرعة", "كَلْب يركض بسرعة", "كَلْب يركض بسرعة"),
        ("一只狗穿着T恤。", "一 只 狗 穿 着 t 恤", "一只狗穿着 t 恤"),
    ],
)
def test_format_1s_tokenizer(caption, tokens, text):
    assert (LowerCase().split(caption), said(LowerCase(), caption).text) == (tokens.split(), text)


def test_the_vocabulary():
    assert UNKNOWN not in Vocabulary.count([["a", "rare", "bird"], ["a", "dog"]]).encode(["rare", "dog"])
    assert Vocabulary.count([["a", "dog"]] * 100 + [["rare"]] * 4).learnt == ["a", "dog"]
    assert Vocabulary(["<end>"]).encode(["<end>"]) != [END]
    assert Vocabulary(["mg", "Mg", "CT"]).encode_any_case(["Mg", "MG", "ct", "x"]) == [4, 3, 5, UNKNOWN]


@pytest.mark.parametrize(
    "caption", [WRITTEN[0], "une très jolie crème", "كلب يركض، على العشب", WRITTEN[14], "一只狗在跑。"]
)
def test_a_model_says_what_it_was_taught(caption, attn, tmp_path):
    folder = write_photos(tmp_path / "data", 30, [caption])
    attn("train", *flags(data=folder, **TINY | {"epochs": 10}))
    assert attn("caption", folder / "0.png").stdout.split("\t")[1] == caption + "\n"
    scores = json.loads(attn("evaluate", "--split=val", "--format=json").stdout)
    assert (scores["bleu4"], scores["exact_match"]) == (100, 100)


def test_signs_decide_the_best_epoch_and_words_have_one_entry_each(tmp_path):
    names = {"red": "HER2+ (5 Mg)", "green": "HER2- (5 Mg)", "blue": "HER2- (5 mg)"}
    folder = write_photos(tmp_path / "data", 90, ["Stain, {}."], names)
    run = attncli.train(data=folder, **TINY | {"epochs": 15})
    model = attncli.load(run)
    captions = model.caption([folder / f"{index}.png" for index in range(3)])
    assert [caption.text for caption in captions] == [f"Stain, {name}." for name in names.values()]
    assert run.result["best"]["exact_match"] == 100

    caption, own = captions[0], model.explain(folder / "0.png", "stain, HER2+")
    assert caption.words == ["Stain", "HER2+", "5", "Mg"] and own.words == ["stain", "HER2+"]
    assert len(caption.probabilities) == len(caption.maps()) == 4 and len(own.maps()) == 2
    assert own.probabilities == pytest.approx(caption.probabilities[:2], abs=1e-5)
    assert model.caption(folder / "0.png", max_length=4).text == caption.text  # marks are no words
    assert len(model.caption(folder / "0.png", min_length=5, max_length=9).words) >= 5
