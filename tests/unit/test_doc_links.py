import re

from tests.support.docs import ROOT


def test_relative_links_resolve():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [page.parent / link for page in pages for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())]
    assert [link for link in links if not link.exists()] == []
