"""Checks the Hopper kernels that come with JAX, unedited, against PyTorch.

Arguments pick kernels by name.
"""

import functools
import sys
import types
from unittest import mock

import jax.numpy as jnp
import torch
from jax.experimental.pallas.ops.gpu import (
    attention_mgpu,
    hopper_matmul_mgpu,
    hopper_mixed_type_matmul_mgpu,
    ragged_dot_mgpu,
)
from torch.nn import functional

import lockstep


def normal(*shape):
    return torch.randn(shape).half()


def attention(q, k, v, is_causal):
    heads_first = (each.transpose(1, 2) for each in (q, k, v))
    out = functional.scaled_dot_product_attention(*heads_first, is_causal=is_causal, scale=1.0)
    return out.transpose(1, 2)


def ragged_dot(a, b, sizes):
    return torch.cat([rows @ matrix for rows, matrix in zip(a.split(sizes), b, strict=True)])


def cases():
    """A name, the JAX function, its spec and its arguments."""
    tiles = {"tile_m": 64, "tile_n": 64, "tile_k": 64, "max_concurrent_steps": 2}
    for name, cluster in (("matmul", None), ("cluster", hopper_matmul_mgpu.MatmulDimension.M)):
        config = hopper_matmul_mgpu.TuningConfig(**tiles, cluster_dimension=cluster)
        matmul = functools.partial(hopper_matmul_mgpu.matmul, c=None, config=config)
        yield name, matmul, torch.mm, (normal(256, 256), normal(256, 128))

    config = hopper_mixed_type_matmul_mgpu.TuningConfig(**tiles)
    mixed = hopper_mixed_type_matmul_mgpu.mixed_matmul_kernel
    yield (
        "mixed",
        functools.partial(mixed, out_dtype=jnp.bfloat16, config=config),
        lambda a, b: a.bfloat16() @ b,
        (torch.randint(-100, 100, (128, 256), dtype=torch.int8), normal(256, 128).bfloat16()),
    )

    sizes = [70, 0, 122]
    blocks = {"block_m": 64, "block_n": 64, "block_k": 64, "grid_block_n": 1}
    yield (
        "ragged",
        lambda a, b: ragged_dot_mgpu.ragged_dot(
            a, b, group_sizes=jnp.array(sizes), max_concurrent_steps=2, **blocks
        ),
        functools.partial(ragged_dot, sizes=sizes),
        (normal(192, 128), normal(3, 128, 64)),
    )

    for name, is_causal in (("attention", False), ("causal", True)):
        config = attention_mgpu.TuningConfig(64, 64, 2, causal=is_causal)
        yield (
            name,
            functools.partial(attention_mgpu.attention, config=config),
            functools.partial(attention, is_causal=is_causal),
            [normal(1, 256, 1, 64) for _ in range(3)],
        )


def main():
    torch.manual_seed(0)
    # The kernels ask about the machine.
    gpu = types.SimpleNamespace(get_default_device=lambda: types.SimpleNamespace(core_count=4))
    runtime = types.SimpleNamespace(cuda_runtime_get_version=lambda: 13000)
    with (
        mock.patch.object(hopper_matmul_mgpu, "backend", gpu),
        mock.patch.object(hopper_mixed_type_matmul_mgpu, "backend", gpu),
        mock.patch.object(attention_mgpu, "cuda_versions", runtime),
    ):
        for name, kernel, spec, like in cases():
            if name in sys.argv or len(sys.argv) == 1:
                report = lockstep.check(lockstep.mosaic.simulated(kernel), against=spec, like=like)
                print(f"{name}: {report}\n", flush=True)


if __name__ == "__main__":
    main()
