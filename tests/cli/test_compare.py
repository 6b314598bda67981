import json
from html.parser import HTMLParser

import tokenizers

from bpe_core import train

from support import prose

RECORDS = [
    ("<img src=x>", "<script>alert(1)</script> <script>"),
    ("arb", "يولد جميع الناس أحرارا"),
    (7, prose()[0]),
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.texts.append(data)


def test_table_and_page(cli, trained, tmp_path):
    train(["<script>"] * 3, 263, split_regex=r"\S+|\s").save(tmp_path / "tags")
    spec = json.loads((trained / "tokenizer.json").read_bytes())
    spec["model"]["vocab"]["orphan<b>"] = 1500
    (tmp_path / "orphan.json").write_text(json.dumps(spec))
    source, output = tmp_path / "a.jsonl", tmp_path / "page.html"
    source.write_text(
        "\n\n".join(json.dumps({"text": text, "language": name}) for name, text in RECORDS)
    )
    command = [
        "compare",
        tmp_path / "orphan.json",
        tmp_path / "tags",
        "--input",
        source,
        "--output",
        output,
    ]
    table = cli(*command, "--by", "language").out
    theirs = tokenizers.Tokenizer.from_file(str(trained / "tokenizer.json"))
    arabic = RECORDS[1][1]
    tokens = len(theirs.encode(arabic).ids)
    row = next(line for line in table.splitlines() if line.startswith("arb"))
    assert f"{len(arabic.encode()) / tokens:.2f} / {tokens / 4:.2f}" in row
    page = Page(output.read_text())
    assert {"svg", "polyline", "dir"} <= page.tags
    assert not page.tags & {"script", "img", "src", "href", "link"}
    assert {"<script>", "<img src=x>", "orphan<b>", "1 unreachable"} <= set(page.texts)
    assert "a.jsonl:1: no field 'lang'" in cli(*command, "--by", "lang", status=1).error
    output.write_text("mine")
    assert "pass --overwrite" in cli(*command, status=1).error
