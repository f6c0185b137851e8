"""The CPU's faster linear layers give what the plain ones give."""

import pytest
import torch
from safetensors.torch import save_file

from attncli import registry
from attncli.base.devices import Runtime
from attncli.base.onednn import OneDNNLinear
from attncli.features.extractor import FeatureExtractor
from attncli.features.identity import identity
from attncli.model.vision import VisionEncoder
from helpers import CPU, Patches

pytestmark = pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="x86")


@pytest.mark.parametrize("layout", ["plain", "transposed", "strided"])
def test_onednn_gives_the_same_values_and_gradients(layout):
    weights = {"plain": torch.randn(256, 128), "transposed": torch.randn(128, 256).T}
    weight = weights.get(layout, torch.randn(256, 256)[:, ::2]).requires_grad_()
    inputs = (
        torch.randn(128, 5, 20).permute(2, 1, 0).requires_grad_(),
        weight,
        torch.randn(256).requires_grad_(),
    )
    expected = torch.nn.functional.linear(*inputs)
    with OneDNNLinear():
        found = torch.nn.functional.linear(*inputs)
    assert found.grad_fn.next_functions[0][0].name() == "_LinearBackward"
    ours, theirs = ([y, *torch.autograd.grad(y.mul_(1).sin().sum(), inputs)] for y in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-4)


def test_mixed_precision_is_eight_bit_only_without_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    assert Runtime.choose("cpu", "mixed") == Runtime(CPU.device, eight_bit=True)
    assert Runtime.choose("cpu", "full") == CPU
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert Runtime.choose("cpu", "mixed") == Runtime(CPU.device, torch.bfloat16)


def test_eight_bit_features_are_close_and_owe_nothing_to_their_batch(tmp_path):
    registry.register(Patches)
    save_file(Patches().state_dict(), file := tmp_path / "weights.safetensors")
    vision = VisionEncoder(registry.choose("encoder", "Patches")).load_weights(file)
    second = vision.encoder.second.weight
    second.data = second.data.T.contiguous().T  # as CLIP's projection is stored
    exact, rough = (FeatureExtractor(vision, Runtime(CPU.device, eight_bit=on)) for on in (False, True))
    pixels = torch.rand(4, 32, 32, 3) * torch.tensor([10, 50, 255, 255])[:, None, None, None]
    assert 0 < (rough(pixels) - exact(pixels)).norm() < 0.03 * exact(pixels).norm()
    assert torch.equal(rough(pixels), torch.cat([rough(one) for one in pixels.split(1)]))
    assert identity(exact) != identity(rough)
    vision.requires_grad_(True)
    assert torch.equal(FeatureExtractor(vision, rough.runtime)(pixels), exact(pixels))  # it learns
