"""Living in somebody's process: signals, fork, pickles and the locale."""

import os
import pickle
import subprocess
import sys

import numpy as np

import lockstep

ENDLESS = """func.func @f(%x: f64) -> f64 {
  %true = arith.constant true
  %r = scf.while (%s = %x) : (f64) -> f64 {
    scf.condition(%true) %s : f64
  } do {
  ^bb0(%s: f64):
    %t = math.cos %s : f64
    scf.yield %t : f64
  }
  return %r : f64
}"""


def run_python(script, *arguments, **variables):
    """What goes wrong here is a hang, which the timeout turns into a failure."""
    words = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(
        words, capture_output=True, text=True, timeout=300, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_signal_ends_a_check_or_a_call():
    script = """
import signal, sys, lockstep
signal.signal(signal.SIGALRM, signal.default_int_handler)
kernel = lockstep.compile(sys.argv[1], "ref")
for work in (lambda: lockstep.check(sys.argv[1], backend="ref"), lambda: kernel(1.0)):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        work()
    except KeyboardInterrupt:
        print("stopped")
"""
    assert run_python(script, ENDLESS) == "stopped\n" * 2


def test_a_child_can_work_while_the_parents_threads_do(root):
    script = """
import os, sys, threading, time, lockstep, numpy as np
add, endless = lockstep.compile(sys.argv[1], "ref"), lockstep.compile(sys.argv[2], "ref")
x = np.ones((300, 300), "f4")
def repeat(work):
    while True: work()
for work in (lambda: add(x, x), lambda: endless(1.0), lambda: lockstep.compile(sys.argv[1], "ref")):
    threading.Thread(target=repeat, args=(work,), daemon=True).start()
for _ in range(3):
    time.sleep(0.05)
    if (child := os.fork()) == 0:
        os._exit(int(add(x, x)[0, 0] + lockstep.compile(sys.argv[1], "ref")(x, x)[0, 0]))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
os._exit(0)
"""
    assert run_python(script, root / "examples/add.mlir", ENDLESS) == "8\n" * 3


def test_a_kernel_can_be_pickled(root):
    add = pickle.loads(pickle.dumps(lockstep.compile(root / "examples/add.mlir", "ref")))
    x = np.ones((1, 2), "f4")
    assert add.backend == "ref" and add(x, x).tolist() == [[4, 4]]


def test_a_decimal_comma_changes_nothing(root, tmp_path):
    definition = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    (tmp_path / "comma.def").write_text(definition)
    # It warns of the categories that are left out, and fails for that.
    subprocess.run(["localedef", "-c", "-i", "./comma.def", "./comma"], cwd=tmp_path, check=False)
    script = """
import locale, re, sys, lockstep
locale.setlocale(locale.LC_NUMERIC, sys.argv[2])
assert (locale.localeconv()["decimal_point"] == ",") == (sys.argv[2] == "comma")
report = lockstep.check(sys.argv[1] + "/impl.mlir", against=sys.argv[1] + "/spec.mlir")
print(report.verdict, report.details["mismatches"], re.findall(r"\\d,\\d", report.text))
"""
    pair = root / "tests/cases/pairs/differs-tail-element"
    reports = [run_python(script, pair, name, LOCPATH=str(tmp_path)) for name in ("C", "comma")]
    assert reports[0] == reports[1] and "disagree" in reports[0]
