"""Llama blocks from torch.export on cuda, beside torch.compile of the same Python function.

Exporting needs torch-mlir, and no GPU. The modules are kept in build/share/blocks, so that
`--export` can make them on one machine for a run on another.
"""

import argparse
import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from timing import ROOT, race, row

import lockstep.torch

EXPORTS = ROOT / "build/share/blocks"
QUEUED = 10
Tensor = torch.Tensor


class Block(NamedTuple):
    width: int
    heads: int
    key_heads: int
    hidden: int
    tokens: int
    cached: int = 0  # tokens before these, whose keys and values are arguments
    uses_sdpa: bool = True  # else attention is written out, as two matmuls and a softmax


LARGE, SMALL, TOY = (4096, 32, 8, 14336), (2048, 32, 8, 8192), (256, 4, 2, 512)
BLOCKS = {
    "8B, 2048 tokens": Block(*LARGE, 2048),
    "8B, 2048 tokens, no SDPA": Block(*LARGE, 2048, uses_sdpa=False),
    "1B, 512 tokens": Block(*SMALL, 512),
    "toy, 64 tokens, no SDPA": Block(*TOY, 64, uses_sdpa=False),
    "8B, token 4096": Block(*LARGE, 1, 4095),
    "8B, token 4096, no SDPA": Block(*LARGE, 1, 4095, uses_sdpa=False),
    "1B, token 512": Block(*SMALL, 1, 511),
}


def rms_norm(x: Tensor, gain: Tensor) -> Tensor:
    wide = x.float()
    return gain * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat((-high, low), -1) * sin


def attend(block: Block, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    is_causal = not block.cached
    if block.uses_sdpa:
        return F.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=True)
    k, v = (x.repeat_interleave(block.heads // block.key_heads, 1) for x in (k, v))
    scores = q @ k.transpose(2, 3) * q.shape[-1] ** -0.5
    if is_causal:
        place = torch.arange(block.tokens, device=q.device)
        scores = scores.masked_fill(place[None, :] > place[:, None], -torch.inf)
    return scores.float().softmax(-1).to(q.dtype) @ v


class Layer(torch.nn.Module):
    """The weights are arguments, so that both sides read the same memory."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block

    def forward(self, *inputs: Tensor) -> Tensor:
        x, cos, sin, gain, mlp_gain, wq, wk, wv, wo, gate, up, down, *cache = inputs
        h = rms_norm(x, gain)
        q, k, v = (
            F.linear(h, w).unflatten(-1, (-1, cos.shape[-1])).transpose(1, 2) for w in (wq, wk, wv)
        )
        q, k = rotate(q, cos, sin), rotate(k, cos, sin)
        if cache:
            k, v = torch.cat((cache[0], k), 2), torch.cat((cache[1], v), 2)
        x = x + F.linear(attend(self.block, q, k, v).transpose(1, 2).flatten(2), wo)
        h = rms_norm(x, mlp_gain)
        return x + F.linear(F.silu(F.linear(h, gate)) * F.linear(h, up), down)


def inputs_of(block: Block, device: str) -> list[Tensor]:
    def normal(*shape: int, scale: float = 1) -> Tensor:
        return (torch.randn(shape, device=device) * scale).bfloat16()

    width, head = block.width, block.width // block.heads
    keys = block.key_heads * head
    angles = normal(block.tokens, head)
    matrices = [(width, width), (keys, width), (keys, width), (width, width)]
    matrices += [(block.hidden, width), (block.hidden, width), (width, block.hidden)]
    return [
        *(normal(1, block.tokens, width), angles.cos(), angles.sin(), normal(width), normal(width)),
        *(normal(rows, terms, scale=terms**-0.5) for rows, terms in matrices),
        *(normal(1, block.key_heads, block.cached, head) for _ in range(2 if block.cached else 0)),
    ]


def exported(block: Block) -> str:
    path = EXPORTS / f"{'_'.join(str(int(field)) for field in block)}.mlir"
    if not path.exists():
        from torch_mlir import fx

        with torch._subclasses.FakeTensorMode():
            inputs = inputs_of(block, "cpu")
        program = torch.export.export(Layer(block), tuple(inputs))
        EXPORTS.mkdir(parents=True, exist_ok=True)
        path.write_text(str(fx.export_and_import(program, output_type="linalg-on-tensors")))
    return path.read_text()


def queued(action: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        for _ in range(QUEUED):
            action()
        torch.cuda.synchronize()

    return run


def captured(action: Callable[[], object]) -> Callable[[], object]:
    """As a CUDA graph, whose replay leaves the host's work out."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        action()
    replay: Callable[[], object] = graph.replay
    return replay


def race_block(name: str, block: Block) -> None:
    torch._dynamo.reset()
    inputs = inputs_of(block, "cuda")
    ours, theirs = lockstep.torch.kernel(exported(block)), torch.compile(Layer(block))
    expected = theirs(*inputs).float()
    assert (ours(*inputs).float() - expected).norm() < 2e-2 * expected.norm(), f"{name} differs"
    calls: list[Any] = [lambda: ours(*inputs), lambda: theirs(*inputs)]
    for section, actions in ("called", calls), ("replayed", list(map(captured, calls))):
        mine, other = (time / QUEUED for time in race(*map(queued, actions)))
        row(f"cuda, a Llama block {section}", name, mine, "torch.compile", other, "us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export", action="store_true", help="only write the modules")
    parser.add_argument("--only", default="", help="the blocks whose names hold this")
    options = parser.parse_args()
    if not options.export and not torch.cuda.is_available():
        print("The blocks are not measured: PyTorch has no GPU here")
        return
    if not (EXPORTS.exists() or importlib.util.find_spec("torch_mlir")):
        print("The blocks are not measured: exporting them needs torch-mlir")
        return
    for name, block in BLOCKS.items():
        if options.only in name:
            exported(block) if options.export else race_block(name, block)


if __name__ == "__main__":
    main()
