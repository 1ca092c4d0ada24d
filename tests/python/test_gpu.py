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


def test_work_follows_pytorchs_side_stream(kernels):
    x = torch.zeros(1000, device="cuda")
    kernels.triple(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x += 1
        assert (kernels.triple(x) + 1).tolist() == [4] * 1000


def test_work_follows_cupys_stream_and_graph(kernels):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.full(4, 2, "float32")
        assert kernels.triple(x).tolist() == [6] * 4
        stream.begin_capture()
        kernels.power[1, 4](x)
        graph = stream.end_capture()
        assert x.tolist() == [2] * 4
        graph.launch()
        graph.launch()
        assert x.tolist() == [16] * 4


def test_two_libraries_in_one_call_are_ordered(kernels):
    cupy = pytest.importorskip("cupy")
    out = cupy.zeros(4, "float32")
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x = torch.ones(4, device="cuda")
        kernels.add[1, 4](x, x, out)
    assert out.tolist() == [2] * 4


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
