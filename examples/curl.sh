#!/bin/sh
# Track one box through some JPEG or PNG files with nothing but curl. Prints a JSON result for each.
#
#   examples/curl.sh http://127.0.0.1:8000 140 100 40 40 frames/*.jpg
#
# Set KEEPSIGHT_API_KEY if the server has keys.
set -eu
server=$1
box="{\"x\": $2, \"y\": $3, \"width\": $4, \"height\": $5}"
shift 5

# The header goes by standard input, because a command line shows in the list of processes.
call() {
    printf '%s' "${KEEPSIGHT_API_KEY:+Authorization: Bearer $KEEPSIGHT_API_KEY}" |
        curl --silent --show-error --fail-with-body --header @- "$@"
}

created=$(call "$server/v1/sessions" --json "{\"targets\": [{\"box\": $box}]}") || { echo "$created" >&2; exit 1; }
session=$server/v1/sessions/$(echo "$created" | grep -o '"id": *"[^"]*"' | head -n 1 | cut -d '"' -f 4)
trap 'call --request DELETE "$session"' EXIT

for picture in "$@"; do
    call "$session/frames" --data-binary "@$picture" --write-out '\n'
done
