"""A pipelined wgmma matmul in Mosaic GPU, run and checked with no GPU."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

TILE_M, TILE_N, TILE_K = 64, 128, 64


def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    (m, k), n = a.shape, b.shape[1]
    swizzled = (plgpu.TilingTransform((8, 64)), plgpu.SwizzleTransform(128))

    def kernel(a_global, b_global, out_global, out_shared, total):
        row, column = jax.lax.axis_index("row"), jax.lax.axis_index("column")

        def step(_, a_shared, b_shared):
            plgpu.wgmma(total, a_shared, b_shared)
            plgpu.wgmma_wait(1)  # this step's product runs on, so its tiles are released late

        def tile(shape, place):
            return plgpu.BlockSpec(shape, place, transforms=swizzled, delay_release=1)

        tiles = [
            tile((TILE_M, TILE_K), lambda i: (row, i)),
            tile((TILE_K, TILE_N), lambda i: (i, column)),
        ]
        pipeline = plgpu.emit_pipeline(
            step, grid=(k // TILE_K,), in_specs=tiles, max_concurrent_steps=3
        )
        pipeline(a_global, b_global)

        out_shared[...] = total[...].astype(a.dtype)
        plgpu.commit_smem()
        place = pl.ds(row * TILE_M, TILE_M), pl.ds(column * TILE_N, TILE_N)
        plgpu.copy_smem_to_gmem(out_shared, out_global.at[place])
        plgpu.wait_smem_to_gmem(0)

    scratch = [
        plgpu.SMEM((TILE_M, TILE_N), a.dtype, transforms=swizzled),
        plgpu.ACC((TILE_M, TILE_N), jnp.float32),
    ]
    result = jax.ShapeDtypeStruct((m, n), a.dtype)
    grid = (m // TILE_M, n // TILE_N)
    launch = plgpu.kernel(
        kernel, out_type=result, scratch_types=scratch, grid=grid, grid_names=("row", "column")
    )
    return launch(a, b)


if __name__ == "__main__":
    import torch

    import lockstep

    like = torch.randn(128, 320).half(), torch.randn(320, 256).half()
    report = lockstep.check(lockstep.mosaic.simulated(matmul), against=torch.mm, like=like)
    print(report)
    raise SystemExit(not report)
