# Sums the output of `perf script` on the node, since a long run has millions of samples.
# It prints: phase, thread, library, function, nanoseconds. Variables: `marks`, the file with the
# times at which phases end, `period`, the nanoseconds of one sample, and `lost`, the file for the
# numbers of records that did not fit into perf's buffer.

BEGIN {
    OFS = "\t"
    while ((getline line < marks) > 0)
        ends[++phases] = line + 0
    phase = 0
}

function add(thread, library, name, nanoseconds) {
    spent[phase OFS thread OFS library OFS name] += nanoseconds
}

# Adds the time since a thread's last change of state. Sampled time is later subtracted from
# [kernel].
function book(thread, now) {
    if (state[thread] != "")
        add(thread, "", state[thread], (now - since[thread]) * 1e9)
    since[thread] = now
}

function book_idle(now) {
    if (!active && started)
        add(0, "", "[waiting]", (now - idle_since) * 1e9)
    idle_since = now
}

function change(thread, to, now) {
    book(thread, now)
    book_idle(now)
    active += (to != "") - (state[thread] != "")
    state[thread] = to
    started = 1
}

$3 == "PERF_RECORD_LOST" {
    print $NF > lost
    next
}

$2 ~ /^[0-9.,]+:$/ {
    sub(/,/, ".", $2)
    now = $2 + 0
    for (; phase < phases && now >= ends[phase + 1]; phase++) {
        for (other in state)
            book(other, ends[phase + 1])
        book_idle(ends[phase + 1])
    }
    if ($1 <= 0)
        next
    if (!($1 in number))
        number[$1] = threads++
    thread = number[$1]
    if ($3 ~ /^PERF_RECORD_SWITCH/)
        change(thread, $4 == "IN" ? "[kernel]" : $5 == "preempt" ? "[preempted]" : "", now)
    else if ($3 ~ /^PERF_RECORD_EXIT/)
        change(thread, "", now)
    else if (state[thread] != "[kernel]")
        change(thread, "[kernel]", now)
    if ($3 !~ /^PERF_RECORD_/ && match($0, / \([^(]*(\(deleted\))?\)$/)) {
        library = substr($0, RSTART + 2, RLENGTH - 3)
        name = substr($0, 1, RSTART - 1)
        sub(/^[^:]*: +[0-9a-f]+ /, "", name)
        add(thread, library, name, period)
        add(thread, "", "[kernel]", -period)
    }
}

END {
    for (key in spent)
        if (spent[key] > 0)
            printf "%s\t%.0f\n", key, spent[key]
}
