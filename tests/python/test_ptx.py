import signal

import numpy as np
import pytest

import lockstep

SCALE = """
.version 8.0
.target sm_90
.address_size 64
.visible .entry scale(.param .u64 x, .param .f32 factor, .param .u32 step) {
  .reg .b32 %r<3>; .reg .f32 %f<3>; .reg .b64 %rd<4>;
  ld.param.u64 %rd1, [x];
  ld.param.f32 %f1, [factor];
  ld.param.u32 %r1, [step];
  mov.u32 %r2, %tid.x;
  mul.wide.u32 %rd2, %r1, %r2;
  add.s64 %rd3, %rd1, %rd2;
  ld.global.f32 %f2, [%rd3];
  mul.f32 %f2, %f2, %f1;
  st.global.f32 [%rd3], %f2;
  ret;
}
"""
# It counts, since the model reports a loop that changes nothing as a deadlock.
ENDLESS = """.version 8.0
.target sm_90
.address_size 64
.entry count() {
  .shared .u32 counter;
  .reg .u32 %n;
  mov.u32 %n, 0;
again:
  add.u32 %n, %n, 1;
  st.shared.u32 [counter], %n;
  bra again;
}"""


def test_a_launch_works_in_place_on_a_strided_view():
    kernel = lockstep.ptx.Kernel(SCALE)
    assert [(p.name, p.bytes) for p in kernel.parameters] == [("x", 8), ("factor", 4), ("step", 4)]
    x = np.ones(8, np.float32)
    kernel.launch(x[::2], 3, 8, block=4)
    assert x.tolist() == [3, 1] * 4


def test_an_overrun_is_measured_against_the_view():
    x = np.ones(8, np.float32)
    with pytest.raises(lockstep.KernelFault) as raised:
        lockstep.ptx.Kernel(SCALE).launch(x[:4], 3, 4, block=5, names=["x"])
    fault = raised.value.faults[0]
    assert (fault.kind, fault.buffer, fault.parties[0].thread) == ("out-of-bounds", "x", (4, 0, 0))
    assert x[4] == 1


def test_blocks_that_share_elements_race():
    with pytest.raises(lockstep.KernelFault) as raised:
        lockstep.ptx.Kernel(SCALE).launch(np.ones(4, np.float32), 3, 4, block=4, grid=2)
    assert raised.value.kind == "race"


@pytest.mark.parametrize(
    ("arguments", "geometry", "complaint"),
    [
        ((None, 1.0), {}, "3 parameters, and got 2"),
        ((None, 1.0, 2**32), {}, "cannot hold"),
        ((None, 1.0, b"12"), {}, "takes 4 bytes, and got 2"),
        ((None, 1.0, 4), {"block": 2048}, "the limit is 1024"),
    ],
)
def test_a_wrong_launch_is_refused(arguments, geometry, complaint):
    with pytest.raises(lockstep.Error, match=complaint):
        lockstep.ptx.Kernel(SCALE).launch(*arguments, **geometry)


@pytest.mark.parametrize(
    ("count", "verdict"), [("N", "agree"), ("N-1", "disagree"), ("N+1", "fault")]
)
def test_a_check_takes_a_file_of_ptx_and_a_spec(root, count, verdict):
    launch = {"params": f"arg0,arg1,out0,{count}", "grid": "ceildiv(N,128)", "shapes": ["N"]}
    spec = root / "examples/scale.mlir"
    report = lockstep.check(root / "examples/scale.ptx", against=spec, trials=3, **launch)
    assert report.verdict == verdict, report.text


def test_a_check_takes_ptx_as_text_with_inputs():
    x = np.ones(4, np.float32)
    assert lockstep.check(SCALE, inputs=[x, 2.5, 4], grid=1, block=4)
    assert "race" in lockstep.check(SCALE, inputs=[x, 2.5, 4], grid=(2, 1), block=4).text
    assert "null pointer" in lockstep.check(SCALE, inputs=[None, 2.5, 4], grid=1, block=4).text
    with pytest.raises(lockstep.ArgumentError, match="needs a grid"):
        lockstep.check(SCALE, inputs=[x, 2.5, 4], block=4)
    with pytest.raises(lockstep.ArgumentError, match="goes with a spec"):
        lockstep.check(SCALE, params="arg0", grid=1)


@pytest.mark.parametrize("opening", ["\ufeff", "// note\r", "/* a\n note */ "])
def test_ptx_as_text_is_known_however_it_opens(opening):
    text = opening + SCALE.lstrip()
    assert lockstep.check(text, inputs=[np.ones(4, np.float32), 2.5, 4], grid=1, block=4)


def test_a_signal_ends_an_endless_kernel():
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    kernel = lockstep.ptx.Kernel(ENDLESS)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        kernel.launch(grid=4)
    signal.signal(signal.SIGALRM, before)
    x = np.ones(1, np.float32)
    lockstep.ptx.Kernel(SCALE).launch(x, 2, 4)
    assert x[0] == 2
