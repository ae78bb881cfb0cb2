"""The HTML report, as Chromium shows it."""

import html
import json
import re
import shutil
import subprocess

import pytest

# The report has no script, so this page holds it in a frame, and clicks each filter in turn.
VISITOR = """<pre id=seen></pre><iframe src=report.html width=800 height=600 onload="
  const page = this.contentDocument;
  const shown = () => [...page.querySelectorAll('summary')]
    .filter(row => row.getBoundingClientRect().height).map(row => row.firstChild.textContent);
  const seen = {summary: page.querySelector('#summary').innerText, first: shown(),
                scripts: page.scripts.length, wide: page.documentElement.scrollWidth > 800};
  for (const label of page.querySelectorAll('label')) {
    label.click();
    seen[label.innerText] = shown();
  }
  document.querySelector('#seen').textContent = JSON.stringify(seen);
"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="`scripts/setup browser` installs it")
def test_the_summary_and_the_filters(root, build, tmp_path):
    shutil.copy(root / "examples/add.mlir", tmp_path)
    shutil.copy(root / "examples/softmax.mlir", tmp_path)
    (tmp_path / "<b>.mlir").write_text(f"func.func @f( // <script>{'long ' * 200}</script>")
    (tmp_path / "past.mlir").write_text(
        "func.func @f(%m: memref<4xf32>, %x: f32) {\n  %i = arith.constant 4 : index\n"
        "  memref.store %x, %m[%i] : memref<4xf32>\n  return\n}"
    )
    check = [build / "bin/lockstep", "check", ".", "--trials", "1", "--html", "report.html"]
    assert subprocess.run(check, cwd=tmp_path, capture_output=True).returncode == 1
    (tmp_path / "visitor.html").write_text(VISITOR)
    # Chromium's sandbox does not start for root, which CI often is.
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    own = ["--allow-file-access-from-files", f"--user-data-dir={tmp_path}/profile"]
    words = ["chromium", *flags.split(), *own, (tmp_path / "visitor.html").as_uri()]
    page = subprocess.run(words, capture_output=True, text=True, check=True, timeout=300).stdout
    seen = json.loads(html.unescape(re.findall(r'<pre id="seen">(.*?)</pre>', page)[0]))

    assert seen.pop("summary").startswith("2 of 4 agree on ")
    everything = ["fault", "error", "agree", "agree"]
    assert seen == {
        "first": everything,
        "all 4": everything,
        "fault 1": ["fault"],
        "error 1": ["error"],
        "agree 2": ["agree", "agree"],
        "scripts": 0,
        "wide": False,
    }
