"""generate_tables.py fault|twin: a step of a build."""

import sys

total = 0
for number in range(12_000_000 if sys.argv[1] == "fault" else 1000):
    total += number % 7
print(f"#define TOTAL {total}")
