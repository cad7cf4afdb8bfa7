"""Serializes a sample's rows in each file format and dialect that the loader supports."""

import csv
import gzip
import io
import json
import re
from contextlib import suppress
from datetime import datetime

import openpyxl
import pyarrow
import pyarrow.csv
import pyarrow.parquet

DECIMAL = re.compile(r"-?\d+\.\d+")


def to_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def to_xlsx(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def to_parquet(table):
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file)
    return file.getvalue()


def map_cells(rows, convert):
    return [[convert(cell) for cell in row] for row in rows]


def convert_dates(rows, sample, convert_date):
    def convert(cell):
        with suppress(ValueError, TypeError):
            return convert_date(datetime.strptime(cell, sample.date_format))
        return cell

    return map_cells(rows, convert)


def make_date_formatter(pattern):
    return lambda timestamp: timestamp.strftime(pattern if timestamp.hour else pattern.partition("  ")[0])


def to_native_types(rows, sample):
    """Converts numbers, booleans and dates to native types, as a spreadsheet stores them."""
    numbers = map_cells(
        rows, lambda cell: float(cell) if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", cell) else cell or None
    )
    return convert_dates(
        map_cells(numbers, lambda cell: True if cell == "TRUE" else cell), sample, lambda timestamp: timestamp
    )


def add_title_and_blank_rows(rows):
    return [["Orders, all of them"], ["Exported by", "Ann"], [], *rows[:2], [""] * len(rows[0]), *rows[2:], [], []]


def to_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


SERIALIZERS = {
    "clean": lambda rows, _: to_csv(rows),
    "gzip": lambda rows, _: gzip.compress(to_csv(rows)),
    "byte-order mark": lambda rows, _: to_csv(rows, "utf-8-sig", quoting=csv.QUOTE_ALL),
    "Windows-1252": lambda rows, _: to_csv(rows, "cp1252"),
    "UTF-16 tabs": lambda rows, _: to_csv(rows, "utf-16", delimiter="\t"),
    "decimal commas": lambda rows, _: to_csv(
        map_cells(rows, lambda cell: cell.replace(".", ",") if DECIMAL.fullmatch(cell) else cell), delimiter=";"
    ),
    "title and blank rows": lambda rows, _: to_csv(add_title_and_blank_rows(rows), delimiter=";"),
    "padded": lambda rows, _: to_csv(map_cells(rows, lambda cell: f" {cell} ")),
    "capital header": lambda rows, _: to_csv([[cell.upper() for cell in rows[0]], *rows[1:]]),
    "reversed columns": lambda rows, _: to_csv([row[::-1] for row in rows]),
    "day first": lambda rows, sample: to_csv(convert_dates(rows, sample, make_date_formatter("%d/%m/%Y  %H:%M:%S"))),
    "month first": lambda rows, sample: to_csv(
        convert_dates(rows, sample, make_date_formatter("%m/%d/%y  %I:%M:%S %p"))
    ),
    "month names": lambda rows, sample: to_csv(convert_dates(rows, sample, make_date_formatter("%d %b %Y  %H:%M:%S"))),
    "xlsx of text": lambda rows, _: to_xlsx(rows),
    "xlsx of values": lambda rows, sample: to_xlsx(to_native_types(rows, sample)),
    "xlsx with notes": lambda rows, sample: to_xlsx(
        [["Read me"]], add_title_and_blank_rows(to_native_types(rows, sample))
    ),
    "parquet": lambda rows, _: to_parquet(pyarrow.Table.from_pylist(to_records(rows))),
    "JSON Lines": lambda rows, sample: "".join(
        json.dumps({key: value for key, value in record.items() if value is not None}, default=str) + "\n"
        for record in to_records(to_native_types(rows, sample))
    ),
}
