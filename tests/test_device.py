import pytest
import torch

from drcn_engine import InputError, device, inpaint
from tests.shots import make_shot

TOO_OLD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def old_card(monkeypatch):
    """torch lists it, and it fails only when it computes."""
    ones = torch.ones

    def failing(*shape, device=None, **keywords):
        if str(device).startswith("cuda"):
            raise RuntimeError(f"{TOO_OLD}\nFor debugging...")
        return ones(*shape, device=device, **keywords)

    monkeypatch.setattr(device, "_listed", lambda: ["cuda:0"])
    monkeypatch.setattr(torch, "ones", failing)
    device.fault_of.cache_clear()
    yield
    device.fault_of.cache_clear()


def test_the_trial_of_a_device_passes_on_one_that_works():
    assert device.fault_of("cpu") == ""


def test_auto_falls_back_from_a_card_that_cannot_compute_and_says_why(old_card, tmp_path):
    summary = inpaint(make_shot(tmp_path, frames=3).job())
    assert summary.device == "cpu" and any(TOO_OLD in line and "cuda:0" in line for line in summary.warnings)


def test_asking_for_such_a_card_by_name_is_refused(old_card):
    with pytest.raises(InputError, match="no kernel image"):
        device.pick_device("cuda")


def test_a_torch_without_cuda_names_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(InputError, match="install a CUDA build"):
        device.pick_device("cuda")


def test_an_unknown_kind_of_batching_is_refused(monkeypatch):
    monkeypatch.setenv("DRCN_BATCH_AS", "gpu")
    with pytest.raises(InputError, match="cpu or cuda"):
        device.batching_for(torch.device("cpu"))
