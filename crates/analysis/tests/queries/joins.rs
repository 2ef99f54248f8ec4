//! The views that are read in place answer as ordinary tables do.

use rusqlite::types::Value;
use warplens_record::*;

use crate::analyse;
use crate::delays::range;
use crate::program::{Program, process, shape};

#[test]
fn joins_and_filters_give_the_rows_of_the_exported_tables() {
    let program = Program::new();
    let kernels = ["a", "B", "7"].map(|name| program.kernel(name));
    for step in 0..60 {
        let [start_ns, _] = program.wait(1);
        program.launch(&kernels[step % 3], shape(7, 32), false, (step % 5 > 0).then_some(50));
        let kind = [TransferKind::Memset, TransferKind::Copy(Direction::ToHost)][step % 2];
        program.transfer(kind, step as u64, Some(9));
        let name = ["a", "b", "7", "07"][step % 4];
        range(&program, None, name, [start_ns, program.wait(0)[0]], Some(step as u64 % 9));
    }
    let other = Writer::create(program.finish(), &process()).unwrap();
    let call = Call::new(CallId(5), other.intern("cuInit"), CallClass::StartUp);
    other.record(&Timed::Call(call).lasting(3, 4));
    other.finish();

    let (profile, directory) = (analyse(&program), tempfile::tempdir().unwrap());
    profile.write_sqlite(&directory.path().join("db")).unwrap();
    let tables = rusqlite::Connection::open(directory.path().join("db")).unwrap();
    for source in [
        "kernels a JOIN calls b USING (process, call_id)",
        "calls a LEFT JOIN kernels b USING (call_id)",
        "calls a FULL JOIN copies b USING (process, call_id)",
        "calls a JOIN memsets b ON b.call_id = a.call_id + 2",
        "calls a JOIN calls b ON b.call_id = a.call_id * 1.0",
        "calls a JOIN calls b ON b.call_id = a.call_id || ''",
        "kernels a CROSS JOIN ranges b USING (name)",
        "kernels a CROSS JOIN ranges b ON a.name = b.name COLLATE NOCASE",
        "kernels a CROSS JOIN ranges b ON b.name = a.grid_x",
        "kernels a CROSS JOIN ranges b ON b.payload = a.grid_x",
        "kernels a CROSS JOIN kernels b ON b.stream IS a.stream",
        "kernels a JOIN ranges b ON a.start_ns BETWEEN b.start_ns AND b.end_ns",
        "calls a JOIN calls b ON b.rowid = a.rowid + 1",
        "calls a JOIN kernels b ON b.rowid = a.rowid / 2.0",
        "calls a JOIN ranges b ON b.rowid = a.rowid || ''",
        "calls a CROSS JOIN ranges b ON b.process = a.process AND b.name = '7'",
        "calls a CROSS JOIN ranges b ON b.process = a.process AND b.name = 7",
        "processes a JOIN calls b USING (process)",
        "calls a JOIN calls b ON a.process = 2 AND b.process = '1'",
        "calls a JOIN calls b ON b.process IN (0, 2, 3) AND a.call_id IN (4, 5, 6)",
        "calls a JOIN copies b ON b.call_id = a.call_id OR b.bytes = a.call_id",
    ] {
        let query = format!("SELECT count(*), sum(a.start_ns), sum(b.start_ns) FROM {source}");
        let expected: (i64, Value, Value) =
            tables.query_row(&query, [], |row| row.try_into()).unwrap();
        let found = &profile.query(&query).unwrap().rows[0];
        assert!(expected.0 > 0, "{source}");
        assert_eq!(
            format!("{found:?}"),
            format!("{:?}", [expected.0.into(), expected.1, expected.2]),
            "{source}"
        );
    }
}

#[test]
fn a_join_looks_rows_up_by_its_constants_and_by_rowid() {
    let program = Program::new();
    let kernel = program.kernel("k");
    (0..100).for_each(|_| _ = program.launch(&kernel, shape(7, 32), false, Some(50)));
    let profile = analyse(&program);
    let plan = |condition: &str| {
        let query = format!(
            "EXPLAIN QUERY PLAN SELECT 1 FROM kernels a CROSS JOIN kernels b ON {condition}"
        );
        format!("{:?}", profile.query(&query).unwrap().rows.last())
    };
    // The number has a bit for each field in the index.
    assert!(plan("b.process = a.process AND b.name = 'k'").contains("INDEX 17:"));
    assert!(plan("b.rowid = a.rowid + 1").contains("INDEX -1:"));
}
