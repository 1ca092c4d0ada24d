import concurrent.futures
import os
import pickle

import cube
import numpy as np
import pytest

STRAY = r"kernels.cpp:\d+: index [4-7] is out of range for length 4"


def test_a_failed_check_is_raised_once_by_sync(kernels, mutable):
    x = mutable.array([9] * 6, "int32")
    kernels.count_up[1, 8](x[:4])
    with pytest.raises(cube.Error, match=STRAY):
        cube.sync()
    cube.sync()
    assert mutable.read(x).tolist() == [0, 1, 2, 3, 9, 9]


def test_the_next_call_raises_it_once_it_is_known(kernels, mutable):
    x = mutable.array([0] * 4, "int32")
    kernels.count_up[1, 8](x)
    mutable.read(x)
    with pytest.raises(cube.Error, match=STRAY):
        cube.sum(x)
    assert mutable.read(cube.sum(x)) == 6


def test_else_it_fails_the_process_at_exit(run_script):
    run = run_script("kernels.count_up[1, 8](np.zeros(4, 'int32')); print('the end')")
    assert (run.returncode, run.stdout) == (1, "the end\n")
    assert "index 4 is out of range for length 4" in run.stderr


def test_the_checker_finds_a_race_on_a_host_tensor(kernels):
    x = np.zeros(4, "int32")
    with pytest.raises(cube.Error, match="race"), cube.checker():
        kernels.race[1, 4](x)
    with cube.checker("sm_80"):
        kernels.count_up[1, 4](x)
        assert cube.sum(x) == 6
    kernels.race[1, 4](x)


def test_a_variable_sends_a_whole_process_to_the_checker(run_script):
    run = run_script(
        "kernels.race[1, 4](np.zeros(1, 'int32'))", env=os.environ | {"CUBE_DEVICE": "cpu"}
    )
    assert (run.returncode, "race" in run.stderr) == (1, True)


def test_a_function_of_plain_memory_needs_no_llvm(run_script):
    done = run_script(
        """
        numbers = np.arange(4, dtype="float32")
        kernels.reverse(numbers)
        print(numbers)
        kernels.triple(numbers)
        """,
        env=os.environ | {"CUBE_LLVM_LIBRARY": "/no/such/library", "CUBE_DEVICE": "host"},
    )
    assert done.stdout == "[3. 2. 1. 0.]\n"
    assert "LLVM" in done.stderr


def test_threads_share_modules_and_kernels(kernels, mutable):
    def work(number):
        x = mutable.array([2] * 1000)
        kernels.power[4, 256](x, exponent=1 + number % 4)
        return mutable.read(cube.sum(kernels.triple(x)))

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(200))) == [6000 * 2 ** (i % 4) for i in range(200)]


def test_a_daemon_thread_may_be_in_a_call_at_exit(run_script):
    run = run_script("""
        import threading, time
        x = np.ones(100_000, "float32")
        kernels.triple(x)
        def work():
            while True:
                kernels.triple(x)
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
    """)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pools_workers_run_kernels_and_raise_their_failures(run_script, method):
    run = run_script(f"""
        import multiprocessing
        def work(kernel, length):
            x = np.zeros(length, "int32")
            kernel[2, 4](x)
            return x.tolist()
        if __name__ == "__main__":
            work(kernels.count_up, 8)
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.starmap(work, [(kernels.count_up, 8)] * 2) == [list(range(8))] * 2)
                try:
                    pool.apply(work, (kernels.count_up, 7))
                except cube.Error as error:
                    print("index 7 is out of range" in str(error))
    """)
    assert (run.returncode, run.stdout) == (0, "True\nTrue\n"), run.stderr


def test_an_unchecked_kernel_survives_pickling(kernels):
    x = np.full(8, 9, "int32")
    # The memory past the end is the test's own, and only an unchecked launch reaches it.
    pickle.loads(pickle.dumps(kernels.count_up.unchecked))[1, 8](x[:4])
    assert x.tolist() == list(range(8))
