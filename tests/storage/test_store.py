import os
import time

import numpy as np
import pytest

from drcn_engine import DrcnError
from drcn_engine.storage.store import Store, default_folder, key_of


def age(path, hours):
    os.utime(path, (time.time() - 3600 * hours,) * 2)


def test_a_damaged_entry_is_missing_and_never_wrong(tmp_path):
    cache, values = Store(tmp_path), np.arange(40.0)
    cache.save(key_of(1), {"a": values})
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for at in range(0, len(whole), 3):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(data)
            assert cache.load(key_of(1)) is None
    path.write_bytes(whole)
    assert np.array_equal(cache.load(key_of(1))["a"], values)


def test_entries_follow_the_umask_so_that_other_users_can_read_them(tmp_path):
    before = os.umask(0o002)
    try:
        Store(tmp_path).save(key_of(1), {"a": np.ones(1)})
    finally:
        os.umask(before)
    assert next(tmp_path.iterdir()).stat().st_mode & 0o777 == 0o664


def test_pruning_drops_the_entries_used_longest_ago_and_nothing_else(tmp_path):
    cache = Store(tmp_path)
    for hours in (0, 2, 3, 4, 5):
        cache.save(key_of(hours), {"a": np.zeros(10_000, np.uint8)})
        age(tmp_path / f"{key_of(hours)}.entry", hours)
    (tmp_path / "mine.entry").write_bytes(bytes(50_000))
    age(tmp_path / "mine.entry", 99)
    cache.load(key_of(5))
    cache.prune(35_000)
    assert {path.stem for path in tmp_path.iterdir()} == {key_of(0), key_of(2), key_of(5), "mine"}
    cache.prune(0)
    assert {path.stem for path in tmp_path.iterdir()} == {key_of(0), key_of(5), "mine"}


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DrcnError, match=r"Cannot write to the cache in .*DRCN_CACHE"):
        Store(tmp_path / "file").save(key_of(1), {})


def test_the_place_is_drcn_cache_or_the_users_cache_folder(cache_folder, monkeypatch):
    assert default_folder() == cache_folder
    monkeypatch.delenv("DRCN_CACHE")
    assert "drcn" in default_folder().parts and default_folder().is_absolute()
