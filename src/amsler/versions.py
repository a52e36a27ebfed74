"""The versions of the libraries that do a run's work."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

ALWAYS_USED = ("amsler", "numpy", "scipy", "pandas")


def installed_versions(libraries: Iterable[str] = ()) -> dict[str, str]:
    """Of Python, of what every run uses, and of those of `libraries` that are installed."""
    found = {"python": sys.version.split()[0]}
    for name in (*ALWAYS_USED, *libraries):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def other_versions(expected: dict[str, str]) -> str:
    """The versions here that are not as expected, in words. A build's tag, such as +cpu, does not count."""
    installed = installed_versions(expected)
    differences = []
    for name, wanted in expected.items():
        found = installed.get(name, "missing")
        if found.split("+")[0] != wanted.split("+")[0]:
            differences.append(f"{name} {found} in place of {wanted}")
    return ", ".join(differences)
