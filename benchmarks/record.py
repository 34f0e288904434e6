"""Keeping a benchmark's figures with the commit and the processor that gave them."""

import json
import platform
import subprocess
from pathlib import Path
from typing import Any

import torch

RESULTS = Path(__file__).parent / "results"


def record(benchmark: str, figures: dict[str, Any]) -> None:
    """Print one run's figures, and add them as a line to the benchmark's file."""
    command = "git", "rev-parse", "--short", "HEAD"
    commit = subprocess.check_output(command, cwd=RESULTS.parent, text=True).strip()
    capabilities = torch.cpu.get_capabilities()
    processor = str(capabilities.get("cpu_name") or platform.machine())
    processor += f", with{'' if capabilities.get('avx512_vnni') else 'out'} VNNI"
    line = json.dumps({**figures, "commit": commit, "processor": processor})
    print(line, flush=True)
    RESULTS.mkdir(exist_ok=True)
    with (RESULTS / f"{benchmark}.jsonl").open("a", encoding="utf-8") as file:
        file.write(line + "\n")
