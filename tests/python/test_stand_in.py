"""A GPU's tensors, on the stand-in driver of tests/machines/, which runs no kernel."""

import os
import shutil
from pathlib import Path

import pytest

STAND_INS = Path(__file__).parents[2] / "build/tests/stand_in"
pytestmark = pytest.mark.skipif(not STAND_INS.exists(), reason="scripts/test builds the stand-ins")

SCRIPT = """
import ctypes

pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))

class OnGpu:
    streams = []
    def __dlpack_device__(self):
        return 2, 0
    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = np.zeros(4, "float32").__dlpack__()
        ctypes.c_int32.from_address(pointer_in(capsule, b"dltensor") + 8).value = 2
        return capsule

print(kernels.triple(OnGpu()).__dlpack_device__(), OnGpu.streams)
try:
    kernels.add[1, 4](OnGpu(), np.zeros(4, "float32"), OnGpu())
except ValueError as error:
    print(error)
cube.sync()
print("nvidia/cu13/lib/libnvrtc.so.13" in open("/proc/self/maps").read())
"""


def test_a_gpus_tensors_launch_there_with_the_nvrtc_that_pip_installed(run_script, tmp_path):
    packaged = tmp_path / "nvidia/cu13/lib"
    packaged.mkdir(parents=True)
    for name in ["libnvrtc.so.13", "libnvrtc-builtins.so.13.99"]:
        shutil.copy(STAND_INS / name, packaged)
    shutil.copy(STAND_INS / "libcuda.so.1", tmp_path)
    # The script's own folder is on Python's path.
    variables = {
        "LD_LIBRARY_PATH": str(tmp_path),
        "CUBE_CACHE_DIR": str(tmp_path),
        "CUBE_NVRTC": "",
    }
    run = run_script(SCRIPT, env=os.environ | variables)
    assert run.stdout.splitlines() == [
        "(2, 0) [1]",
        "add(): 'b' is on the host, and 'a' is on cuda:0",
        "True",
    ], run.stderr
