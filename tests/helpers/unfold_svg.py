"""Prints the folded stacks that a flame graph shows, from the extents of its boxes."""

import sys
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"

root = ElementTree.parse(sys.argv[1]).getroot()
assert len(list(root.iter(SVG + "script"))) == 1
boxes = []
for box in root.find(SVG + "g[@id='boxes']"):
    # A box with running samples has a second rectangle for their share.
    tags = ["svg", "title", *["rect"] * (1 + (int(box.get("data-running")) > 0)), "text"]
    assert [child.tag for child in box.iter()] == [SVG + tag for tag in tags]
    start, count = int(box.get("data-start")), int(box.get("data-count"))
    boxes.append((int(box.get("y")), range(start, start + count), box[0].text.rsplit(" (", 1)[0]))
boxes.sort(key=lambda box: box[0])

counts = {}
for sample in boxes[0][1]:
    stack = ";".join(name for _, extent, name in boxes[1:] if sample in extent)
    counts[stack] = counts.get(stack, 0) + 1
for stack, count in counts.items():
    print(stack, count)
