import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

from helpers import ROOT, finished, flags, pip_install, tiny


def test_the_wheel_and_a_git_url_carry_everything(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "runs", "dist")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        finished(["git", *command], cwd=source)
    finished([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    site = pip_install(tmp_path / "site", f"git+{source.as_uri()}")
    packaged = [name for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name]
    assert all((site / name).exists() for name in packaged)
    assert not any("fone" in name for name in packaged)

    # With -S no .pth file is read, so the checkout is out of reach.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    yoto = [sys.executable, "-S", site / "bin" / "yoto"]
    result = json.loads(finished([*yoto, "run", "--out", "run", "--json", *flags(tiny())], env=environment).stdout)
    assert len(result["ranking"]) == 3
    finished([*yoto, "new-plugin", "mine"], env=environment)
    assert Path("run/report.html").exists()
