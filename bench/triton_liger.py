"""Checks Liger Kernel's ops, unedited, against PyTorch: forward and backward, in f32 and bf16.

Needs `pip install --no-deps liger-kernel`. Arguments pick ops by name.
"""

import inspect
import runpy
import sys
import tempfile
from pathlib import Path

import torch
from torch.nn import functional

import lockstep


def rms_norm(x, w):
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * w


def rope(q, k, cos, sin):
    def rotate(x):
        first, second = x.chunk(2, -1)
        c, s = (table[:, None, :, : first.shape[-1]] for table in (cos, sin))
        return torch.cat((first * c - second * s, second * c + first * s), -1)

    return rotate(q), rotate(k)


def with_sums_in_f32(softmax, folder):
    """Liger's softmax adds up dy * y in the tensors' own type. This copy widens y first."""
    load = 'other=0.0, cache_modifier=".ca")'
    source = inspect.getsource(softmax)
    assert load in source
    (folder / "softmax.py").write_text(source.replace(load, f"{load}.to(tl.float32)"))
    return runpy.run_path(str(folder / "softmax.py"))["LigerSoftmaxFunction"]


def cases(dtype, folder):
    """A name, Liger's op, its spec and its arguments."""
    from liger_kernel.ops import cross_entropy, geglu, layer_norm, softmax, swiglu
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction
    from liger_kernel.ops.rope import LigerRopeFunction

    def normal(*shape):
        return torch.randn(shape).to(dtype).requires_grad_()

    x, y, w, b = normal(2, 9, 300), normal(2, 9, 300), normal(300), normal(300)
    yield "rms_norm", lambda x, w: LigerRMSNormFunction.apply(x, w, 1e-6), rms_norm, (x, w)
    yield (
        "layer_norm",
        lambda x, w, b: layer_norm.LigerLayerNormFunction.apply(x, w, b, 1e-5),
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
        (x, w, b),
    )
    yield "swiglu", swiglu.LigerSiLUMulFunction.apply, lambda a, b: functional.silu(a) * b, (x, y)
    yield (
        "geglu",
        geglu.LigerGELUMulFunction.apply,
        lambda a, b: functional.gelu(a, approximate="tanh") * b,
        (x, y),
    )
    tables = (normal(1, 9, 64).detach(), normal(1, 9, 64).detach())
    yield "rope", LigerRopeFunction.apply, rope, (normal(2, 4, 9, 64), normal(2, 2, 9, 64), *tables)
    yield "softmax", softmax.LigerSoftmaxFunction.apply, lambda x: x.softmax(-1), (x,)
    if dtype == torch.bfloat16:
        yield (
            "mended_softmax",
            with_sums_in_f32(softmax, folder).apply,
            lambda x: x.softmax(-1),
            (x,),
        )
    yield (
        "cross_entropy",
        lambda x, target: cross_entropy.LigerCrossEntropyFunction.apply(x, target, None)[0],
        functional.cross_entropy,
        (normal(18, 300), torch.randint(300, (18,))),
    )


def main():
    torch.manual_seed(0)
    # Liger asks about the GPU as it is imported.
    with lockstep.triton.simulate(), tempfile.TemporaryDirectory() as folder:
        for dtype in (torch.float32, torch.bfloat16):
            for name, op, spec, like in cases(dtype, Path(folder)):
                if name in sys.argv or len(sys.argv) == 1:
                    # Liger saves memory by working in place.
                    report = lockstep.check(op, against=spec, like=like, may_overwrite=True)
                    print(f"{name}, {dtype}: {report}\n", flush=True)


if __name__ == "__main__":
    main()
