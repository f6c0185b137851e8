import os
import shutil

import pytest
import torch
from click.testing import CliRunner

import attncli
from attncli.base import terminal
from attncli.cli import main
from attncli.registry import discovery
from helpers import TINY, write_photos


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))


@pytest.fixture(scope="session", autouse=True)
def _session(tmp_path_factory):
    """Tiny models gain nothing from threads, and child processes need the other cores."""
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["ATTN_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ATTN_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setattr(terminal, "quiet", False)
    monkeypatch.setattr(discovery, "_handed_over", {})
    torch.manual_seed(0)


@pytest.fixture
def attn():
    """Runs the command in this process. A traceback fails the test, as does an unexpected status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "my photos é")


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return attncli.train(data=write_photos(folder / "data"), out=folder / "run", **TINY | {"epochs": 12}).path


@pytest.fixture
def run(_trained, tmp_path):
    """A small finished run, the test's own to change."""
    return shutil.copytree(_trained, tmp_path / "run")
