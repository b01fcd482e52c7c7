#!/bin/sh
# Tells the agent which branch it starts on.
branch=$(git branch --show-current 2>/dev/null) || exit 0
echo "The current git branch is ${branch:-detached}."
