"""What needs a real GPU: streams, graphs and the frameworks' allocators."""

import gc

import cube
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_a_tensor_on_another_device_is_named(kernels):
    x = torch.ones(2, device="cuda")
    with pytest.raises(ValueError, match="'b' is on the host, and 'a' is on cuda:0"):
        kernels.add[1, 2](x, x.cpu(), x)


def late_ones(count):
    """They are ready only long after this returns, on the current stream."""
    x = torch.zeros(count, device="cuda") + 1 - 1
    torch.cuda.synchronize()
    torch.cuda._sleep(500_000_000)
    x = x + 1
    assert not torch.cuda.current_stream().query()
    return x


def test_work_follows_pytorchs_side_stream(kernels):
    with torch.cuda.stream(torch.cuda.Stream()):
        # The first round compiles, which outlasts the delay.
        for _ in range(2):
            assert (kernels.triple(late_ones(1000)) + 1).tolist() == [4] * 1000


def test_two_libraries_in_one_call_are_ordered(kernels):
    cupy = pytest.importorskip("cupy")
    for _ in range(2):
        out = cupy.zeros(4, "float32")
        with torch.cuda.stream(torch.cuda.Stream()):
            x = late_ones(4)
            kernels.add[1, 4](x, x, out)
        assert out.tolist() == [2] * 4


def test_a_cupy_graph_keeps_its_temporaries(kernels):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.full(4, 2, "float32")
        assert kernels.triple(x).tolist() == [6] * 4
        stream.begin_capture()
        y = kernels.triple(x)
        graph = stream.end_capture()
        others = [cupy.full(4, 7, "float32") for _ in range(4)]
        x += 1
        graph.launch()
        assert (y.tolist(), [one.tolist() for one in others]) == ([9] * 4, [[7] * 4] * 4)


def test_a_jax_result_outlasts_the_work_that_jax_queues_on_it(kernels):
    jnp = pytest.importorskip("jax.numpy")
    large = jnp.ones((8192, 8192))
    inputs = [jnp.full(8192, i, "float32") for i in range(8)]
    results = [(large @ large)[0] * kernels.triple(x) for x in inputs]
    assert [float(y[0]) for y in results] == [8192 * 3 * i for i in range(8)]


def test_a_graph_replays_and_reports_its_failures(kernels):
    x, short = torch.zeros(64, 64, device="cuda"), torch.zeros(4, dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = cube.softmax(cube.matmul(x, x.T))
        kernels.count_up[1, 8](short)
    for _ in range(2):
        x.normal_(std=0.1)
        graph.replay()
        with pytest.raises(cube.Error, match="out of range"):
            cube.sync()
        torch.testing.assert_close(y, (x @ x.T).softmax(-1))


def test_memory_is_level_after_100_graphs(kernels):
    x = torch.ones(8 << 20, device="cuda")

    def free_after(graphs):
        for _ in range(graphs):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                total = cube.sum(kernels.triple(x))
            graph.replay()
            assert total.item() == 3 * x.numel()
            del graph, total
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    before = free_after(2)
    assert before - free_after(100) < 4 << 20
