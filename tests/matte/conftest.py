import pytest

from tests.matte.scenes import ColourModel


@pytest.fixture(scope="session")
def real_model():
    """The folder of SAM 2.1 tiny, fetched once into the hub's cache."""
    from drcn_engine.matte.weights import ModelUnavailable, model_folder

    try:
        return model_folder()
    except ModelUnavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def colour_model(monkeypatch):
    model = ColourModel()
    monkeypatch.setattr("drcn_engine.matte.weights.model_folder", lambda name: None)
    monkeypatch.setattr("drcn_engine.matte.weights.load_model", lambda folder, size, device: model)
    return model
