"""Exit with 0 if this Python can run zhbert, and the extra named in the argument."""

import platform
import sys
import tomllib
from importlib import import_module, metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
if not SpecifierSet(project["requires-python"]).contains(platform.python_version(), True):
    sys.exit(f"needs Python {project['requires-python']}")
for line in project["dependencies"] + project["optional-dependencies"].get(sys.argv[1], []):
    needed = Requirement(line)
    if not needed.specifier.contains(metadata.version(needed.name), prereleases=True):
        sys.exit(f"needs {line}")
import_module("zhbert.configs")  # A clone without symbolic links has to be installed.
