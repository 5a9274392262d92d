import cv2
import numpy as np
import OpenImageIO as oiio
import pytest

import drcn_engine
from drcn_engine.review import open_result, write_thumbnail
from drcn_engine.review.drawing import BLUE, ORANGE, plot
from tests.shots import frame, make_shot, write_image
from tests.terminal import drcn, saved_job

pytestmark = pytest.mark.usefixtures("plain_engine")


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path)


def movie_frames(path):
    movie = cv2.VideoCapture(str(path))
    return [movie.read()[1] for _ in range(int(movie.get(cv2.CAP_PROP_FRAME_COUNT)))]


def magenta(picture):
    """Where the tiny shots' object shows."""
    return (picture[..., ::2].min(2) > 200) & (picture[..., 1] < 130)


def test_the_movie_shows_the_object_on_the_left_and_not_on_the_right(shot):
    drcn("inpaint", "--job", saved_job(shot))
    drcn("review", "--job", saved_job(shot), "-o", shot.folder / "review")
    assert {path.name for path in (shot.folder / "review").iterdir()} == {
        "before_after.mp4",
        "confidence.png",
        "contact_sheet.png",
    }
    pictures = movie_frames(shot.folder / "review/before_after.mp4")
    for picture, matte in zip(pictures, shot.mattes, strict=True):
        before, after = np.split(magenta(picture), 2, axis=1)
        assert not after.any()
        assert np.nonzero(before)[1].mean() == pytest.approx(5 * np.nonzero(matte)[1].mean() + 2, abs=2)


def test_the_sheet_leads_with_the_least_confident_frame_and_marks_what_was_invented(shot):
    for number, matte in zip(shot.numbers, shot.mattes, strict=True):
        matte[40:46, 4:10] = 1  # never seen
        matte[16:25] *= number != 1005
        write_image(frame(shot.matte, number), matte)
    job = shot.job(aovs=True)
    drcn_engine.inpaint(job)
    with open_result(job) as result:
        assert result.weakest()[0] == 1005
        before, after = np.split(result.contact_sheet()[:400, :806].astype(int), 2, axis=1)
    orange = [((tile[..., 0] - tile[..., 2] > 90) & (tile[..., 0] > 170)).sum() for tile in (before, after)]
    assert orange[0] - orange[1] == pytest.approx((6 * 400 / 48) ** 2, rel=0.2)


def test_the_plot_puts_high_values_at_the_top_and_breaks_at_gaps():
    picture = plot(range(1, 12), [("", BLUE, {1: 1.0, 2: 1.0, 10: 1.0, 11: 1.0}), ("", ORANGE, {5: 0.0, 7: 0.0})])
    (high, across), (low, _) = (np.nonzero((picture == colour).all(2)) for colour in (BLUE, ORANGE))
    assert high.max() < 100 < 300 < low.min()
    assert across.min() < 100 and across.max() > 1000 and not ((across > 200) & (across < 900)).any()


def test_review_warns_of_frames_that_are_missing_or_out_of_date(shot):
    arguments = "review", "--job", saved_job(shot), "-o", shot.folder / "review"
    assert "no frames yet" in drcn(*arguments, code=2).stderr
    drcn_engine.inpaint(shot.job(frames="1001-1002", grow=1))
    warnings = drcn(*arguments).stderr
    assert "Not rendered: frames 1003-1006" in warnings and "other inputs or settings: frames 1001-1002" in warnings
    assert len(movie_frames(shot.folder / "review/before_after.mp4")) == 2


def test_an_anamorphic_plate_with_overscan_is_cropped_unsqueezed_and_played_at_its_rate(shot):
    attributes = {"PixelAspectRatio": 2.0, "FramesPerSecond": (oiio.TypeRational, (25, 1))}
    for number, plate, matte in zip(shot.numbers, shot.plates, shot.mattes, strict=True):
        plate[:, :3] = (4, 0, 4)
        plate[0, 0] = plate[30, 30] = np.nan
        windows = {"origin": (-3, -2), "display": (0, 0, 45, 45)}
        write_image(frame(shot.plate, number), plate, attributes=attributes, **windows)
        write_image(frame(shot.matte, number), matte, **windows)
    drcn_engine.inpaint(shot.job())
    write_thumbnail(shot.job(), shot.folder / "thumbnail.jpg")
    thumbnail = cv2.imread(str(shot.folder / "thumbnail.jpg"))
    assert thumbnail.shape == (320, 640, 3) and not magenta(thumbnail).any()
    with open_result(shot.job()) as result:
        result.write_movie(shot.folder / "50%d.mp4")
    (shot.folder / "50%d.mp4").rename(shot.folder / "movie.mp4")
    assert cv2.VideoCapture(str(shot.folder / "movie.mp4")).get(cv2.CAP_PROP_FPS) == 25


def test_a_movie_that_loses_frames_is_not_kept(shot, monkeypatch):
    drcn_engine.inpaint(shot.job())
    monkeypatch.setattr("heapq.merge", lambda packets, key: list(packets)[:-1])
    with pytest.raises(drcn_engine.DrcnError, match="incomplete"), open_result(shot.job()) as result:
        result.write_movie(shot.folder / "review/movie.mp4")
    assert not any((shot.folder / "review").iterdir())
