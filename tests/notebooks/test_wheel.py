import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.notebooks.serving import served

_ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder that holds what the wheel holds."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=_ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_in(folder, *patterns):
    return {path.relative_to(folder) for pattern in patterns for path in folder.glob(pattern) if path.is_file()}


def test_the_wheel_holds_every_notebook_template_and_stored_result_and_no_cache(installed):
    package = installed / "consequa_x"
    assert files_in(package / "notebooks", "**/*") == files_in(_ROOT / "notebooks", "*.py", "*.ipynb")
    assert files_in(package, "views/templates/*") == files_in(_ROOT / "consequa_x", "views/templates/*")
    studies = [f"{name}/*" for name in ("replay", "shapley", "calibration", "real_model", "real_blame")]
    assert files_in(package / "research/stored", "**/*") == files_in(_ROOT / "output", *studies)


def test_the_command_copies_a_notebook_out_of_the_wheel(installed, tmp_path):
    packaged = installed / "consequa_x/notebooks/overview.py"
    packaged.write_text(packaged.read_text() + "# From the wheel.\n")
    with served(tmp_path, "--edit", path=installed):
        assert (tmp_path / "consequa_overview.py").read_text() == packaged.read_text()
