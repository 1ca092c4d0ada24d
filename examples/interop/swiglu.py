"""A kernel as an operation of PyTorch's, with a gradient, under torch.compile.

It runs on a GPU if there is one, and otherwise on the host.
"""

import cube
import torch

MODULE = cube.compile("""
#include <cmath>

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

template <class T>
[[cube::kernel]] void forward(const cube::Array<T>& gate, const cube::Array<T>& up,
                              cube::Array<T>& out) {
  const std::size_t i = cube::absolute_pos();
  if (i >= out.len()) return;
  const float z = gate[i];
  out[i] = T(z * sigmoid(z) * float(up[i]));
}

template <class T>
[[cube::kernel]] void backward(const cube::Array<T>& grad, const cube::Array<T>& gate,
                               const cube::Array<T>& up, cube::Array<T>& of_gate,
                               cube::Array<T>& of_up) {
  const std::size_t i = cube::absolute_pos();
  if (i >= grad.len()) return;
  const float g = grad[i], z = gate[i], s = sigmoid(z);
  of_gate[i] = T(g * float(up[i]) * s * (1 + z * (1 - s)));
  of_up[i] = T(g * z * s);
}
""")


def grid(gate: torch.Tensor) -> tuple[int, int]:
    return (gate.numel() + 255) // 256, 256


def like_gate(gate: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(gate)


gradients = cube.torch_op(
    "example::swiglu_backward",
    MODULE.backward,
    grid=grid,
    outputs={"of_gate": like_gate, "of_up": like_gate},
)
swiglu = cube.torch_op(
    "example::swiglu",
    MODULE.forward,
    grid=grid,
    outputs={"out": like_gate},
    backward=lambda grad, gate, up: gradients(grad, gate, up),
)


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    both = torch.randn(100, 2 * 777, device=device, requires_grad=True)
    ours = torch.compile(lambda x: swiglu(*x.chunk(2, dim=1)), fullgraph=True)(both)
    gate, up = both.chunk(2, dim=1)
    theirs = torch.nn.functional.silu(gate) * up
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), both) for y in (ours, theirs)))
    cube.sync()
    print(f"The result and its gradient match PyTorch's, on {device}")


if __name__ == "__main__":
    main()
