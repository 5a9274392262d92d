"""Files' digests, by content, without reading again the files that have not changed."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from drcn_engine.files.disk import Stamp, sha256_of
from drcn_engine.files.header import Header
from drcn_engine.movies import file_of, split_frame
from drcn_engine.storage.store import Store, key_of


def digests_of(headers: Iterable[Header], cache: Store) -> dict[Path, str]:
    """By file, so that all the frames of a movie have one entry."""
    stamps = {file_of(header.path): header.stamp for header in headers}
    key = key_of("digests", [(path.name, *stamp) for path, stamp in stamps.items()])
    digests = cache.recall(key)
    if digests is None:
        settled = all(map(_is_settled, stamps.values()))
        with ThreadPoolExecutor(4) as pool:
            digests = list(pool.map(sha256_of, stamps))
        if settled:
            cache.remember(key, digests)
    return dict(zip(stamps, digests, strict=True))


def frame_digest(header: Header, digests: Mapping[Path, str]) -> str:
    """`digests` are from `digests_of`."""
    file, number = split_frame(header.path)
    return digests[file] if number is None else key_of(digests[file], number, header.parts)


def _is_settled(stamp: Stamp) -> bool:
    """A file written within one tick of its clock could change again and keep its stamp."""
    tick_ns = 2e7 if stamp.changed_ns % 10**9 else 2e9
    return time.time_ns() - stamp.changed_ns > tick_ns
