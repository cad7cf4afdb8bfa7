"""Reads code snippets from the documentation."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def extract_snippets(page, language):
    """Returns the fenced code blocks in `language` of the Markdown file `page`."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
