#!/bin/sh
# Exit 2 reports stray whitespace and conflict markers after an edit.
git diff --check >&2 || exit 2
