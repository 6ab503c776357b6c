"""Compiles the C++ blocks of the manual, and checks its links.

Usage, from the project's root: pages.py COMPILER [FLAG...]

A block with an #include is a whole file, unless `<!-- excerpt -->` precedes it.
Any other is the body of a function, and may use the names of excerpt_context.hpp.
"""

import re
import subprocess
import sys
from pathlib import Path

PAGES = [*Path().glob("*.md"), *Path("docs").glob("*.md")]
BLOCK = re.compile(r"(<!-- excerpt -->\n)?```cpp\n(.*?)```", re.DOTALL)
FLAGS = ["-std=c++23", "-fsyntax-only", "-Werror=deprecated-declarations", "-Itests"]


def extract_sources():
    excerpts = ['#include "docs/excerpt_context.hpp"\n']
    for page in PAGES:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start(2)) + 1
            code = f'#line {line} "{page}"\n{block[2]}'
            if "#include" in code and not block[1]:
                yield code
            else:
                body = re.sub(r"#include.*", "", code)
                excerpts.append(f"int excerpt{len(excerpts)}() {{\n{body}return 0; }}")
    assert len(excerpts) > 1
    yield "\n".join(excerpts)


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {
        re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        for heading in headings
    }


def find_broken_links():
    for page in PAGES:
        prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in get_anchors(target)):
                yield f"{page}: the link target {link} does not exist"


failures = list(find_broken_links())
for source in extract_sources():
    command = [*sys.argv[1:], *FLAGS, "-x", "c++", "-"]
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    if result.returncode != 0:
        failures.append(result.stderr)
sys.exit("\n".join(failures) or None)
