import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attncli.data.text import UNKNOWN, Vocabulary, detokenize, tokenize

SCRIPTS = "abcsÉéßñ09 .,-'’!\n\tكلبَहिन्दी狗草地。いぬกิน🐕"


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("A dog runs .", "a dog runs"),
        ("The man's T-shirt, isn’t it?", "the man 's t-shirt isn't it"),
        ("The man 's 3.5 'stop' signs", "the man 's 3.5 stop signs"),
        ("Un cafe\u0301 très chaud", "un café très chaud"),
        ("كَلْب يركض، بسرعة", "كَلْب يركض بسرعة"),
        ("एक कुत्ता दौड़ रहा है।", "एक कुत्ता दौड़ रहा है"),
        ("一只狗穿着T恤。", "一 只 狗 穿 着 t 恤"),
        ("<unk> <end>", "unk end"),
    ],
)
def test_tokenize(caption, words):
    assert tokenize(caption) == unicodedata.normalize("NFC", words).split()


def test_detokenize():
    assert detokenize(tokenize("一只狗在跑。")) == "一只狗在跑"
    assert detokenize(tokenize("a dog 's ball")) == "a dog's ball"


@settings(derandomize=True, max_examples=500, database=None)
@given(st.text(SCRIPTS) | st.text())
def test_printing_and_reading_again_keeps_the_words(text):
    words = tokenize(text)
    assert tokenize(detokenize(words)) == words
    assert tokenize(unicodedata.normalize("NFD", text)) == words
    assert all(word.split() == [word] for word in words)


def test_little_data_keeps_its_words():
    assert UNKNOWN not in Vocabulary.count([["a", "rare", "bird"], ["a", "dog"]]).encode(
        ["rare", "bird", "dog"]
    )


def test_much_data_drops_rare_words():
    assert Vocabulary.count([["a", "dog"]] * 100 + [["rare"]] * 4).words[3:] == ["a", "dog"]
