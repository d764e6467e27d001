"""The AppArmor profile can only be parsed here, since loading it takes Ubuntu's kernel."""

import os
import re
import shutil
import subprocess

from tests.support.crew import ROOT
from tests.support.marks import need


def test_the_profile_parses(tmp_path):
    need(parser := shutil.which("apparmor_parser", path=f"{os.environ['PATH']}:/usr/sbin"), "AppArmor")
    text = (ROOT / "deploy/bwrap.apparmor").read_text().replace("abi <abi/4.0>,\n", "")
    if re.search(r"version [23]\.", subprocess.check_output([parser, "--version"], text=True)):
        text = text.replace("  userns,\n", "")  # That rule came with AppArmor 4, and Debian 12 has 3.
    (tmp_path / "tunables").mkdir()
    (tmp_path / "tunables/global").touch()
    command = [parser, "--skip-kernel-load", "--skip-cache", "--names", "--base", tmp_path]
    assert subprocess.run(command, input=text, capture_output=True, text=True).stdout == "bwrap\n"
