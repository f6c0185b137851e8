"""CUDA's paths, on a device that has no values and so needs no GPU."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from unittest.mock import patch

import pytest
import torch
from PIL import Image
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from attn_plugins.decoders.gru import GRU
from attn_plugins.encoders._clip_text import CLIPText, _Block
from attncli import registry
from attncli.base.devices import Runtime
from attncli.data.corpus import Item
from attncli.features.bridge import Bridge
from attncli.features.cached import CachedFeed
from attncli.features.extractor import FeatureExtractor
from attncli.features.feeds import mean_cells
from attncli.features.imagined import ImaginedFeed
from attncli.features.patch_only import PatchOnlyFeed
from attncli.model.evidence import find_evidence
from attncli.model.familiarity import Familiarity
from attncli.model.packed import PackedCaptions
from attncli.model.reading import read
from attncli.model.views import VIEWS
from attncli.model.vision import VisionEncoder
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings
from attncli.testing.host_copies import NoHostCopies
from attncli.training.learner import Learner
from attncli.training.objective import Objective
from fake_cuda import CUDA, fake_cuda
from helpers import ATTENTIONS, DECODERS, PAIRS, captioner

pytestmark = pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs a CUDA build of torch")

RUNTIMES = [Runtime(CUDA, dtype) for dtype in (torch.bfloat16, torch.float32, torch.float16)]
BFLOAT16, FLOAT32, FLOAT16 = RUNTIMES
EACH_PLUGIN_ONCE = list(zip(ATTENTIONS, cycle(DECODERS)))
ENCODERS = [plugin.name for plugin in registry.installed("encoder") if plugin.package == "attncli"]
CAPTIONS = PackedCaptions.tight([[[3], []], [[4], []]])


@pytest.fixture(scope="module")
def apart():
    """Runs a function in the process that has the fake device."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        yield lambda function, *arguments: worker.submit(function, *arguments).result()


def features(*batch):
    """As the cache holds them."""
    return torch.empty(*batch, 2, 3, 8, dtype=torch.float16, device=CUDA)


def without_host_copies(function):
    def guarded(*arguments):
        with NoHostCopies():
            return function(*arguments)

    return guarded


def take_step(model, runtime, inputs, **how):
    model.set_dropout(0.1, 0.1)
    objective = Objective(model, label_smoothing=0.1, temperature=0.7).train()
    objective.forward = without_host_copies(objective.forward)
    loss = Learner(objective, runtime).step(inputs, CAPTIONS, 1.0, 1e-3, 0, **how)
    assert (loss.device, loss.dtype) == (CUDA, torch.float32)
    assert not [name for name, each in model.named_parameters() if each.requires_grad and each.grad is None]


def learn_and_search(attention, decoder):
    model = captioner(attention, decoder)
    with fake_cuda():
        take_step(model.place(BFLOAT16), BFLOAT16, features(2))
        found = Searcher([model], SearchSettings(max_length=1, no_repeat=1), BFLOAT16)([features(2)])
    assert len(found) == 2


@pytest.mark.parametrize(("attention", "decoder"), PAIRS)
def test_a_pair_learns_and_searches(attention, decoder, apart):
    apart(learn_and_search, attention, decoder)


def sample_and_learn_from_it(attention, decoder):
    model = captioner(attention, decoder, options={"doubly_stochastic": 1.0} if attention == "soft" else None)
    how = SearchSettings(max_length=1, sample=True, n_best=2, top_k=3, top_p=0.9)
    with fake_cuda():
        samples = Searcher([model.place(FLOAT16)], how, FLOAT16)([features(2)], [(0,), (1,)])
        take_step(model, FLOAT16, features(2), weights=torch.ones(CAPTIONS.tokens.shape), guess_rate=0.5)
    assert [len(image) for image in samples] == [2, 2]


@pytest.mark.parametrize(("attention", "decoder"), EACH_PLUGIN_ONCE)
def test_sampling_self_critical_weights_and_scheduled_sampling_with_loss_scaling(attention, decoder, apart):
    apart(sample_and_learn_from_it, attention, decoder)


def explain(attention, decoder, runtime):
    model = captioner(attention, decoder)
    model.familiarity = Familiarity.fit(torch.randn(20, 8), torch.randn(5, 8), torch.ones(8))
    with fake_cuda():
        (reading,) = read(model.place(runtime), features(1), [[3]], runtime)
        (evidence,) = find_evidence(model, features(1, len(VIEWS)), [[3]], runtime)
        assert model.familiarity(features(2)).device == CUDA
    assert reading.attention.shape[-2:] == (2, 3) and evidence.maps.shape == (1, 8, 12)


@pytest.mark.parametrize(("pair", "runtime"), list(zip(EACH_PLUGIN_ONCE, cycle(RUNTIMES))))
def test_reading_evidence_and_familiarity(pair, runtime, apart):
    apart(explain, *pair, runtime)


def learn_from_pixels(runtime):
    model = captioner().requires_grad_(True)
    size = model.vision.preprocessing.size
    pixels = torch.zeros(2, size, size, 3, dtype=torch.uint8)
    with fake_cuda():
        take_step(model.place(runtime), runtime, runtime.put(pixels))


@pytest.mark.parametrize("runtime", [FLOAT32, BFLOAT16], ids=str)
def test_an_encoder_learns(runtime, apart):
    apart(learn_from_pixels, runtime)


def encode(name):
    with torch.device("meta"):
        vision = VisionEncoder(registry.choose("encoder", name)).requires_grad_(False)
    size = vision.preprocessing.size
    with fake_cuda():
        extractor = FeatureExtractor(vision.to_empty(device=CUDA).place(FLOAT16), FLOAT16)
        found = extractor.in_parts(torch.empty(2, size, size, 3, dtype=torch.uint8))
    assert (found.device, found.size(-1)) == (CUDA, vision.encoder.channels)


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_encodes(name, apart):
    apart(encode, name)


def learn_from_each_feed():
    model = captioner()
    items = [Item(name, Image.new("RGB", (8, 8)).copy, digest=name * 32) for name in "ab"]
    imagined = ImaginedFeed(items, Bridge(torch.randn(2, 8), torch.eye(8)), BFLOAT16)
    with fake_cuda():
        streamed, held = (CachedFeed(model.place(BFLOAT16).vision, BFLOAT16) for _ in range(2))
        assert not streamed.prepare(items)
        held.hold(items)
        for feed in imagined, streamed, PatchOnlyFeed(held, model.projector.mean[-4:]):
            take_step(model, BFLOAT16, feed.deliver(feed.fetch(items, seed=[0])))
        assert mean_cells(held, model.vision, items).is_cpu


def test_the_feeds_of_pictures_and_texts(apart):
    apart(learn_from_each_feed)


def embed_text(tokenizer):
    with torch.device("meta"):
        block = _Block().state_dict()
        tensors = {f"resblocks.{layer}.{name}": block[name] for layer in range(12) for name in block}
        tensors |= torch.nn.LayerNorm(512).state_dict(prefix="ln_final.")
        rows = {"token_embedding.weight": 49408, "positional_embedding": 77, "text_projection": 512}
        tensors |= {name: torch.empty(count, 512) for name, count in rows.items()}
    encoder = CLIPText(tensors, tokenizer)
    with fake_cuda(), torch.no_grad():
        vectors = encoder.to_empty(device=CUDA).to(torch.float16)(["a", "a"])
    assert (vectors.device, vectors.shape) == (CUDA, (2, 512))


def test_clip_embeds_text(apart, tmp_path):
    Tokenizer(WordLevel({"a": 0}, "a")).save(str(file := tmp_path / "tokenizer.json"))
    apart(embed_text, file)


FAULTS = {
    "two.* devices": lambda x: x + torch.zeros(x.size(-1)),
    "local_scalar_dense": lambda x: x * x.sum().item(),
    "copied from the host": lambda x: x + torch.zeros(x.size(-1)).to(x.device),
    "bfloat16.*float32": torch.autocast("cuda", enabled=False)(lambda x: x @ x.float().mT @ x),
}


def learn_with_fault(message):
    with patch.object(GRU, "before", lambda self, words: FAULTS[message](self.from_word(words))):
        try:
            learn_and_search("soft", "gru")
        except Exception as error:
            return repr(error)


@pytest.mark.parametrize("message", FAULTS)
def test_a_planted_fault_is_noticed(message, apart):
    assert re.search(message, apart(learn_with_fault, message))
