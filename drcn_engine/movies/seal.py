"""A digest of a movie's pictures and sound, kept in its own tags, which shows damage that still decodes."""

import hashlib
import mmap
from pathlib import Path

from drcn_engine.movies.codecs import Container
from drcn_engine.movies.source import open_movie, reading

TAG = "drcn_seal"
BLANK = "not sealed by drcn: unfinished.."  # as long as a digest


def seal(path: Path, container: Container) -> None:
    """Tags are set before anything is encoded, so the digest takes the place of a blank one afterwards."""
    blank, digest = (text.encode(container.tag_encoding) for text in (BLANK, _digest(path)))
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            file.seek(content.rfind(blank) if container.tags_come_last else content.find(blank))
        file.write(digest)


def is_sealed(path: Path) -> bool:
    with reading(path), open_movie(path) as movie:
        return _digest(path) in movie.metadata.values()


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with open_movie(path) as movie:
        for packet in movie.demux(*movie.streams.video, *movie.streams.audio):
            if packet.size:
                digest.update(memoryview(packet))
    return digest.hexdigest()[: len(BLANK)]
