//! The headline, and where the time went.

use warplens_analysis::Summary;

use super::{WIDTH, text};
use crate::terminal::BOLD;
use crate::units::{about, bytes, count, duration, percent};

const MAX_CALLS: usize = 4;
const EMULATED: &str =
    "  The device was emulated on the CPU: there are no times, and all is ranked by counts.";

pub fn headline(summary: &Summary) -> String {
    let program = summary.command.first().and_then(|program| program.rsplit('/').next());
    let mut parts = vec![format!("{BOLD}{}{BOLD:#}", text::clip(program.unwrap_or("?"), 24))];
    parts.extend(if summary.emulated {
        Some("emulated".into())
    } else {
        summary.time.wall_ns.map(duration)
    });
    let captured_ns = summary.time.captured_ns.filter(|_| !summary.emulated);
    parts.extend(captured_ns.map(|ns| format!("{} captured", duration(ns))));
    if summary.processes > 0 {
        let whole_ns = captured_ns.or(summary.time.wall_ns).filter(|&ns| ns > 0);
        let times = summary.time.gpu_busy_ns.zip(whole_ns);
        parts.extend(times.map(|(busy, wall)| {
            let share = percent(busy.min(wall) as f64 / wall as f64);
            format!("GPU busy {}", about(summary.estimated_launches > 0, share))
        }));
        parts.push(count(summary.launches, "launch", "launches"));
        parts.push(format!("{} copied", bytes(summary.copied_bytes)));
    }
    if summary.processes > 1 {
        parts.push(format!("{} processes", summary.processes));
    }
    parts.join("   ")
}

/// The GPU and the host work at the same time, so each has its own line.
pub fn section(summary: &Summary) -> Vec<String> {
    if summary.emulated {
        return vec![headline(summary), EMULATED.into()];
    }
    let time = &summary.time;
    let device = [
        ("kernels", summary.launches, time.kernels_ns, summary.estimated_launches > 0),
        ("copies", summary.copies, time.copies_ns, false),
        ("memsets", summary.memsets, time.memsets_ns, false),
    ];
    let device =
        device.into_iter().filter(|&(_, count, ..)| count > 0).map(|(name, _, ns, estimated)| {
            let time = ns.map_or("not timed".into(), |ns| about(estimated, duration(ns)));
            format!("{name} {time}")
        });
    let host = [
        ("driver calls", time.driver_ns),
        ("warplens itself", time.overhead_ns.filter(|&ns| ns > 0)),
        ("everything else", time.other_host_ns),
    ];
    let host = host.into_iter().filter_map(|(name, ns)| Some(format!("{name} {}", duration(ns?))));
    let calls = time.calls.iter().take(MAX_CALLS).map(|call| {
        format!("{} ×{} {}", text::clip(&call.name, 32), call.count, duration(call.total_ns))
    });
    let rows = [row("on the GPU", device), row("meanwhile, host", host), row("top calls", calls)];
    std::iter::once(headline(summary)).chain(rows.into_iter().flatten()).collect()
}

/// As many of the items as fit on a line.
fn row(label: &str, mut items: impl Iterator<Item = String>) -> Option<String> {
    let mut line = format!("  {label:17}{}", items.next()?);
    for item in items {
        if line.chars().count() + 3 + item.chars().count() > WIDTH {
            break;
        }
        line = format!("{line}   {item}");
    }
    Some(line)
}
