"""On the distribution's own lavapipe, however old, Clinker gives right results or says why it will not run."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.full


def test_it_works_or_refuses_clearly(clinker):
    (manifest,) = Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")
    environment = {"VK_DRIVER_FILES": str(manifest), "CLINKER_VALIDATE": "0"}
    checks = json.loads(clinker("doctor", "--json", check=False, env=environment).stdout)
    devices = [check for check in checks if check["check"] == "device"]
    bench = clinker("bench", "--quick", "--platform=clinker", check=False, env=environment)
    if devices[0]["status"] == "ok":
        assert bench.returncode == 0, bench.stderr
    else:
        assert "is skipped: its driver silently ends long loops early" in devices[0]["detail"]
        assert bench.returncode == 1 and "no usable Vulkan device" in bench.stderr
