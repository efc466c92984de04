"""hashcat passes its self-test and recovers a password that this test hashed. Its kernels are the largest we know."""

import hashlib

import pytest

pytestmark = pytest.mark.full

PASSWORD = "clink7"
# hashcat's mode number, and the hash.
HASHES = {
    "md5": (0, hashlib.md5(PASSWORD.encode()).hexdigest()),
    "sha256": (1400, hashlib.sha256(PASSWORD.encode()).hexdigest()),
    "sha512": (1700, hashlib.sha512(PASSWORD.encode()).hexdigest()),
    "bcrypt": (3200, "$2b$04$abcdefghijklmnopqrstuuAdu4476tJc88uRhU4WLxY59WcIhfi02"),
}
# bcrypt has only the pure kernel.
RUNS = [(name, "pure") for name in HASHES] + [(name, "optimized") for name in HASHES if name != "bcrypt"]


@pytest.mark.parametrize(("algorithm", "kernels"), RUNS)
def test_a_known_password_is_recovered(on_clinker, tmp_path, algorithm, kernels):
    mode, digest = HASHES[algorithm]
    # hashcat keeps its program binaries and its findings under the home folder.
    home = {name: str(tmp_path) for name in ["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"]}
    command = ["hashcat", f"--hash-type={mode}", "--attack-mode=3", "--opencl-device-types=1,2", "--potfile-disable"]
    command += ["--optimized-kernel-enable"] * (kernels == "optimized")
    # The second run loads the binaries that the first one saved.
    for _ in range(2):
        result = on_clinker(*command, digest, "cli?lk?d", env=home, cwd=tmp_path, input="")
        assert f"{digest}:{PASSWORD}\n" in result.stdout and "self-test failed" not in result.stdout + result.stderr
