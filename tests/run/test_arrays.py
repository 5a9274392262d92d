import numpy as np
import pytest

from drcn_engine import InputError, inpaint_arrays
from drcn_engine.footage import CleanFrame
from drcn_engine.run.array_footage import ArrayFootage
from tests.plain_engine import INVENTED
from tests.shots import make_arrays

pytestmark = pytest.mark.usefixtures("plain_engine")
PLATE, MATTE, TRUTH = make_arrays()
for constant in (PLATE, MATTE, TRUTH):
    constant.flags.writeable = False  # the call must not write to its arguments


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [[0], [0, 1, 2], [0, 1, 2, 1]])
def test_the_result_has_the_plates_shape_and_type(dtype, channels):
    scale = 1 if np.dtype(dtype).kind == "f" else 60
    plate, expected = ((pixels[..., channels] * scale).astype(dtype) for pixels in (PLATE, TRUTH))
    expected[..., 3:] = plate[..., 3:]
    result = inpaint_arrays(plate, MATTE)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "matte", [MATTE > 0, np.uint8(MATTE), np.uint8(MATTE) * 255, np.int64(MATTE), MATTE[..., None], MATTE.tolist()]
)
def test_a_matte_may_be_of_any_type(matte):
    assert np.array_equal(inpaint_arrays(PLATE, matte), TRUTH)


def test_one_frame_needs_no_time_axis_and_one_matte_serves_every_frame():
    assert np.array_equal(inpaint_arrays(PLATE[0], MATTE[0]), np.where(MATTE[0, ..., None] > 0, INVENTED, PLATE[0]))
    assert np.array_equal(inpaint_arrays(PLATE, MATTE[0]), np.where(MATTE[0, ..., None] > 0, INVENTED, PLATE))


def test_an_empty_matte_starts_no_engine(plain_engine):
    assert np.array_equal(inpaint_arrays(PLATE, 0 * MATTE), PLATE) and not plain_engine


def test_frames_clean_frames_holdout_and_aovs():
    aovs, holdout = np.ones((*MATTE.shape, 3), np.float32), np.eye(48, 64, dtype=bool)
    paint = {1003: np.full((48, 64, 3), 2.0)}
    result = inpaint_arrays(
        PLATE, MATTE, holdout=holdout, clean_frames=paint, first_frame=1001, frames="1001-1002", aovs=aovs
    )
    filled = (MATTE > 0) & ~holdout & (np.arange(6) < 2)[:, None, None]
    assert np.array_equal(result, np.where(filled[..., None], 2, PLATE))
    assert np.array_equal(aovs, filled[..., None] * [1, 1, 0])


@pytest.mark.parametrize(
    ("plate", "matte", "controls", "message"),
    [
        (PLATE.transpose(0, 3, 1, 2), MATTE, {}, "channels last"),
        (PLATE, MATTE[:3], {}, r"needs \(6, 48, 64\)"),
        (np.int32(PLATE), MATTE, {}, "is int32"),
        (PLATE, MATTE, {"output": "x"}, "takes no 'output'"),
        (PLATE, MATTE, {"quality": "best"}, "'draft' or 'final'"),
        (PLATE, MATTE, {"clean_frames": {1001: TRUTH[0]}}, "Set first_frame"),
        (np.broadcast_to(PLATE[0, 0, 0], (1, 20_000, 20_000, 3)), MATTE, {}, "past the limit"),
    ],
)
def test_wrong_arguments_are_input_errors(plate, matte, controls, message):
    with pytest.raises(InputError, match=message):
        inpaint_arrays(plate, matte, **controls)


def test_a_frames_digest_follows_its_plate_masks_and_clean_frame():
    hole = MATTE > 0
    footages = [ArrayFootage(PLATE, hole), ArrayFootage(TRUTH, hole), ArrayFootage(PLATE, ~hole)]
    footages += [ArrayFootage(PLATE, hole, ~hole), ArrayFootage(PLATE, hole, clean_frames={0: CleanFrame(TRUTH[0])})]
    assert len({footage.digest(0) for footage in footages}) == 5
    assert footages[0].digest(1) == footages[4].digest(1)


@pytest.mark.parametrize(
    "lay_out",
    [
        np.asfortranarray,
        lambda array: np.rot90(np.rot90(array, axes=(1, 2)).copy(), -1, axes=(1, 2)),
        lambda array: array.repeat(2, 2)[:, :, ::2],
        lambda array: array.astype(array.dtype.newbyteorder()),
    ],
    ids=["fortran", "rotated", "strided", "byte-swapped"],
)
@pytest.mark.parametrize("dtype", [np.float16, np.uint16])
def test_strides_and_byte_order_change_nothing(lay_out, dtype, plain_engine):
    plate, matte = (PLATE * 60).astype(dtype), (MATTE * (1 if dtype is np.float16 else 65535.0 / 2)).astype(dtype)
    holdout = matte[::-1, ::-1].copy()
    expected = inpaint_arrays(plate, matte, holdout=holdout, feather=2, matte_mode="mix")
    result = inpaint_arrays(lay_out(plate), lay_out(matte), holdout=lay_out(holdout), feather=2, matte_mode="mix")
    assert result.dtype == lay_out(plate).dtype and np.array_equal(result, expected)
    footage = plain_engine[-1].footage
    given = footage.plate(1), footage.masks(1).hole, footage.masks(1).holdout
    assert all(array.flags.c_contiguous and array.dtype.isnative for array in given)
