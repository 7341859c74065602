# Turns what network.sh has measured into Markdown. The input is an array of its entries.

include "markdown";

def median_of(f): map(f) | quantile(0.5);

def network_line($title; $target):
    [
        $title, .peer_name, .peer, .plait, (.ratio.p50 | fixed(2)) + "×",
        "\(.ratio.p25 | fixed(2)) to \(.ratio.p75 | fixed(2))",
        $target.words[], verdict(.ratio.p50; $target)
    ] | line;

# "Within 10%" is at most 1.1 times the tool's latency, or at least 0.9 times its bandwidth.
def tool_line:
    .[0] as $row
    | ($row.bytes > 8) as $is_bandwidth
    | def figure: if $is_bandwidth then "\($row.bytes / . / 1e9 | significant) GB/s" else duration end;
    {
        peer_name: $row.tool,
        peer: (median_of(.peer) | figure),
        plait: (median_of(.plait) | figure),
        ratio: (map(.peer / .plait) | {p25: quantile(0.25), p50: quantile(0.5), p75: quantile(0.75)})
    }
    | network_line(
        "\(if $is_bandwidth then "Bandwidth" else "Latency" end), \($row.bytes | size), \($row.title)";
        if $is_bandwidth then {required: 0.9, goal: 0.97} else {required: (1 / 1.1), goal: (1 / 1.03)} end
        + {words: ["within 10%", "within 3%"]});

def allreduces:
    .pml as $pml
    | .allreduce
    | "\(peer_name), \(if $pml == "ob1" then "TCP btl" else "UCX" end)" as $peer_name
    | .job.paths[0] as $path
    | .results[]
    | {
        bytes, ratio, $peer_name, $path,
        peer: (.libraries.mpi.seconds.p50 | duration),
        plait: (.libraries.plait.seconds.p50 | duration)
      };

def allreduce_line:
    network_line("Allreduce, \(.bytes | size), \(.path.transport), \(.path.provider)";
                 {required: 1, goal: 1.5, words: ["1×", "1.5×"]});

"Over TCP on loopback, two ranks on two cores. Above 1×, plait is faster:", "",
(["What", "Against", "Peer", "plait", "Ratio", "Spread", "Required", "Goal", "Verdict"] | heading),
(map(select(.tool)) | group_by([.title, .bytes])[] | tool_line),
(map(select(.allreduce) | allreduces) | group_by(.bytes)[] | against_faster_peer | allreduce_line),
(.[].skipped | values | "", "Not measured, \(.)")
