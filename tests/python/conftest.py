"""Fixtures that several files use."""

import importlib
import importlib.util
import sys
import types

import pytest


@pytest.fixture(scope="session")
def RarDataset():
    """Where PyTorch is not installed, it gets the one thing that it needs: a base class."""
    if importlib.util.find_spec("torch"):
        return importlib.import_module("gunrar.torch").RarDataset
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "torch.utils.data", types.SimpleNamespace(Dataset=object))
        return importlib.import_module("gunrar.torch").RarDataset
