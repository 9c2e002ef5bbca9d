#!/usr/bin/env bash
# Checks ledger.pml exhaustively with Spin, and then once with each safeguard taken out.
set -euo pipefail
model=$(cd "$(dirname "$0")" && pwd)/ledger.pml
if ! command -v spin >/dev/null || ! command -v cc >/dev/null; then
	echo "The model needs Spin and a C compiler: apt-get install spin gcc" >&2
	exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# search explores every state of the model with the given macros, and fills in the file "report".
search() {
	spin "$@" -a "$model" >/dev/null
	cc -O1 -w -DSAFETY -DCOLLAPSE -DNOFAIR -DMEMLIM=8000 -o pan pan.c
	./pan -E -n -m100000 -w24 >report
}

holds() {
	search "$@"
	if ! grep -q 'errors: 0' report || grep -q -e 'too small' -e 'not completed' report; then
		cat report
		echo "FAILED with $*" >&2
		exit 1
	fi
	echo "holds with $*: $(awk '/states, stored/ { print $1 }' report) states"
}

# breaks takes a safeguard, and a part of the assertion that must fail without it.
breaks() {
	search "-DWITHOUT_$1" "${@:3}"
	if ! grep 'assertion violated' report | head -1 | grep -qE "$2"; then
		cat report
		echo "FAILED: without $1, no assertion like '$2' is violated" >&2
		exit 1
	fi
	echo "breaks without $1: $(grep -m1 -o 'assertion violated.* (at' report | sed 's/ (at$//')"
}

# All at once would be too many states. So base and mailbox each get a deep search, and a shallow one together.
base=(-DTICKS=2 -DWRITES=3 -DREQUESTS=0)
forget=(-DTICKS=1 -DWRITES=3 -DREQUESTS=0 -DFORGET=1)
mailbox=(-DTICKS=1 -DWRITES=3 -DCOPIES=0)
withdrawal=(-DTICKS=0 -DWRITES=2 -DCOPIES=0 -DWITHDRAWALS=1)

holds -DREPLICAS=2 "${base[@]}" -DCOPIES=2
holds -DREPLICAS=2 "${forget[@]}"
holds -DREPLICAS=2 "${mailbox[@]}"
holds -DREPLICAS=2 "${withdrawal[@]}"
holds -DREPLICAS=2 -DTICKS=1 -DWRITES=1
holds -DREPLICAS=3 -DTICKS=1 -DWRITES=2 -DREQUESTS=0
holds -DREPLICAS=3 -DTICKS=1 -DWRITES=1 -DCOPIES=0

breaks FENCE 'term==granted' "${base[@]}"
breaks COMPARE_AND_SWAP 'term==granted' "${base[@]}"
breaks CONFIRMING 'mark>=started' "${base[@]}"
breaks COPYING_ONLY_ACKNOWLEDGED 'mark>=started' "${base[@]}"
breaks WAITING_FOR_COPY 'stamp>=' "${base[@]}"
breaks CHECK_BEFORE_COPY 'stamp>=' "${base[@]}"
breaks TOMBSTONES 'forgotten' "${forget[@]}"
breaks ANSWERS 'applied<=1' "${mailbox[@]}"
breaks NEW_WATCH 'applied<=1' "${mailbox[@]}"
breaks REMOVING_LAST 'requestReturned' "${mailbox[@]}"
breaks FIRST_LISTING 'claimsAfterPause' "${mailbox[@]}"
breaks NUDGE 'claimsAfterPause' "${mailbox[@]}"
breaks RECHECK 'claimsAfterPause' "${mailbox[@]}"
breaks NOTING_THE_NUDGE 'claimsAfterPause' "${mailbox[@]}"
breaks DROPPING_CLAIMS 'claimsAfterPause' "${mailbox[@]}"
breaks KEEPING_WHAT_WAS_READ 'claimsAfterPause' "${mailbox[@]}"
breaks LOOKING_AFTER_POST 'claimsAfterPause' "${mailbox[@]}"
breaks WAITING_FOR_FIRST_WRITE 'claimsAfterPause' "${mailbox[@]}"
breaks DEADLINE 'claimsAfterPause' "${mailbox[@]}"
breaks HEEDING_WITHDRAWALS 'refusalReturned' "${withdrawal[@]}"
breaks DOUBTING_A_WITHDRAWAL 'refusalReturned' "${withdrawal[@]}"
