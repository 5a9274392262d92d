"""Sets up stock paint tools over one frame of the result."""

from __future__ import annotations

from typing import Any, cast

import nuke

from . import export
from . import node as knobs
from .engine import Problem
from .take import Take

STEP = 110  # between nodes in the graph


def set_up(node: nuke.Group, take: Take, number: int) -> None:
    """The paint lies on a Read of the take's file: the node's own output would make a loop."""
    if number in knobs.numbers(node, "clean_frames"):
        raise Problem(f"Frame {number} is a clean frame already. Its paint is connected to the clean input.")
    if not export.frame_file(take.pattern, number).exists():
        raise Problem(f"The result has no frame {number} to paint on. Render it first.")
    earlier = knobs.source(node, "clean")
    with knobs.one_undo("Paint a DRCN clean frame"), node.parent():
        read, paint = nuke.nodes.Read(), nuke.nodes.RotoPaint()
        knobs.set_reader(read, take.pattern, take.notes["format"], range(number, number + 1))
        paint.setInput(0, read)
        paint["label"].setValue(f"clean frame {number}")
        chain = [read, paint]
        if earlier is not None:
            chain.append(nuke.nodes.Switch())
            chain[-1].setInput(0, earlier)
            chain[-1].setInput(1, paint)
            cast(Any, chain[-1]["which"]).setExpression(f"frame == {number}")
        column = 2 + len(knobs.numbers(node, "clean_frames"))
        for row, added in enumerate(chain, -2):
            added.setXYpos(node.xpos() + STEP * column, node.ypos() + STEP * row)
        node.setInput(knobs.INPUTS.index("clean"), chain[-1])
        knobs.add_number(node, "clean_frames", number)
        knobs.set_status(node, f"Paint frame {number} in {paint.name()}, then render again.")
    nuke.frame(number)
    if nuke.GUI:
        nuke.show(paint)
        nuke.connectViewer(0, paint)
