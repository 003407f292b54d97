#!/bin/sh
# Runs ETLX and sends its log to Yres at YRES_URL. The key, YRES_API_KEY, never enters the configuration,
# of which ETLX leaves a copy in the temporary folder.
set -eu
if [ $# -lt 2 ]; then
  echo "Usage: run.sh PIPELINE SECTION,SECTION,... [options of etlx]" >&2
  exit 2
fi
: "${YRES_URL:?}" "${YRES_API_KEY:?}"
pipeline=$1 sections=$(printf %s "$2" | od -An -v -tx1 | tr -d '\n' | tr ' ' %)
shift 2

# Such a run counts, empties or drops tables. Its log would show them as loaded.
for option; do
  # ETLX takes an option with one dash or two, and a switch also as in -drop=true.
  case ${option%=[1tT]*} in --rows | --clean | --drop | -rows | -clean | -drop) exec etlx "$@" ;; esac
done

# The LOGS block replaces this. If ETLX dies first, Yres takes the empty log for a failure.
log=${TMPDIR:-/tmp}/yres_$pipeline.json
(umask 077; echo '[]' > "$log")
code=0
etlx "$@" || code=$?

# The key goes by standard input, since other users can read a command line.
printf 'Authorization: Bearer %s\n' "$YRES_API_KEY" |
  curl --silent --show-error --fail --retry 5 --retry-connrefused --max-time 120 --header @- \
    --data-binary "@$log" --output /dev/null \
    "${YRES_URL%/}/api/v1/etlx/logs?pipeline=$pipeline&sections=$sections" ||
  echo "Yres did not take the log. It stays in $log until the next run." >&2
exit "$code"
