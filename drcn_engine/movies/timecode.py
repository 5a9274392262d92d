"""SMPTE timecode."""

import re
from fractions import Fraction


def later(timecode: str, frames: int, rate: Fraction) -> str:
    """The timecode so many frames on. A semicolon marks drop-frame counting. Anything unreadable gives ""."""
    match = re.fullmatch(r"(\d+):(\d+):(\d+)([:;])(\d+)", timecode)
    if not match:
        return ""
    hours, minutes, seconds, frame = map(int, match.group(1, 2, 3, 5))
    fps = max(round(rate), 1)
    dropped = fps // 15 if match[4] == ";" else 0  # labels skipped at the start of nine minutes in ten
    minutes += 60 * hours
    count = (60 * minutes + seconds) * fps + frame - dropped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * fps - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * fps - dropped))
    seconds, frame = divmod(count, fps)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{match[4]}{frame:02}"
