"""Sweeps inside other programs, and on other systems."""

import os
import subprocess
import sys

from support import ROOT, TINY

USERS_PROGRAM = f"""
import hydra
from hydra.core.hydra_config import HydraConfig
from bpfix.experiments import run

@hydra.main(config_path=".", config_name="config", version_base="1.2")
def main(config):
    has_rows = len(run(*{TINY!r}).models) > 0
    print(has_rows, hydra.compose("config").size, HydraConfig.get().job.name, hydra.version.getbase())

main()
"""


def test_a_sweep_runs_inside_a_hydra_program_and_leaves_its_state_alone(tmp_path):
    (tmp_path / "config.yaml").write_text("size: 7\n")
    (tmp_path / "study.py").write_text(USERS_PROGRAM)
    output = subprocess.check_output([sys.executable, "study.py", "-m", "size=1,2"], cwd=tmp_path, text=True)
    assert output.count("True 7 study 1.2") == 2


def test_a_pipe_with_a_windows_code_page_gets_utf_8():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for arguments in (["compare", ROOT / "results/paper"], ["infer", "--help"]):
        output = subprocess.check_output([sys.executable, "-m", "bpfix", *arguments], env=environment)
        assert set("√ℓ") & set(output.decode())
