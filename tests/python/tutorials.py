import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def follow(page, folder, steps):
    """Gives what the page's `sh` blocks print, run in one shell. Any other block is a file, named in its first line."""
    script = ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S):
        if language == "sh":
            script += re.sub(r"--(steps|max-seconds) \d+", f"--steps {steps}", block)
        else:
            (folder / re.match(r"# (\S+)\n", block)[1]).write_text(block)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    shell = ["bash", "-exo", "pipefail", "-c", script]
    return subprocess.run(shell, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
