import subprocess
import sys
from pathlib import Path

KEEPS_A_LOG = """
class Log:
    def __del__(self, open=open):
        with open("closed", "w") as file:
            file.write("yes")

log = Log()
log.itself = log

def detect(conversation):
    return []
"""


def test_a_teams_objects_are_still_finalised_when_the_command_ends(cli):
    Path("log.json").write_text('[{"role": "user", "content": "Hi"}]')
    Path("keeps_a_log.py").write_text(KEEPS_A_LOG)
    cli("import", "log.json")
    review = ["review", "--detector", "keeps_a_log:detect"]
    subprocess.run([sys.executable, "-m", "mulligan", *review], check=True, capture_output=True)
    assert Path("closed").read_text() == "yes"
