"""`recsys load` against a plain COPY of the same rows into the same indexed table."""

import gzip
from statistics import median_high

from benchmarks.support import synthetic
from benchmarks.support.harness import (
    RECSYS,
    create_installed_database,
    find_program,
    measure_process,
    parse_arguments,
    start_temporary_server,
)


def compare_with_copy(name, csv_path, temp_directory, run_count):
    psql, dump_path = find_program("psql"), temp_directory / "rows.csv"
    loads, copies = [], []
    for _ in range(run_count):
        with create_installed_database() as conninfo:
            loads.append(measure_process(*RECSYS, "--db", conninfo, "load", csv_path))
            measure_process(psql, conninfo, "-c", f"\\copy recsys.purchases TO {dump_path} CSV")
        with create_installed_database() as conninfo:
            copies.append(measure_process(psql, conninfo, "-c", f"\\copy recsys.purchases FROM {dump_path} CSV"))
    load, copy = median_high(loads), median_high(copies)
    print(f"{name}: load {load}; COPY {copy.seconds:.1f} s; ratio {load.seconds / copy.seconds:.2f}", flush=True)
    return load


def main():
    options = parse_arguments(__doc__, rows=200_000, runs=3)
    with start_temporary_server() as temp_directory:
        csv_path = temp_directory / "orders.csv"
        csv_path.write_bytes(
            gzip.decompress((options.data_directory / "online-retail/online-retail.csv.gz").read_bytes())
        )
        compare_with_copy("Online Retail", csv_path, temp_directory, options.runs)
        loads = []
        for row_count in (options.rows, 10 * options.rows):
            synthetic.write_csv(csv_path, row_count)
            loads.append(compare_with_copy(f"{row_count:,} synthetic rows", csv_path, temp_directory, options.runs))
        print(f"Ten times the rows take {loads[1].seconds / loads[0].seconds:.1f} times as long.")


if __name__ == "__main__":
    main()
