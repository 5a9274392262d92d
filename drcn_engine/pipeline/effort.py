"""What each `--quality` spends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    thumb_side: int  # about the longer side of a thumbnail
    accounts: int  # of the hidden motion; each gives a layer from behind and one from ahead
    align: bool
    ring: int  # cells around the hole on which a layer is compared with the frame
    margin: int  # cells of context around a tile's core, over which it fades into the next


EFFORTS = {"final": Effort(640, 2, True, 4, 3), "draft": Effort(320, 1, False, 2, 2)}
