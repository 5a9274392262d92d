"""The DRCN node for Nuke 13 to 17, installed as `drcn_nuke`. Standard library only, Python 3.7.

Without a GUI every action runs to its end and raises `Problem` on failure. With one it returns at once.
"""

from .actions import (
    add_shape_frame,
    check_next,
    clear_preview,
    delete_unused,
    earlier_take,
    later_take,
    load_farm_result,
    paint,
    paint_current,
    preview,
    publish,
    render,
    submit,
    track,
)
from .engine import Problem
from .fingerprint import out_of_date
from .node import create, renders

__all__ = [
    "Problem",
    "add_shape_frame",
    "check_next",
    "clear_preview",
    "create",
    "delete_unused",
    "earlier_take",
    "later_take",
    "load_farm_result",
    "out_of_date",
    "paint",
    "paint_current",
    "preview",
    "publish",
    "render",
    "renders",
    "submit",
    "track",
]
