# What tables.jq and network.jq share.

def fixed($places):
    pow(10; $places) as $scale
    | (fabs * $scale | round) as $digits
    | (if . < 0 and $digits > 0 then "-" else "" end)
      + "\($digits / $scale | floor)"
      + (if $places > 0 then "." + ($digits % $scale + $scale | tostring)[1:] else "" end);

def significant: fixed(if . >= 100 then 0 elif . >= 10 then 1 elif . >= 1 then 2 else 3 end);

def duration:
    if . == null then ""
    elif . >= 0.01 then "\(. * 1e3 | significant) ms"
    else "\(. * 1e6 | significant) µs" end;

def size:
    if . >= 1048576 then "\(. / 1048576) MiB" elif . >= 1024 then "\(. / 1024) KiB" else "\(.) B" end;

def quantile($fraction): sort | .[(length - 1) * $fraction | round];

def line: "| " + join(" | ") + " |";
def heading: line, (map("---") | line);

def peer_name: .libraries.mpi.version | sub(" v"; " ");

def verdict($ratio; $target):
    if $ratio >= $target.goal then "goal" elif $ratio >= $target.required then "met" else "missed" end;

# The runs against two peers are minutes apart, and the machine may change between them. Only the
# ratio is paired, so the faster peer is the one that leaves plait the lower ratio.
def against_faster_peer: min_by(.ratio.p50);
