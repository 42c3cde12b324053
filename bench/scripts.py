"""What the frames of a script cost: each interpreter asleep, 20 calls deep."""

import re
import shutil
from pathlib import Path

from harness import Bench, Target, require

DEPTH = 20
PROGRAMS = {
    "bash": "descend() { if (($1 > 1)); then descend $(($1 - 1)); else echo ready; read; fi; }\ndescend %d\n",
    "node": "const fs = require('fs');\n"
            "function descend(n) { n > 1 ? descend(n - 1) : (fs.writeSync(1, 'ready\\n'), fs.readFileSync(0)); }\n"
            "descend(%d);\n",
    "ruby": "def descend(n)\n  n > 1 ? descend(n - 1) : (puts 'ready'; $stdout.flush; gets)\nend\ndescend(%d)\n",
    "php": "<?php function descend($n) { $n > 1 ? descend($n - 1) : print(\"ready\\n\"); fgets(STDIN); }\n"
           "descend(%d);\n",
    "perl": "$| = 1; sub descend { $_[0] > 1 ? descend($_[0] - 1) : print \"ready\\n\"; <STDIN> }\ndescend(%d);\n",
}


def scripts(bench: Bench) -> None:
    for language, program in PROGRAMS.items():
        if not shutil.which(language):
            print(f"  skipped: {language} is not installed")
            continue
        Path("deep").write_text(program % DEPTH)
        with Target(language, "deep") as target:
            found = len(re.findall(r"^#.*\bdescend\b.*deep:\d+", bench.run([bench.ustack, target.pid]).output, re.M))
            require(found == DEPTH, f"{found} of {DEPTH} frames of {language}")
            bench.slower(2, f"{language}, times as long as with --no-runtimes",
                         [bench.ustack, target.pid], [bench.ustack, "--no-runtimes", target.pid], 11)
