"""`recsys evaluate --compare` on the real data sets."""

import subprocess

from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import RECSYS, parse_arguments, start_temporary_server


def main():
    options = parse_arguments(__doc__, sets="retail,beauty,movies", sample=2_000)
    with start_temporary_server() as temp_directory:
        for name in options.sets.split(","):
            print(TITLES[name], flush=True)
            with load_dataset(name, options.data_directory, temp_directory) as conninfo:
                command = [*RECSYS, "--db", conninfo, "evaluate", "--compare", f"--sample={options.sample}"]
                subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
