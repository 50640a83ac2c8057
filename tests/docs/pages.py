"""The manual's pages, read as GitHub reads them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    """A fenced block. `mark` is the text of an HTML comment right above it."""

    language: str
    text: str
    line: int
    mark: str

    @property
    def runs(self):
        return self.language != "text" and not self.mark.startswith("not run: ")


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return str(self.path.relative_to(ROOT))

    @cached_property
    def tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))

    @property
    def blocks(self):
        return [
            Block(token.info, token.content, token.map[0] + 1, _comment_in(before))
            for before, token in zip(self.tokens, self.tokens[1:], strict=False)
            if token.type == "fence"
        ]

    @property
    def links(self):
        """The targets of its links and images."""
        return [span.attrs.get("href") or span.attrs["src"] for span in self._spans("link_open", "image")]

    @property
    def code_spans(self):
        return [span.content for span in self._spans("code_inline")]

    @property
    def anchors(self):
        """What may follow `#` in a link to it. GitHub numbers the headings that repeat."""
        slugs = Counter(
            re.sub(r"[^\w\- ]", "", "".join(span.content for span in title.children).lower()).replace(
                " ", "-"
            )
            for opening, title in zip(self.tokens, self.tokens[1:], strict=False)
            if opening.type == "heading_open"
        )
        return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}

    def _spans(self, *types):
        return [span for token in self.tokens for span in token.children or () if span.type in types]


def _comment_in(token):
    found = token.type == "html_block" and re.fullmatch(r"<!--(.*)-->\s*", token.content, re.DOTALL)
    return found[1].strip() if found else ""


PAGES = [
    Page(path) for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md")))
]
