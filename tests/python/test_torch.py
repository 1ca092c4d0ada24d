import runpy
import subprocess
import sys
from pathlib import Path

import cube
import pytest

torch = pytest.importorskip("torch")
assert_close = torch.testing.assert_close
EXAMPLES = Path(__file__).parents[2] / "examples/interop"


@pytest.fixture(scope="module")
def operations(kernels):
    return {
        "add": cube.torch_op(
            "tests::add",
            kernels.add,
            grid=lambda out: (out.numel() // 64 + 1, 64),
            outputs={"out": lambda a: torch.empty_like(a)},
            backward=lambda grad: (grad.clone(), grad.clone()),
        ),
        "power": cube.torch_op("tests::power", kernels.power, grid=lambda: (1, 256)),
        "scale": cube.torch_op("tests::scale", kernels.scale, grid=lambda: (1, 256)),
        "dense": cube.torch_op(
            "tests::dense",
            kernels.dense_relu,
            fake=lambda x, weights: x.new_empty(x.shape[0], weights.shape[1]),
            backward=dense_backward,
        ),
    }


def dense_backward(grad, x, weights, result):
    grad = grad * (result > 0)
    return cube.matmul(grad, weights.T), cube.matmul(x.T, grad), cube.sum(grad, 0)


def randoms(pytorch, *shapes, **options):
    torch.manual_seed(1)
    return [torch.randn(shape, device=pytorch.device, **options) for shape in shapes]


def test_operations_pass_opcheck(operations, pytorch):
    x, weights, bias = randoms(pytorch, (5, 7), (7, 5), (5,), requires_grad=True)
    opcheck = torch.library.opcheck
    opcheck(operations["add"], (x, weights.T))
    opcheck(operations["dense"], (x, weights, bias))
    opcheck(operations["power"], (bias.detach(),), {"exponent": 3})
    opcheck(operations["scale"], (bias.detach().bfloat16(), 2.0))


def test_they_compile_into_one_graph_with_their_gradients(operations, pytorch):
    add, dense, power = operations["add"], operations["dense"], operations["power"]

    def ours(x, weights, bias):
        square = bias.detach().clone()
        power(square)
        y = dense(add(x, weights.T), weights, bias * square)
        return cube.sum(cube.softmax(cube.matmul(y, x)) * x)

    def theirs(x, weights, bias):
        y = ((x + weights.T) @ weights + bias * bias.detach() ** 2).relu()
        return ((y @ x).softmax(-1) * x).sum()

    inputs = randoms(pytorch, (5, 7), (7, 5), (5,), requires_grad=True)
    results = [
        function(*inputs) for function in (theirs, ours, torch.compile(ours, fullgraph=True))
    ]
    expected, *others = [(y, *torch.autograd.grad(y, inputs)) for y in results]
    assert_close(others, [expected] * 2, rtol=1e-3, atol=1e-4)


def test_the_library_compiles_when_nothing_has_called_it_before(run_script):
    run = run_script("""
        import torch
        compiled = torch.compile(lambda x: cube.max(cube.matmul(x, x)), fullgraph=True, backend="aot_eager")
        print(compiled(torch.ones(3, 3)).item())
    """)
    assert run.stdout == "3.0\n", run.stderr


@pytest.mark.parametrize("axis", [None, -2])
def test_the_gradients_of_reductions_are_pytorchs(pytorch, axis):
    x = pytorch.array([[1, 0, 3, 0], [1, 2, -3, 0], [0.5, 2, 3, 4]]).requires_grad_()
    options = {} if axis is None else {"dim": axis}
    for name, theirs in {
        "sum": "sum",
        "mean": "mean",
        "product": "prod",
        "min": "amin",
        "max": "amax",
    }.items():
        ours, expected = getattr(cube, name)(x, axis), getattr(x, theirs)(**options)
        (grad,) = randoms(pytorch, ours.shape)
        assert_close(torch.autograd.grad(ours, x, grad), torch.autograd.grad(expected, x, grad))
        torch.library.opcheck(torch.ops.cube.reduce.default, (x, name, axis, False))


@pytest.mark.parametrize("shapes", [[(2, 1, 3, 4), (5, 4, 2)], [(4,), (3, 4, 2)], [(3, 4), (4,)]])
def test_the_gradients_of_matmul_are_pytorchs(pytorch, shapes):
    a, b = inputs = randoms(pytorch, *shapes, requires_grad=True)
    ours, theirs = cube.matmul(a, b, alpha=2).sin().sum(), (2 * a @ b).sin().sum()
    assert_close(torch.autograd.grad(ours, inputs), torch.autograd.grad(theirs, inputs))


def test_an_operation_with_given_arguments_compiles_once_for_any_size(kernels, pytorch):
    operation = cube.torch_op(
        f"tests::add_number_{pytorch.device}",
        kernels.add_number,
        grid=lambda out: (1, out.numel() // 2),
        outputs={"out": lambda x: torch.empty_like(x)},
        arguments={"out": lambda out: cube.Lines(out, 2)},
    )
    graphs = []

    def count(graph, _):
        graphs.append(graph)
        return graph

    compiled = torch.compile(lambda x: operation(x.T, len(x)), dynamic=True, backend=count)
    for rows in (4, 6, 8):
        x = torch.ones(rows, 3, device=pytorch.device)
        assert compiled(x).tolist() == [[1 + rows] * rows] * 3
    assert len(graphs) == 1


def test_an_operation_takes_lists_and_fixed_structs(kernels, pytorch):
    name = f"tests::{pytorch.device}"
    add_all = cube.torch_op(f"{name}_add_all", kernels.add_all, grid=(1, 4))
    fixed = {"step": {"mode": "Multiply", "operands": (1, 10)}, "offsets": [1]}
    apply = cube.torch_op(f"{name}_apply", kernels.apply, grid=(1, 4), arguments=fixed)
    x, out = pytorch.array([[1, 2], [3, 4]]), pytorch.array([0] * 4)
    add_all([x, x.T], out)
    apply(out, "negate")
    assert out.tolist() == [-3, -51, -6, -81]


def test_the_library_never_gives_a_wrong_derivative_in_silence(pytorch):
    a, b = randoms(pytorch, (2, 2), (2, 2))
    y = (a * b.clone().requires_grad_()).sum()
    cube.matmul(b, b, out=a)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(cube.sum, (a,), (b,))
    assert_close(torch.vmap(cube.sum)(a), a.sum(1))


def test_a_wrong_registration_says_what_is_wrong(kernels):
    for function, options, text in [
        (kernels.add, {}, "give 'grid' for a kernel"),
        (kernels.add, {"grid": lambda n: n}, "'grid' takes 'n', and may take only a, b, out"),
        (kernels.add, {"outputs": {"c": None}}, "has no parameter 'c'"),
        (kernels.triple, {}, "give 'fake'"),
        (kernels.apply, {"grid": lambda: 1}, "cannot take 'step'"),
    ]:
        with pytest.raises(TypeError, match=text):
            cube.torch_op("tests::wrong", function, **options)


def test_results_are_in_pytorchs_own_memory(kernels, pytorch):
    result = kernels.triple(pytorch.array([1, 2]))
    assert result.untyped_storage().resizable()
    assert (result.tolist(), result._base) == ([3, 6], None)


def test_a_tensor_with_no_plain_memory_is_refused(kernels):
    negated = torch.ones(3, dtype=torch.complex64).conj().imag
    for tensor in [torch.ones(3, device="meta"), torch.ones(3).to_sparse(), negated]:
        with pytest.raises(ValueError, match="'x' "):
            kernels.same(tensor)
    with pytest.raises(ValueError, match="conjugate"):
        kernels.squares(torch.ones(3, dtype=torch.complex64).conj())


def test_the_example_of_an_operation_matches_pytorch(capsys):
    runpy.run_path(str(EXAMPLES / "swiglu.py"), run_name="__main__")
    assert "match" in capsys.readouterr().out


def test_two_ranks_share_a_product():
    example = EXAMPLES / "sharded_product.py"
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [sys.executable, *launcher, "--nproc-per-node=2", example]
    run = subprocess.run(command, check=False, capture_output=True, text=True, timeout=200)
    assert "2 ranks match" in run.stdout, run.stderr
