"""Deleting takes never reaches anything else."""

from drcn_engine.hosts.orders import Order
from drcn_engine.hosts.takes import delete_unused
from drcn_engine.job import Job


def delete(root, *names, **order):
    delete_unused(Order(action="delete_unused", take=root, root=root, folders=list(names), confirmed=True, **order))


def test_no_name_leads_out_of_the_root(tmp_path):
    root, plates = tmp_path / "drcn", tmp_path / "plates"
    for folder in (root / "old", plates / "a"):
        folder.mkdir(parents=True)
    (root / "link").symlink_to(plates)
    delete(root, "old", "", ".", "..", "../plates", str(plates), "link", "link/a")
    assert (plates / "a").exists() and [path.name for path in root.iterdir()] == ["link"]


def test_a_take_that_is_still_filling_stays_with_all_that_it_reads(tmp_path):
    for name in ("filling", "export", "paint", "spare"):
        (tmp_path / name).mkdir()
    plate, paint = tmp_path / "export" / "plate.####.exr", f"{tmp_path}/paint/clean.exr@7"
    Job(plate=plate, matte_channel="A", clean_frames=[paint], output="out.####.exr").save(tmp_path / "filling/job.yaml")
    delete(tmp_path, "filling", "export", "paint", "spare")
    assert {path.name for path in tmp_path.iterdir()} == {"filling", "export", "paint"}
