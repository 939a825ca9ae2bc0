"""Holds the evidence to criteria.json. Each metric means what OSWorld's of that name does at a full score."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any, Callable


def has_only(wanted: list[str] | None, unwanted: list[str] | None, found: Callable[[str], bool]) -> bool:
    return all(map(found, wanted or [])) and not any(map(found, unwanted or []))


def has_lines(text: str, rules: dict[str, Any]) -> bool:
    lines = text.splitlines(keepends=True)
    return has_only(rules.get("expect"), rules.get("unexpect"), lambda pattern: any(re.search(pattern, line) for line in lines))


def has_settings(text: str, rules: dict[str, Any]) -> bool:
    settings = json.loads(text)
    return isinstance(settings, dict) and all(item in settings.items() for item in rules["expected"].items())


METRICS: dict[str, Callable[[str, Any], bool]] = {
    "exact_match": lambda text, rules: text == rules["expected"],
    "is_in_list": lambda text, rules: rules["expected"] in text,
    "match_in_list": lambda text, rules: text in rules["expected"],
    "check_include_exclude": lambda text, rules: has_only(rules.get("include"), rules.get("exclude"), text.__contains__),
    "check_list": has_lines,
    "check_json_settings": has_settings,
    "compare_text_file": lambda text, expected: text == expected,
    "diff_text_file": lambda text, expected: text.splitlines() == expected.splitlines(),
}


def read(path: str, options: dict[str, Any]) -> str:
    text = Path(path).read_text(encoding="utf-8", errors="surrogateescape")
    if options.get("ignore_blanks"):
        text = " ".join(text.split())
    return text.lower() if options.get("ignore_case") else text


def holds(item: dict[str, Any]) -> bool:
    options = item.get("options", {}) if item["metric"] == "compare_text_file" else {}
    expected = item.get("rules") or read(item["expected"], options)
    try:
        met = METRICS[item["metric"]](read(item["result"], options), expected)
    except (OSError, ValueError, RecursionError) as error:  # the agent's file is missing or malformed
        print(error)
        met = False
    print(item["metric"], "holds" if met else "does not hold", "for", item["result"])
    return met


if __name__ == "__main__":
    try:
        criteria = json.loads(Path("criteria.json").read_text(encoding="utf-8"))
        passed = (any if criteria["any"] else all)(map(holds, criteria["items"]))
    except Exception as error:
        print("the criteria cannot be applied:", repr(error))
        sys.exit(125)
    sys.exit(0 if passed else 1)
