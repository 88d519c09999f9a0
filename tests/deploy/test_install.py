"""dfutag installed away from its checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.conftest import missing
from tests.support.rig import offline
from tests.support.samples import traffic

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_the_worker_with_its_models(source, tmp_path, rig):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True)
        [wanted] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        wanted = f"git+{ROOT.as_uri()}"
    else:
        missing("needs a git checkout")
    # The libraries are borrowed from this environment; a plain path does not bring its editable dfutag along.
    home = tmp_path / "environment"
    venv.create(home)
    (next(home.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = home / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "--ignore-installed", wanted], check=True)
    where = subprocess.check_output([python, "-c", "import dfutag_models as m; print(m.__file__)"], cwd=home, text=True)
    assert where.startswith(str(home))

    environment = rig.environment(http_port=0)
    environment["PATH"] += f":{sysconfig.get_path('scripts')}"
    demo = subprocess.check_output([home / "bin" / "dfutag", "demo"], cwd=home, env=environment, text=True)
    assert all(words in demo for words in ("Request for action", "Wh-question", "dfutag_units_total"))

    rig.create_topics()
    rig.send(events := traffic(30))
    with subprocess.Popen([home / "bin" / "dfutag", "run"], cwd=home, env=environment) as worker:
        try:
            units = rig.values("units", len(offline(events)))
        finally:
            worker.kill()
    assert {unit["model"].partition("@")[0] for unit in units} == {"email", "swda"}
