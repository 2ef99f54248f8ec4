//! What probes measure, as events.

use std::sync::atomic::Ordering;

use warplens_probe::{Aggregate, Layout, Reading, Touches};
use warplens_record::{
    Counts, Event, Footprint, Frame, KernelId, LinearBuckets, LossKind, Output, OutputFormat,
    Outputs, ProbeRecord, Ratio, Readings, Site, Sites, SitesId,
};

use super::Prober;
use super::launch::Part;
use super::sampling::Work;

/// The most values and records that a process keeps, so that a report fits in memory.
const MAX_ROWS: u64 = 4 << 20;

pub fn layout(prober: &Prober, kernel: KernelId, layout: &Layout) -> SitesId {
    let frame = |frame: &warplens_probe::Frame| Frame {
        file: prober.sink.writer.intern(&frame.file),
        line: frame.line,
    };
    let frames = |frames: &Vec<_>| frames.iter().map(frame).collect();
    let metrics: Vec<_> =
        layout.metrics.iter().map(|metric| prober.sink.writer.intern(metric)).collect();
    let sites = layout
        .sites
        .iter()
        .map(|site| Site { metric: metrics[site.metric], frames: frames(&site.frames) })
        .collect();
    let id = SitesId(prober.sink.next_id());
    prober.sink.record(Event::Sites(Sites {
        id,
        kernel,
        metrics,
        sites,
        uncounted: layout.uncounted.clone(),
        footprints: (layout.footprints.iter())
            .map(|footprint| footprint.sites.iter().map(|&site| site as u32).collect())
            .collect(),
    }));

    let output = |output: &warplens_probe::Output| Output {
        name: output.name.clone(),
        aggregate: output.aggregate.name().into(),
        scope: output.scope.name().into(),
    };
    let ratio =
        |warplens_probe::Ratio { name, scale, above, below }| Ratio { name, scale, above, below };
    prober.sink.record(Event::Outputs(Outputs {
        sites: id,
        outputs: layout.outputs.iter().map(output).collect(),
        places: layout.places.iter().map(frames).collect(),
        ratios: layout.ratios.iter().cloned().map(ratio).collect(),
        formats: layout.outputs.iter().map(output_format).collect(),
    }));
    id
}

fn output_format(output: &warplens_probe::Output) -> OutputFormat {
    let buckets = match output.aggregate {
        Aggregate::LinearHistogram(it) => {
            Some(LinearBuckets { range: it.range(), count: it.count, is_whole: it.is_whole })
        }
        _ => None,
    };
    OutputFormat { float_values: output.float_values, buckets }
}

fn footprint(touches: Touches) -> Footprint {
    let Touches { all, first, lanes_in_bank, lanes_at_address, lowest, highest } = touches;
    Footprint {
        touches: all,
        first_touches: first,
        lanes_in_bank,
        lanes_at_address,
        lowest,
        highest,
    }
}

pub fn launch(prober: &Prober, part: &Part, totals: &[u64], memory: &[u64]) {
    let (call, layout, sites) = (part.id, &part.twin.layout, part.twin.sites);
    let probed_blocks = part.sample.map_or(part.blocks, |_| layout.sampled_blocks(totals));
    let values = layout.decode_with_memory(totals, memory);
    if let Some(feedback) = &part.feedback {
        let work = Work::of(layout, &values, probed_blocks);
        prober.budget.spend_on_instructions(work.instructions() * probed_blocks as f64);
        feedback.give(work);
    }
    let footprints =
        layout.footprints.iter().map(|it| footprint(it.read(layout, totals))).collect();
    prober.sink.record(Event::Counts(Counts { call, sites, probed_blocks, values, footprints }));

    let warplens_probe::Readings { values, records, dropped } = layout.read(totals, memory);
    for (what, count) in dropped {
        prober.sink.lose(LossKind::Other, what, count);
    }
    let count = (values.len() + records.len()) as u64;
    if count == 0 {
        return;
    }
    if prober.rows.fetch_add(count, Ordering::Relaxed) >= MAX_ROWS {
        return prober.sink.lose(
            LossKind::Other,
            "probe values and records past the limit for a process",
            count,
        );
    }
    let value = |Reading { output, place, key, bucket, value }| warplens_record::Reading {
        output: output as u32,
        place: place.map(|place| place as u32),
        key,
        bucket,
        value,
    };
    let record = |warplens_probe::Record { output, place, block, thread, values }| ProbeRecord {
        output: output as u32,
        place: place as u32,
        block,
        thread,
        values,
    };
    let (values, records) =
        (values.into_iter().map(value).collect(), records.into_iter().map(record).collect());
    prober.sink.record(Event::Readings(Readings { call, sites, values, records }));
}
