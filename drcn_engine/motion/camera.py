"""The camera's motion, from corners over the whole frame: still, or the homography of one of the scene's planes.

Each frame of a run is matched directly with the first, so errors do not build up from frame to frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drcn_engine.device import upload
from drcn_engine.footage import Mask
from drcn_engine.imaging import Size, coordinates

Matrices = NDArray[np.float64]  # (T, 3, 3) homographies
Points = NDArray[np.float32]  # (..., 2) as x and y

# Lengths are in a proxy's pixels.
CORNERS = 250
CORNER_SPACING = 1 / 45  # of the longer side, so that no one thing has most of the corners
WINDOW = 13
SHADING = 25  # what is broader than this is light and shade, and is not tracked
LEAST_CORNERS = 10
ON_PLANE = 0.5
SAME_PLANE = 0.3  # over a whole run
EXACT = 0.06  # a looser fit would let a slow subject drag the camera
REST_BONUS = 1.25  # a fit always takes up some noise, so rest wins unless it is clearly worse
SIMPLE_BONUS = 1.1  # and so does a similarity against a homography
PLANES = 3
NEAR = 0.06  # of the longer side: how far from the hole a corner speaks for its surroundings
FAR_WEIGHT = 0.3
PROXY_TO_CELLS = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])


@dataclass(frozen=True)
class Tracks:
    corners: Points  # (N, 2) in the first frame
    places: Points  # (T, N, 2)
    found: Mask  # (T, N)
    rough: Matrices  # from the first frame to each, by the majority; carried on at its pace where that was lost


def _texture(proxy: NDArray[np.float16]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Detail of a fixed strength whatever the light, and where a window about a corner is wholly visible."""
    planes = proxy.astype(np.float32)
    seen = (planes[3] > 0.99).astype(np.float32)
    grey = planes[:3].sum(0) * seen
    detail = (grey - cv2.blur(grey, (SHADING, SHADING)) / (cv2.blur(seen, (SHADING, SHADING)) + 1e-4)) * seen
    strength = float(np.abs(detail).sum() / (seen.sum() + 1)) + 1e-3
    clear = cv2.erode(seen.astype(np.uint8), np.ones((WINDOW + 2, WINDOW + 2), np.uint8))
    return (detail * (20 / strength) + 128.5).clip(0, 255).astype(np.uint8), clear


def _project(matrix: NDArray[Any], points: Points) -> Points:
    return np.asarray(cv2.perspectiveTransform(points[None], matrix)[0], np.float32)


def _fit(first: Points, second: Points, tolerance: float = ON_PLANE) -> tuple[NDArray[np.float64] | None, Mask]:
    """The homography that most pairs follow, and those pairs."""
    if len(first) >= LEAST_CORNERS:
        matrix, inliers = cv2.findHomography(first, second, cv2.RANSAC, tolerance, maxIters=200)
        if matrix is not None and inliers.sum() >= LEAST_CORNERS and 0.25 < np.linalg.det(matrix) < 4:
            return np.asarray(matrix, np.float64), inliers[:, 0] > 0
    return None, np.zeros(len(first), bool)


def _simplest(first: Points, second: Points) -> NDArray[np.float64] | None:
    """A similarity if it fits about as well as a homography, which wobbles far from its corners.

    Where the scenery has corners in one strip alone, a homography can also bend to take in a shadow's.
    """
    matrix = _fit(first, second)[0]
    if matrix is None:
        return None
    rigid = cv2.estimateAffinePartial2D(first, second, ransacReprojThreshold=SAME_PLANE, maxIters=100)[0]
    options = [matrix] if rigid is None else [np.vstack([rigid, [0, 0, 1]]), matrix]
    misses = [np.median(np.linalg.norm(_project(option, first) - second, axis=1)) for option in options]
    return options[0] if misses[0] <= SIMPLE_BONUS * misses[-1] else matrix


def _track(proxies: Sequence[NDArray[np.float16]]) -> Tracks | None:
    first, clear = _texture(proxies[0])
    height, width = first.shape
    spacing = max(3.0, CORNER_SPACING * max(height, width))
    spots = cv2.goodFeaturesToTrack(first, CORNERS, 0.01, spacing, mask=clear, blockSize=5)
    if spots is None or len(spots) < LEAST_CORNERS:
        return None
    corners = np.asarray(spots[:, 0], np.float32)
    places, found, rough, pace = [corners], [np.ones(len(corners), bool)], [np.eye(3)], np.eye(3)
    for proxy in proxies[1:]:
        texture, clear = _texture(proxy)
        guess = pace @ rough[-1]
        back = cv2.warpPerspective(
            texture, guess, (width, height), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, borderValue=(128,)
        )
        moved, status, _ = cv2.calcOpticalFlowPyrLK(first, back, corners, corners.copy(), winSize=(WINDOW, WINDOW))
        place = _project(guess, np.asarray(moved, np.float32))
        x, y = np.nan_to_num(place).clip(-1, max(height, width)).round().astype(int).T
        sound = (status[:, 0] > 0) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
        sound[sound] = clear[y[sound], x[sound]] > 0
        sound &= texture.std() > 0.25 * first.std()  # on a blank frame every corner would seem to stay put
        matrix = _simplest(corners[sound], place[sound])
        if matrix is not None:
            pace = matrix @ np.linalg.inv(rough[-1])
        rough.append(guess if matrix is None else matrix)
        places.append(place)
        found.append(sound & (matrix is not None))
    return Tracks(corners, np.nan_to_num(np.stack(places)), np.stack(found), np.stack(rough))


def _poses(tracks: Tracks, members: Mask) -> Matrices:
    """From the first frame to each, by these corners."""
    poses = tracks.rough.copy()
    for t in range(1, len(poses)):
        used = members & tracks.found[t]
        if (matrix := _simplest(tracks.corners[used], tracks.places[t, used])) is not None:
            poses[t] = matrix
    return poses


def _planes(tracks: Tracks) -> Iterator[Mask]:
    """The corners of the largest planes."""
    last = int(np.flatnonzero(tracks.found.any(1))[-1])
    left = tracks.found[last].copy()
    for _ in range(PLANES):
        members = np.zeros_like(left)
        members[left] = _fit(tracks.corners[left], tracks.places[last, left], SAME_PLANE)[1]
        if members.any():
            yield members
        left &= ~members


def _support(tracks: Tracks, poses: Matrices, weights: NDArray[np.float64], tolerance: float = EXACT) -> float:
    """The share of the corners that follow these poses."""
    misses = np.stack([_project(pose, tracks.corners) for pose in poses]) - tracks.places
    votes = tracks.found[1:] * weights
    return float((votes / (1 + np.square(misses[1:] / tolerance).sum(2))).sum() / (votes.sum() + 1e-9))


def track_camera(proxies: Sequence[NDArray[np.float16]], hole: Mask) -> tuple[Matrices, Mask, float]:
    """For the T steps between T + 1 proxies: their homographies in cells, whether each was measured, and their support.

    The camera is at rest, or follows one plane: whichever more corners support, and most of all those near the
    (h, w) `hole`, which are the cells to be filled on any of these frames.
    """
    rest, tracks = np.tile(np.eye(3), (len(proxies), 1, 1)), _track(proxies)
    if tracks is None:
        return rest[1:], np.zeros(len(proxies) - 1, bool), 0
    x, y = (tracks.corners // 2).astype(int).T
    distance = cv2.distanceTransform((~hole).view(np.uint8), cv2.DIST_L1, 3)[y, x].clip(0, sum(hole.shape))
    weights = FAR_WEIGHT + 1 / (1 + (distance / (NEAR * max(hole.shape))) ** 2)
    options = [_poses(tracks, members) for members in _planes(tracks)]
    poses = max(options, key=partial(_support, tracks, weights=weights), default=rest)
    measured = np.asarray(tracks.found.any(1))
    if REST_BONUS * _support(tracks, rest, weights) >= _support(tracks, poses, weights):
        return rest[1:], measured[1:] & measured[:-1], _support(tracks, rest, weights, SAME_PLANE)
    support = _support(tracks, poses, weights, SAME_PLANE)
    poses = PROXY_TO_CELLS @ poses @ np.linalg.inv(PROXY_TO_CELLS)
    return poses[1:] @ np.linalg.inv(poses[:-1]), measured[1:] & measured[:-1], support


def camera_flows(matrices: Matrices, size: Size, device: torch.device) -> Tensor:
    """(T, 2, h, w): what the homographies do to each cell. A still camera's is exactly 0."""
    change = matrices / matrices[:, 2:, 2:] - np.eye(3)
    if not change.any():
        return torch.zeros(len(matrices), 2, *size, device=device)
    grid = coordinates(size, device)
    across, down, shift = upload(change.astype(np.float32), device)[..., None, None].unbind(2)
    moved, depth = (torch.addcmul(shift, across, grid[:, :1, :1]) + down * grid[:, 1:, :, :1]).split(2, 1)
    return torch.addcmul(moved, grid, depth, value=-1).div_((1 + depth).clamp_min_(0.1))
