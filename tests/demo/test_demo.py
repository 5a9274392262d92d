import cv2
import numpy as np
import pytest

from drcn_engine import Job
from drcn_engine.demo.camera import Camera
from drcn_engine.demo.shot import Shot
from drcn_engine.evaluate.sequences import score_sequences
from tests.shots import read_image
from tests.terminal import drcn


@pytest.fixture(scope="module")
def frames():
    shot = Shot(192, 3)
    return [shot.frame(index) for index in range(3)]


def test_the_shot_is_hdr_and_the_matte_covers_the_figure_but_not_its_shadow(frames):
    for frame in frames:
        matte = frame.matte[..., 0]
        assert frame.plate.shape == (108, 192, 3) and frame.plate.max() > 10 and np.isfinite(frame.plate).all()
        assert np.array_equal(frame.plate[:88][matte[:88] == 0], frame.truth[:88][matte[:88] == 0])
        assert ((frame.plate < 0.5 * frame.truth).all(2) & (matte == 0)).sum() > 30
        assert np.abs(frame.plate - frame.truth)[matte > 0.99].mean() > 0.05
        assert ((matte > 0.1) & (matte < 0.9)).sum() > (matte > 0.99).sum() / 4


def test_the_figure_crosses_far_enough_to_uncover_what_it_hid(frames):
    assert not (frames[0].matte * frames[-1].matte).any()


def test_near_things_move_more_than_far_ones():
    camera, point = Camera(960), np.float32([[[480, 300]]])
    near, far = (cv2.perspectiveTransform(point, camera.homography(depth, 0.5)) - point for depth in (9, 1000))
    assert near[0, 0, 0] - far[0, 0, 0] == pytest.approx(0.4 * camera.focal_px / 9, rel=0.05)


def test_the_demo_removes_the_figure_and_its_shadow_and_leaves_a_picture_and_a_job(tmp_path):
    drcn("demo", tmp_path, "--width", 256, "--length", 8)
    job = Job.load(tmp_path / "job.yaml")
    before, after = (score_sequences(path, tmp_path / "truth", matte=job.matte)[0] for path in (job.plate, job.output))
    assert after["psnr_matte"] > before["psnr_matte"] + 6
    plate, clean, truth = (
        read_image(tmp_path / f"{name}/{name}.1005.exr")[..., :3] for name in ("plate", "clean", "truth")
    )
    shaded = (plate < 0.6 * truth).all(2) & (read_image(tmp_path / "matte/matte.1005.exr")[..., 0] == 0)
    assert np.mean(clean[shaded] > 0.6 * truth[shaded]) > 0.85
    assert cv2.imread(str(tmp_path / "before_after.png")).shape[1] > 2 * 256
    assert not job.overwrite


def test_the_demo_replaces_an_earlier_demo_but_nobodys_work(tmp_path, plain_engine):
    (tmp_path / "job.yaml").write_text("mine")
    assert "new or empty folder" in drcn("demo", tmp_path, code=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    for width, length in ((160, 3), (128, 2)):
        drcn("demo", tmp_path / "demo", "--width", width, "--length", length)
    assert len(list((tmp_path / "demo/clean").iterdir())) == 2
