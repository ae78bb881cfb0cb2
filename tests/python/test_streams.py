"""Arrays on a GPU, with the test double of libcuda standing in for it."""

import subprocess
import sys

# The double must be in the process before the plugin looks for a driver, so each test has its own.
PRELUDE = '''
import ctypes, sys
import numpy as np
import lockstep

driver = ctypes.CDLL(sys.argv[1])
ADD = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}"""

class Lent:
    """An array of a framework that has only DLPack. The double's memory is the host's."""

    def __init__(self):
        self.address = ctypes.c_void_p()
        assert driver.fake_cuda_allocate(ctypes.byref(self.address), 16) == 0
        self.array = np.ctypeslib.as_array((ctypes.c_float * 4).from_address(self.address.value))

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None):
        capsule = self.array.__dlpack__()
        pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
        pointer_of.restype = ctypes.c_size_t
        pointer_of.argtypes = [ctypes.py_object, ctypes.c_char_p]
        ctypes.c_int32.from_address(pointer_of(capsule, b"dltensor") + 8).value = 2  # kDLCUDA
        return capsule

kernel = lockstep.compile(ADD, "cuda")
'''


def run_on_double(build, script):
    double = build / "tests" / "cuda" / "fake_cuda.so"
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script, str(double)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_lent_array_is_done_with_when_the_call_returns(build):
    script = "kernel(Lent())\nprint(driver.fake_cuda_unawaited())"
    assert run_on_double(build, script) == ["0"]


def test_a_result_is_ready_for_any_stream(build):
    script = (
        "result = kernel(Lent())\n"
        "result.__dlpack__(stream=1234)\n"
        "print(result.__dlpack_device__()[0], driver.fake_cuda_unawaited())\n"
        "del result\n"
        "kernel.trim()"
    )
    assert run_on_double(build, script) == ["2", "0"]
