import os
import subprocess
import sys

from tests.needs import ROOT

DEMO_WITHOUT_TRAINING = """
import sys
sys.modules.update(torch=None, onnx=None, numba=None, scipy=None)
import railcast.cli
assert railcast.cli.__file__.startswith(sys.argv.pop()), "the checkout was imported"
railcast.cli.main()
"""


def test_the_wheel_runs_the_demo_outside_the_checkout_without_torch(tmp_path):
    site = tmp_path / "site"
    install = ["install", "--quiet", "--no-deps", "--no-compile", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    demo = [sys.executable, "-c", DEMO_WITHOUT_TRAINING, "demo", "--out", "out", site]
    subprocess.run(demo, check=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})

    assert len(list(tmp_path.glob("out/*/report.html"))) == 2
    assert not (site / "stream").exists()
