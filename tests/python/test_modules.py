import json
import os
import re
import shutil
import threading
import time
import zipfile
from pathlib import Path

import cube
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
FILL = "template <class T> [[cube::kernel]] void fill(cube::Array<T>& x) { x[0] = T(value); }\n"
GET = "[[cube::export]] int get() { return value; }\n"


@pytest.fixture
def no_clang(monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("it compiled")

    return lambda: monkeypatch.setattr("subprocess.run", refuse)


def test_a_compile_error_is_clangs_at_the_users_line():
    with pytest.raises(cube.CompileError) as caught:
        cube.compile("\ufeff// One.\r\n[[cube::kernel]] void f() {\r\n  int x = y;\r\n}\r\n")
    assert "<source>:3:11: error: use of undeclared identifier 'y'" in str(caught.value)
    with pytest.raises(cube.CompileError, match="undefined reference to `elsewhere"):
        cube.compile("int elsewhere(); [[cube::export]] int f() { return elsewhere(); }")
    with pytest.raises(TypeError, match="'flags' must be a list"):
        cube.compile("", flags="-O1")


def test_a_module_is_built_once_for_its_content_and_headers(tmp_path, no_clang):
    folder = tmp_path / "a b#$é"
    folder.mkdir()
    (folder / "value.hpp").write_text("constexpr int value = 1 + MORE;")
    (folder / "k.cpp").write_bytes(b'\xef\xbb\xbf#include "value.hpp"\r\n' + GET.encode())
    time.sleep(0.02)

    def value(more):
        return cube.load(folder / "k.cpp", flags=[f"-DMORE={more}"]).get()

    assert (value(0), value(10)) == (1, 11)
    (folder / "value.hpp").write_text("constexpr int value = 2 + MORE;")
    time.sleep(0.02)
    assert value(0) == 2
    no_clang()
    assert value(0) == 2


def test_text_finds_headers_in_the_working_folder_and_in_those_named(tmp_path, monkeypatch):
    (tmp_path / "far").mkdir()
    (tmp_path / "far/far.hpp").write_text("constexpr int far = 30;")
    (tmp_path / "near.hpp").write_text("#include <far.hpp>\nconstexpr int value = far + 4;")
    monkeypatch.chdir(tmp_path)
    assert cube.compile('#include "near.hpp"\n' + GET, include_dirs=["far"]).get() == 34


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A module with one instance, whose source is gone."""
    folder = tmp_path_factory.mktemp("source")
    (folder / "value.hpp").write_text("constexpr int value = 7;")
    (folder / "k.cpp").write_text('#include "value.hpp"\n' + FILL + GET)
    module = cube.load(folder / "k.cpp")
    shutil.rmtree(folder)
    module.fill[1, 1](np.zeros(1, "int32"))
    path = tmp_path_factory.mktemp("saved") / "k.cube"
    module.save(path)
    return path


def test_a_saved_module_needs_no_clang_and_no_cache(saved, no_clang, monkeypatch, tmp_path):
    monkeypatch.setenv("CUBE_CACHE_DIR", str(tmp_path))
    no_clang()
    module, x = cube.load(saved), np.zeros(1, "int32")
    module.fill[1, 1](x)
    assert (module.get(), x) == (7, 7)


def test_a_damaged_or_later_saved_module_is_an_error(saved, tmp_path):
    content = saved.read_bytes()
    middle = len(content) // 2
    for damaged in [content[:middle], content[:middle] + b"????" + content[middle + 4 :]]:
        (tmp_path / "bad").write_bytes(damaged)
        with pytest.raises(cube.Error, match="is damaged"):
            cube.load(tmp_path / "bad")
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("module.json", json.dumps({"format": 2}))
    with pytest.raises(cube.Error, match="needs a later Cube"):
        cube.load(tmp_path / "later")


def test_the_first_saved_format_opens():
    module, x = cube.load(ROOT / "tests/formats/stored/module.v1.cube"), np.zeros(1, "int32")
    module.fill[1, 1](x)
    assert (module.get(), x) == (7, 7)


def test_other_threads_run_while_clang_does():
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(0.01):
            ticks.append(None)

    thread = threading.Thread(target=tick)
    thread.start()
    with pytest.warns(UserWarning, match="unheard of"):
        cube.compile(f"#warning unheard of {os.urandom(8).hex()}")
    done.set()
    thread.join()
    assert len(ticks) > 5


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_python_runs(page, run_script, tmp_path):
    if page != "README.md":
        pytest.importorskip("torch")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    run = run_script("\n".join(blocks), cwd=tmp_path)
    assert (len(blocks) > 0, run.returncode) == (True, 0), run.stderr
