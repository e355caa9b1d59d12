"""Exit with 0 if this Python can run zhbert, and the extra named in the argument."""

import sys
import tomllib
from importlib import import_module, metadata
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for line in project["dependencies"] + project["optional-dependencies"].get(sys.argv[1], []):
    needed = Requirement(line)
    if not needed.specifier.contains(metadata.version(needed.name), prereleases=True):
        sys.exit(f"needs {line}")
import_module("zhbert.configs")  # A clone without symbolic links has to be installed.
