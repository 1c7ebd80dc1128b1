# Runs make targets side by side, each with a log and a time of its own. Sourced by .ci/run.

logs=build/logs
rm -rf "$logs"
mkdir -p "$logs"
make_options=()
taken=()
lanes=()
trap 'for group in "${lanes[@]}"; do kill -- "-$group" 2>/dev/null || true; done' EXIT

# job MAKE TARGET: a failure is reported at once, but stops nothing.
job() {
  local make=$1
  shift
  local log=$logs/$1.log verdict=passed TIMEFORMAT='%0R %0U %0S' wall user system
  taken+=("$1")
  echo "[${SECONDS}s] $make $1"
  # In a shell of its own, or a lane that ends meanwhile would add its time.
  (time nice -n "${NICENESS:-0}" "$make" "${make_options[@]}" "$1" </dev/null >"$log" 2>&1) \
    2>"$logs/$1.time" || verdict=FAILED
  read -r wall user system < <(tail -n 1 "$logs/$1.time")
  (
    flock 9
    if [[ $verdict == passed ]]; then tail -n 3 "$log"; else cat "$log"; fi | sed "s/^/  $1 | /"
    printf '%-22s %s in %4d s, with %4d s of CPU\n' "$1" "$verdict" "$wall" $((user + system)) |
      tee "$logs/$1.verdict"
  ) 9>"$logs/lock"
}

# lane MAKE TARGET...: runs these jobs in turn, in the background.
lane() {
  taken+=("${@:2}")
  set -m # a process group of its own, which can be stopped as a whole
  (
    set +m
    for target in "${@:2}"; do job "$1" "$target"; done
  ) &
  set +m
  lanes+=($!)
}

# assume_made TARGET...: later jobs leave these prerequisites alone.
assume_made() { make_options+=("${@/#/--assume-old=}"); }

# remaining_jobs MAKE TARGET: a job for each of its prerequisites that has not had one.
remaining_jobs() {
  local parts part
  parts=$("$1" --print-data-base --dry-run clean | sed -n "s/^$2: //p" | grep .)
  for part in $parts; do
    [[ " ${taken[*]} " == *" $part "* ]] || job "$1" "$part"
  done
}

# Waits for the lanes, and fails unless every job has passed.
finish() {
  local target status=0
  wait
  lanes=()
  printf '\nAfter %d min %d s; the logs are in %s:\n' $((SECONDS / 60)) $((SECONDS % 60)) "$logs"
  for target in "${taken[@]}"; do
    cat "$logs/$target.verdict" && grep -q ' passed ' "$logs/$target.verdict" || status=1
  done
  return "$status"
}
