"""What an artist sees of a node."""

import html

import numpy as np

from drcn_engine.job import Job


def pictures(node, numbers, *channels):
    return np.stack([node.image(number).array(*channels) for number in numbers])


def status(node):
    return html.unescape(node["drcn_status"].value())


def job_of(drcn, node):
    return Job.load(dict(drcn.renders())[node.fullName()])


def assert_cleaned(node, shot, gain=1):
    result, hole = pictures(node, shot.numbers), shot.mattes > 0
    assert np.array_equal(result[~hole], shot.plates[~hole] * np.float32(gain))
    assert result[hole].max() < 2 * gain  # the object is 4


def in_red(plates, mattes):
    share = mattes[..., None].astype(np.float32) / 2
    return plates * (1 - share) + np.float32([1, 0, 0]) * share
