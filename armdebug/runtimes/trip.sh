# Runs the steps of one trip on a device, and sends what they leave to standard output.
# It needs only a POSIX shell and tar. The caller has unpacked it into "$1", and removes that.

d=$1
alone=$(command -v setsid)  # with it, a step can be killed together with all that it started
step=
watchdog=
began=

kill_step() {
    [ -z "$step" ] || kill -s KILL -- "-$step" 2>/dev/null || kill -s KILL "$step" 2>/dev/null
}

# step NAME SECONDS COMMAND...: leaves out/NAME/log, and out/NAME/status: a number, or a word.
step() {
    folder=$d/out/$1 seconds=$2
    shift 2
    mkdir -p "$folder/outputs" || exit
    if [ "$limit" -gt 0 ]; then
        now=$(date +%s)
        if [ $((now - ${began:=$now})) -gt "$limit" ]; then
            : >"$folder/log"
            echo skipped >"$folder/status"
            return
        fi
    fi
    if ! command -v "$1" >/dev/null; then
        echo missing >"$folder/status"
        return
    fi
    $alone env "$@" </dev/null >"$folder/log" 2>&1 3<&- &
    step=$!
    (
        trap 'kill $!; exit' TERM
        sleep "$seconds" &
        wait
        [ -d "$folder" ] && [ ! -e "$folder/status" ] || exit
        true >"$folder/hung"
        kill_step
    ) </dev/null >/dev/null 2>&1 3<&- &
    watchdog=$!
    wait "$step" 2>/dev/null
    status=$?
    kill "$watchdog" 2>/dev/null
    step= watchdog=
    [ ! -e "$folder/hung" ] || status=hung
    if ! echo "$status" 2>/dev/null >"$folder/status"; then
        echo "No space left in ${d%/*}" >&2
        exit 1
    fi
}

# Standard input stays open while the caller waits. Its end means Ctrl-C, or a lost connection.
exec 3<&0
(read -r _ <&3; kill "$$") >/dev/null 2>&1 &
listener=$!
stop() {
    kill_step
    kill $watchdog $listener 2>/dev/null
}
trap stop EXIT
trap 'stop; exit 1' HUP INT PIPE TERM  # a second signal can cut the trap on EXIT short

. "$d/steps.sh"

echo
echo "armdebug results"
cd "$d/out" && tar chf - .
