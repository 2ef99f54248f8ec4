use crate::program::{Program, shape};
use crate::{Sandbox, assert_has};

#[test]
fn csv_is_quoted_and_columns_are_safe_for_a_terminal() {
    let (sandbox, program) = (Sandbox::new(), Program::new());
    program.launch(&program.kernel("a,\"b\"\n\x1b[2J"), shape(12, 32), false, None);
    let sql =
        ["sql", program.finish().to_str().unwrap(), "SELECT name, grid_x, stream FROM kernels"];
    let csv = sandbox.warplens(&[&sql[..], &["--csv"]].concat());
    assert_eq!(csv.stdout, "name,grid_x,stream\n\"a,\"\"b\"\"\n\x1b[2J\",12,\n");
    assert_eq!(
        sandbox.warplens(&sql).stdout,
        "name              grid_x  stream\na,\"b\"\\n\\u{1b}[2J      12    NULL\n"
    );
}

#[test]
fn an_empty_result_has_its_header_and_a_write_fails() {
    let (sandbox, program) = (Sandbox::new(), Program::new());
    let directory = program.finish().to_str().unwrap();
    assert_eq!(
        sandbox.warplens(&["sql", directory, "SELECT kernel FROM skipped", "--csv"]).stdout,
        "kernel\n"
    );
    let write = sandbox.warplens(&["sql", directory, "DROP TABLE kernels"]);
    assert_eq!(write.code, Some(1));
    assert_has(&write.stderr, "read-only");
    assert_eq!(std::fs::read_dir(directory).unwrap().count(), 2);
}

#[test]
fn no_name_becomes_a_formula_in_csv_and_numbers_stay_numbers() {
    let (sandbox, program) = (Sandbox::new(), Program::new());
    for name in ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=A1", "=\"a\",1", "<b>a=b</b>"] {
        program.launch(&program.kernel(name), shape(1, 32), false, None);
    }
    let query = "SELECT name, -grid_x AS x, -0.5 AS y FROM kernels ORDER BY call_id";
    let csv = sandbox.warplens(&["sql", program.finish().to_str().unwrap(), query, "--csv"]);
    let names = ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "'\t=A1", "\"'=\"\"a\"\",1\"", "<b>a=b</b>"];
    assert_eq!(csv.stdout, format!("name,x,y\n{},-1,-0.5\n", names.join(",-1,-0.5\n")));
}
