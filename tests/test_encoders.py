import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from attncli import registry
from attncli.api import HubFile
from attncli.base import hub
from attncli.features.extractor import FeatureExtractor
from attncli.model.vision import VisionEncoder
from attncli.store.models import load_model, save_model
from attncli.testing import check_plugin
from helpers import CPU, captioner

PRETRAINED = ["vgg16", "vgg19", "resnet18", "resnet50", "resnet101", "dinov2", "clip", "timm"]


def build(name, **options):
    return VisionEncoder(registry.choose("encoder", name, options))


def test_every_encoder_is_tested():
    assert {p.name for p in registry.installed("encoder") if p.package == "attncli"} == {
        *PRETRAINED,
        "cnn",
        "regions",
    }


@pytest.mark.parametrize("name", [*PRETRAINED, "cnn"])
def test_passes_the_checks(name):
    check_plugin(
        name, size=28 if name == "dinov2" else 64, **({} if name == "cnn" else {"pretrained": False})
    )


@pytest.mark.parametrize(
    "name", ["convnext_atto", "test_vit", "swin_tiny_patch4_window7_224", "mobilenetv3_small_050"]
)
def test_timm_backbones_from_a_local_file(name, tmp_path):
    save_file(timm.create_model(name).state_dict(), tmp_path / "weights.safetensors")
    check_plugin("timm", name=name, weights=tmp_path / "weights.safetensors")


@pytest.mark.parametrize("name", ["vgg19", "resnet101"])
def test_takes_timms_checkpoint(name, tmp_path):
    reference, images = timm.create_model(name).eval(), torch.randn(1, 3, 64, 64)
    tensors = {k: v for k, v in reference.state_dict().items() if not k.startswith("pre_logits")}
    encoder = build(name).encoder.eval()
    encoder.load_pretrained(tensors)
    assert torch.allclose(encoder(images), reference.forward_features(images).permute(0, 2, 3, 1), atol=1e-5)


@pytest.mark.parametrize(("grid", "end"), [(7, None), (14, -1)])
def test_vgg16_is_torchvisions(grid, end):
    with torch.device("meta"):
        reference = torchvision.models.vgg16().features[:end]
    encoder = build("vgg16", grid=grid).encoder
    assert str(encoder.body) == str(reference)
    assert encoder(torch.empty(1, 3, 224, 224, device="meta")).shape == (1, grid, grid, 512)


@pytest.mark.parametrize("name", [*PRETRAINED, "cnn"])
def test_cell_offset_is_where_a_cell_looks(name):
    """With even weights, a cell's gradient is centred on the pixel that it looks at."""
    vision = build(name, **({} if name == "cnn" else {"pretrained": False})).eval()
    size = vision.preprocessing.size
    if name in ("clip", "dinov2"):
        vision = build(name, pretrained=False, summary=False).eval()
        for block in vision.encoder.body.blocks:
            block.attn.proj.weight.data.zero_()
    else:
        for layer in vision.modules():
            for key, child in layer.named_children():
                if isinstance(child, torch.nn.MaxPool2d):
                    setattr(layer, key, torch.nn.AvgPool2d(child.kernel_size, child.stride, child.padding))
            if isinstance(layer, torch.nn.Conv2d):
                layer.weight.data.fill_(1 / layer.weight[0].numel())
    pixels = torch.full((1, size, size, 3), 200.0, requires_grad=True)
    features = vision.requires_grad_(False)(pixels)
    row, column = 3, features.size(2) // 2
    features[0, row, column, 0].backward()
    pull = pixels.grad[0].abs().sum(-1)
    for axis, cell in (1, row), (0, column):
        centre = (pull.sum(axis) * (torch.arange(size) + 0.5)).sum() / pull.sum() / (size / features.size(1))
        assert centre.item() == pytest.approx(cell + vision.encoder.cell_offset, abs=0.15)


def test_saved_model_names_hub_weights_exactly(tmp_path, monkeypatch):
    (snapshot := tmp_path / "snapshots" / ("ab" * 20)).mkdir(parents=True)
    save_file(timm.create_model("resnet18").state_dict(), snapshot / "model.safetensors")
    asked = []
    monkeypatch.setattr(hub, "download", lambda file: asked.append(file) or snapshot / file.filename)
    vision, small = build("resnet18", size=64), captioner()
    vision.load_weights(vision.encoder.weights).unfreeze_top()
    vision.encoder.body.layer4[0].conv1.weight.data += 1
    save_model(type(small)(vision, *small.specs[1:], 32, small.tokenizer, small.vocabulary, {}), tmp_path)

    loaded, pixels = load_model(tmp_path), torch.rand(1, 64, 64, 3) * 255
    assert asked[-1] == HubFile("timm/resnet18.a1_in1k", "model.safetensors", "ab" * 20)
    assert {name.split(".")[1] for name in loaded.vision.own_tensors()} == {"layer4"}
    assert torch.allclose(FeatureExtractor(loaded.vision, CPU)(pixels), FeatureExtractor(vision, CPU)(pixels))
