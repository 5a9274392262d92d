import torch

from drcn_engine.files.disk import sha256_of
from drcn_engine.weights import SHIPPED_WEIGHTS
from tests.terminal import drcn


def test_doctor_reports_versions_device_weights_cache_and_hosts(cache_folder):
    text = drcn("doctor").stdout
    for fact in (
        torch.__version__,
        "auto picks",
        "was cleaned",
        sha256_of(SHIPPED_WEIGHTS),
        str(cache_folder),
        "Nuke",
        "Resolve",
    ):
        assert fact in text


def test_doctor_finishes_its_checks_and_fails_if_any_does(tmp_path, monkeypatch):
    (tmp_path / "cut.safetensors").write_bytes(SHIPPED_WEIGHTS.read_bytes()[:40])
    monkeypatch.setattr("drcn_engine.weights.SHIPPED_WEIGHTS", tmp_path / "cut.safetensors")
    monkeypatch.setenv("DRCN_CACHE", str(tmp_path / "cut.safetensors" / "cache"))
    text = drcn("doctor", code=1).stdout
    assert "Problems with: weights, cache." in text and "Resolve" in text
