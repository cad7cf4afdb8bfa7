"""Prints the newest major version of PostgreSQL that the local server can fetch from conda-forge."""

import asyncio

import rattler

records = asyncio.run(rattler.solve(["conda-forge"], ["postgresql"], virtual_packages=rattler.VirtualPackage.detect()))
print(next(str(record.version).partition(".")[0] for record in records if record.name.normalized == "postgresql"))
