"""Lists the skipped tests of a CTest JUnit report, grouped by their reason.

A test gives its reason in a line of output that contains "skipped: ".
"""

import re
import sys
from collections import defaultdict
from xml.etree import ElementTree

MAX_LISTED_NAMES = 3


def main(report_path: str) -> None:
    names_by_reason: dict[str, list[str]] = defaultdict(list)
    for case in ElementTree.parse(report_path).iterfind("testcase[skipped]"):
        output = case.findtext("system-out", "")
        match = re.search(r"skipped: (.+)", output, re.IGNORECASE)
        reason = match[1] if match else "the test gives no reason"
        names_by_reason[reason].append(case.attrib["name"])
    for reason, names in names_by_reason.items():
        print(f"Skipped {len(names)}: {reason}")
        for name in names[:MAX_LISTED_NAMES]:
            print(f"  {name}")
        if len(names) > MAX_LISTED_NAMES:
            print(f"  and {len(names) - MAX_LISTED_NAMES} more")
    if not names_by_reason:
        print("No test was skipped.")


if __name__ == "__main__":
    main(sys.argv[1])
