"""A generated shot to try drcn on. It needs no data files and no network."""

from pathlib import Path

from drcn_engine.demo.shot import Shot
from drcn_engine.errors import InputError
from drcn_engine.files.frames import write_exr
from drcn_engine.job import Job
from drcn_engine.ordered import in_order
from drcn_engine.run.driver import Progress, quiet

FIRST_FRAME = 1001
MARKER = ".drcn-demo"


def write_shot(folder: Path, width: int = 960, length: int = 24, progress: Progress = quiet) -> Job:
    """Write the plate, matte and truth sequences and job.yaml, into a new folder or over an earlier demo."""
    if folder.exists() and any(folder.iterdir()) and not (folder / MARKER).exists():
        raise InputError(f"{folder} already holds files that are not a demo's. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    progress("generate", 0, length)
    shot = Shot(width, length)

    def film(index: int) -> None:
        frame = shot.frame(index)
        for name, pixels in (("plate", frame.plate), ("matte", frame.matte[..., 0]), ("truth", frame.truth)):
            write_exr(folder / name / f"{name}.{FIRST_FRAME + index}.exr", pixels)

    for done, _ in enumerate(in_order(film, range(length), threads=2), 1):
        progress("generate", done, length)
    for name in ("plate", "matte", "truth", "clean"):  # what a longer demo left
        for path in (folder / name).glob(f"{name}.[0-9][0-9][0-9][0-9].exr"):
            if int(path.name.split(".")[1]) >= FIRST_FRAME + length:
                path.unlink()
    plate, matte, output = (folder / name / f"{name}.####.exr" for name in ("plate", "matte", "clean"))
    job = Job(plate=plate, matte=matte, output=output, shadows="remove", aovs=True, shot="demo", task="cleanup")
    job.save(folder / "job.yaml")
    return job
