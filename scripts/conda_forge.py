"""Installs conda-forge packages into a prefix, with no conda on the machine.

python scripts/conda_forge.py PREFIX SPEC...
"""

import asyncio
import sys


def install_packages(specs, prefix):
    import rattler

    async def solve_and_install():
        virtual_packages = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=virtual_packages)
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(solve_and_install())


if __name__ == "__main__":
    install_packages(sys.argv[2:], sys.argv[1])
