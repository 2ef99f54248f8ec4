//! Kernels without tags find their calls by order.

use warplens_record::*;

use crate::program::{Program, RESOURCES, shape};
use crate::rows;

#[test]
fn each_kernel_goes_to_the_next_launch_that_is_like_it() {
    let program = Program::new();
    let (writer, [a, b]) = (program.writer, ["a", "b"].map(|name| program.kernel(name)));
    writer.record(&Event::LaunchesInOrder);
    let called_ns = |id: u64| id * 100_000_000;
    for (id, kernel, blocks) in
        [(1, &a, 1), (2, &b, 1), (3, &a, 2), (4, &a, 1), (5, &a, 1), (6, &a, 1)]
    {
        let (call, name) = (CallId(id), writer.intern("cuLaunchKernel"));
        let shape = shape(blocks, 32);
        writer.record(&Event::Call(Call {
            id: call,
            name,
            start_ns: called_ns(id),
            duration_ns: 9,
            status: 0,
        }));
        writer.record(&Event::Launch(Launch {
            call,
            kernel: kernel.id,
            shape,
            resident_blocks: None,
            probed: false,
        }));
    }
    writer.record(&Event::Correlation { correlation: 16, call: CallId(4) });
    // Reported in any order; the duration says which is which.
    for (correlation, name, blocks, after) in [
        (17, "a", 1, 5),
        (10, "a", 1, 1),
        (11, "__warplens_collect", 1, 1),
        (12, "b spelt otherwise", 1, 2),
        (13, "a", 1, 2),
        (15, "a", 2, 3),
        (16, "a", 1, 4),
    ] {
        let work = Work::Kernel {
            name: writer.intern(name),
            shape: shape(blocks, 32),
            resources: RESOURCES,
        };
        let time_ns = Some((called_ns(after) + 50, correlation.into()));
        writer.record(&Event::Activity(Activity {
            correlation,
            device: 0,
            stream: 7,
            time_ns,
            work,
        }));
    }
    assert_eq!(
        rows(&program, "SELECT call_id, name, end_ns - start_ns FROM kernels ORDER BY 1"),
        ["null a 13", "1 a 10", "2 b 12", "3 a 15", "4 a 16", "5 a 17", "6 a null"]
    );
}
