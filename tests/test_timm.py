"""The `timm` encoder, on each way in which timm's families give their features and publish their weights."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from attncli import UserError, registry
from attncli.api import HubFile
from attncli.base import hub
from attncli.model.vision import VisionEncoder

# Each family's smallest model, with the side of its grid for pictures of this size.
FAMILIES = [
    ("eva02_tiny_patch14_224.mim_in22k", 56, 4),  # rotary positions
    ("vit_small_patch16_dinov3.lvd1689m", 64, 4),  # the same, after register tokens
    ("vit_small_patch16_rope_mixed_224.naver_in1k", 64, 4),  # the same, learnt
    ("deit_tiny_distilled_patch16_224.fb_in1k", 64, 4),  # two class tokens
    ("xcit_nano_12_p16_224.fb_in1k", 64, 4),
    ("levit_128s.fb_dist_in1k", 224, 4),  # no class token
    ("gmlp_s16_224.ra3_in1k", 224, 14),
    ("mambaout_femto.in1k", 64, 2),  # channels last
    ("mobilevit_xxs.cvnets_in1k", 64, 2),
    ("regnetx_002.pycls_in1k", 64, 2),
    ("test_efficientnet.r160_in1k", 64, 2),
    ("test_nfnet.r160_in1k", 64, 2),
]


def build(name, **options):
    return VisionEncoder(registry.choose("encoder", "timm", {"name": name, **options}))


def assert_gives_timms_features(vision, reference, side):
    images = torch.randn(1, 3, vision.preprocessing.size, vision.preprocessing.size)
    with torch.no_grad():
        features, theirs = vision.encoder.eval()(images), reference.eval().forward_features(images)
    if theirs.shape == (1, vision.encoder.channels, side, side):
        theirs = theirs.permute(0, 2, 3, 1)
    assert features.shape == (1, side, side, reference.num_features)
    torch.testing.assert_close(features.flatten(1, 2), theirs.flatten(1, -2)[:, -side * side :])


@pytest.mark.parametrize(("name", "size", "side"), FAMILIES)
def test_a_family_gives_timms_own_features(name, size, side, tmp_path):
    fixed = timm.models.get_pretrained_cfg(name).fixed_input_size
    reference = timm.create_model(name, img_size=size if fixed else None)
    save_file(reference.state_dict(), file := tmp_path / "model.safetensors")
    assert_gives_timms_features(build(name, size=size).load_weights(file), reference, side)


@pytest.mark.parametrize(
    ("name", "published", "trained_as"),
    [
        (
            "vit_base_patch32_clip_224.openai",
            "open_clip_model.safetensors",
            "vit_base_patch32_clip_quickgelu_224.openai",
        ),
        ("resnet18.a1_in1k", "model.safetensors", "resnet18.a1_in1k"),
    ],
)
def test_published_weights_work_as_they_were_trained(name, published, trained_as):
    try:
        file = hub.download(HubFile(f"timm/{name}", published))
    except UserError:
        pytest.skip("needs huggingface.co")
    vision = build(name)
    reference = timm.create_model(trained_as, pretrained=True, pretrained_cfg_overlay={"file": file})
    assert_gives_timms_features(vision.load_weights(vision.encoder.weights), reference, 7)


def test_a_model_saved_with_gelu_keeps_it():
    name = "vit_base_patch32_clip_224.metaclip_400m"
    saved = registry.PluginSpec("encoder", "timm", "attncli", {"name": name}).as_saved()
    with torch.device("meta"):
        old, new = (vision.encoder.body.blocks[0].mlp.act for vision in (VisionEncoder(saved), build(name)))
    assert (type(old), type(new)) == (torch.nn.GELU, timm.layers.QuickGELU)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("coat_tiny", 224, "several branches"),
        ("crossvit_tiny_240", 240, "several branches"),
        ("test_vit", 8, "cannot take pictures of size 8"),
    ],
)
def test_what_cannot_work_is_refused(name, size, message):
    with pytest.raises(UserError, match=message):
        build(name, size=size, pretrained=False)


def test_a_backbone_of_one_cell_is_warned_of():
    with pytest.warns(UserWarning, match="one cell"):
        build("pit_ti_224", pretrained=False)
