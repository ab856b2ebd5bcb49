"""Prints constraints for pip that hold each dependency in pyproject.toml at its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [requirements for name, requirements in project["optional-dependencies"].items() if name != "dev"]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        bound = re.match(r"([\w-]+)(?:\[.*?\])?>=([\d.]+)", requirement)
        if not bound:
            raise SystemExit(f"`{requirement}` has no lower bound")
        print(f"{bound[1]}=={bound[2]}")
