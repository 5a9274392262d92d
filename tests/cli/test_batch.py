"""No job of a batch or of a farm writes on another's inputs."""

import numpy as np
import pytest

from tests.shots import make_shot
from tests.studio import files_in
from tests.terminal import drcn, saved_job

pytestmark = pytest.mark.usefixtures("plain_engine")


@pytest.fixture
def shots(tmp_path):
    return make_shot(tmp_path / "a", frames=3), make_shot(tmp_path / "b", frames=3, seed=1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("command", ["inpaint", "farm"])
def test_a_job_does_not_overwrite_another_jobs_plate(shots, tmp_path, order, command):
    careless, other = shots
    (tmp_path / "link").symlink_to(other.plate.parent)
    output = tmp_path / "link" / other.plate.name
    jobs = [saved_job(careless, output=output, device="cpu"), saved_job(other, device="cpu")][::order]
    farm = ["--for", "openjd", "-o", tmp_path / "farm"] if command == "farm" else []
    result = drcn(command, "--job", *jobs, *farm, "--overwrite", code=2)
    assert f"is an input of {other.folder / 'job.yaml'}" in result.stderr
    assert np.array_equal(other.result(other.plate), other.plates)


def test_a_job_may_carry_on_from_an_earlier_ones_result_but_not_write_on_its_plate(shots):
    first, second = shots
    jobs = [saved_job(first), saved_job(second, plate=first.output)]
    drcn("inpaint", "--job", *jobs)
    drcn("inpaint", "--job", *jobs, "--overwrite", "--grow", 1)

    jobs = [
        saved_job(first, output=first.folder / "new"),
        saved_job(second, plate=first.folder / "new", output=first.plate),
    ]
    assert "is an input of" in drcn("inpaint", "--job", *jobs, "--overwrite", code=2).stderr
    assert np.array_equal(first.result(first.plate), first.plates)


def test_no_spelling_of_a_farm_folder_reaches_a_job_file(shots, tmp_path):
    shot, folder = shots[0], tmp_path / "farm"
    shot.job(device="cpu").save(folder / "template.yaml")
    text = (folder / "template.yaml").read_text()
    farm = ["farm", "--job", folder / "template.yaml", "-o", tmp_path / "new/../farm"]
    drcn(*farm, "--for", "openjd", code=2)
    assert files_in(folder) == ["template.yaml"] and not (tmp_path / "new").exists()

    drcn("farm", "--job", saved_job(shot, device="cpu"), "--for", "openjd", "-o", tmp_path / "used")
    (tmp_path / "used/template.yaml").write_text(text)
    drcn("farm", "--job", tmp_path / "used/template.yaml", "--for", "openjd", "-o", tmp_path / "used", code=2)
    assert (tmp_path / "used/template.yaml").read_text() == text
