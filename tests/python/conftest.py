import os
import subprocess
import sys
import textwrap
from pathlib import Path

import cube
import numpy as np
import pytest

HERE = Path(__file__).parent
# JAX would take most of a GPU for itself.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_addoption(parser):
    parser.addoption("--saved", type=Path, help="load kernels.cpp from this file, or save it there")


class Library:
    """Moves NumPy's arrays to a library and a device, and back."""

    def __init__(self, name):
        self.name, _, self.device = name.partition("-")
        self.module = pytest.importorskip(self.name)
        self.is_mutable = self.name != "jax"
        if self.device == "cuda" and not Path("/dev/nvidiactl").exists():
            pytest.skip("there is no GPU")

    def array(self, values, dtype="float32"):
        if self.name == "cupy" and dtype.startswith("float8"):
            pytest.skip("CuPy's DLPack has no fp8")
        if dtype.startswith(("bfloat", "float8")):
            pytest.importorskip("ml_dtypes")
        if self.name == "torch":
            wide = np.array(values, "float64" if "float" in dtype else dtype)
            return self.module.from_numpy(wide).to(getattr(self.module, dtype)).to(self.device)
        values = np.array(values).astype(dtype)
        if self.name == "jax":
            self.module.config.update("jax_enable_x64", True)
            return self.module.device_put(values, self.module.devices(self.device)[0])
        return self.module.asarray(values)

    def read(self, tensor):
        if self.name == "torch":
            return (tensor.double() if tensor.is_floating_point() else tensor).cpu().numpy()
        values = tensor.get() if self.name == "cupy" else np.asarray(tensor)
        return values.astype("float64") if "float" in values.dtype.name else values


MUTABLE = ["numpy", "torch-cpu", "torch-cuda", "cupy-cuda"]


@pytest.fixture(params=[*MUTABLE, "jax-cpu", "jax-cuda"])
def library(request):
    return Library(request.param)


@pytest.fixture(params=MUTABLE)
def mutable(request):
    return Library(request.param)


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def pytorch(request):
    return Library(request.param)


@pytest.fixture(scope="session")
def kernels(request):
    saved = request.config.getoption("--saved")
    module = cube.load(saved if saved and saved.exists() else HERE / "kernels.cpp")
    yield module
    if saved and not saved.exists():
        module.save(saved)


@pytest.fixture(autouse=True)
def no_failure_is_left():
    yield
    cube.sync()


@pytest.fixture
def run_script(tmp_path, kernels):
    """Runs Python in a new process, where `kernels` is the module."""

    def run(text, **options):
        start = f"import cube, numpy as np\nkernels = cube.load({str(HERE / 'kernels.cpp')!r})\n"
        script = tmp_path / "script.py"
        script.write_text(start + textwrap.dedent(text))
        command = [sys.executable, script]
        return subprocess.run(
            command, check=False, capture_output=True, text=True, timeout=200, **options
        )

    return run
