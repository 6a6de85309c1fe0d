"""Print pip constraints that hold each dependency to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["parquet"] + extras["llm"]:
    # torch stays at the build that constraints.txt pins, since others take gigabytes.
    if not requirement.startswith("torch"):
        print(re.sub(r">=([\w.]+)(,<[\w.]+)?", r"==\1", requirement, count=1))
