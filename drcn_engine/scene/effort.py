"""What each `--quality` spends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    proxy_side: int  # about the longer side of a proxy
    hypotheses: int  # of the hidden motion; each gives a candidate from behind and one from ahead
    align: bool
    quick_invention: bool
    ring: int  # cells around the hole on which a candidate is compared with the frame
    margin: int  # cells of context around a tile's core, over which it fades into the next


EFFORTS = {
    "final": Effort(proxy_side=640, hypotheses=2, align=True, quick_invention=False, ring=4, margin=3),
    "draft": Effort(proxy_side=320, hypotheses=1, align=False, quick_invention=True, ring=2, margin=2),
}
