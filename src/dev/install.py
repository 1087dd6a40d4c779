"""Installs conda-forge packages where there is no conda client: PREFIX PACKAGE..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    print(f"Fetching {len(records)} packages", flush=True)
    await install(records, target_prefix=prefix)


asyncio.run(main(sys.argv[1], sys.argv[2:]))
# The library's threads can crash the interpreter while it shuts down.
os._exit(0)
