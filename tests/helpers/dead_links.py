"""usage: dead_links.py FOLDER. Prints each link of README.md and docs/ that leads nowhere."""
import re
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


root = Path(sys.argv[1]).resolve()
for page in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        if not (target.exists() and target.is_relative_to(root)) or (anchor and anchor not in anchors(target)):
            print(f"{page.relative_to(root)}: {link}")
