"""A two-layer network whose hidden units are shared among ranks, as in tensor parallelism.

Usage: torchrun --nproc-per-node=2 sharded_product.py

Each rank takes a GPU if there is one for each, and otherwise all run on the host.
"""

import os

import cube
import torch
import torch.distributed as dist

SOURCE = """
#include <cube/matmul.hpp>

[[cube::export]] cube::Tensor<float> dense_relu(const cube::Client& client,
                                                const cube::Tensor<float>& x,
                                                const cube::Tensor<float>& weights) {
  auto y = client.empty_tensor<float>({x.shape(0), weights.shape(1)});
  cube::matmul::launch(client, x, weights, y, [](float sum) { return std::max(sum, 0.0F); });
  return y;
}
"""


def main() -> None:
    has_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpus else "cpu")
    dist.init_process_group("nccl" if has_gpus else "gloo", device_id=device if has_gpus else None)
    rank, ranks = dist.get_rank(), dist.get_world_size()
    module = cube.compile(SOURCE)

    torch.manual_seed(1)
    x, up, down = (torch.randn(shape).to(device) for shape in [(64, 256), (256, 512), (512, 256)])
    hidden = module.dense_relu(x, up.tensor_split(ranks, dim=1)[rank])
    y = cube.matmul(hidden, down.tensor_split(ranks)[rank])
    dist.all_reduce(y)

    cube.sync()
    torch.testing.assert_close(y, (x @ up).relu() @ down, rtol=1e-4, atol=1e-2)
    if rank == 0:
        print(f"{ranks} ranks match PyTorch's whole product, on {device.type}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
