import io

import pytest

from recsys.ingest.readers import text


def read_last_title(title, file_encoding, ascii_row_count, encoding=None):
    content = ("sku;title\n" + "a;Plain title\n" * ascii_row_count + f"b;{title}\n").encode(file_encoding)
    *_, (_, cells) = text.read_text(lambda: io.BytesIO(content), "items.csv", encoding).rows()
    return cells[1]


@pytest.mark.parametrize("ascii_row_count", [0, 30_000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("title", ["Crème", "£5"])
def test_read_text_detects_encoding(title, encoding, ascii_row_count):
    assert read_last_title(title, encoding, ascii_row_count) == title


@pytest.mark.parametrize(("title", "encoding"), [("Чайник электрический", "cp1251"), ("電気ケトル ホワイト", "cp932")])
def test_read_text_detects_cyrillic_and_japanese_code_pages(title, encoding):
    assert read_last_title(title, encoding, 0) == title


def test_read_text_decodes_utf_8_beyond_detection_limit(monkeypatch):
    monkeypatch.setattr(text, "_MAX_DETECTED_BYTES", 1000)
    assert read_last_title("Crème", "utf-8", 1000) == "Crème"


def test_read_text_uses_given_encoding():
    assert read_last_title("Čaj", "cp1250", 0, encoding="cp1250") == "Čaj"
