use warplens_analysis::QueryError;

use crate::program::Program;
use crate::{analyse, rows};

#[test]
fn only_one_reading_statement_is_accepted() {
    let program = Program::new();
    let (profile, file) = (analyse(&program), program.finish().join("copy.db"));
    let statements = [
        "DELETE FROM kernels",
        "INSERT INTO skipped VALUES ('k', 'r', 1) RETURNING *",
        "CREATE TEMP TABLE t (x)",
        "PRAGMA writable_schema = 1",
        "SELECT 1; SELECT 2",
        &format!("ATTACH '{}' AS copy", file.display()),
        &format!("VACUUM INTO '{}'", file.display()),
    ];
    for statement in statements {
        let result = profile.query(statement);
        assert!(matches!(result, Err(QueryError::NotASelect)), "{statement}: {result:?}");
    }
    assert!(!file.exists());
}

#[test]
fn recursion_any_case_and_listing_columns_work() {
    let program = Program::new();
    let recursive =
        "WITH RECURSIVE n(i) AS (SELECT count(*) FROM Processes UNION SELECT i + 1 FROM n LIMIT 3)
                     SELECT sum(i) FROM n;";
    assert_eq!(rows(&program, recursive), ["6"]);
    assert_eq!(
        rows(&program, "SELECT name FROM pragma_table_info('skipped')"),
        ["kernel", "reason", "process"]
    );
}

#[test]
fn a_mistake_is_answered_with_the_list_of_views() {
    let error = analyse(&Program::new()).query("SELECT * FROM launches").unwrap_err().to_string();
    assert!(
        error.starts_with("no such table: launches; the views are processes, calls,"),
        "{error}"
    );
}

#[test]
fn a_sqlite_file_holds_every_view_and_replaces_the_old_one_whole() {
    let program = Program::new();
    crate::program::patterns(&program);
    let (profile, directory) = (analyse(&program), tempfile::tempdir().unwrap());
    let path = directory.path().join("file:a ?b.db");
    std::fs::write(&path, "no database").unwrap();
    profile.write_sqlite(&path).unwrap();
    assert!(profile.write_sqlite(directory.path()).is_err());
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);

    let file = rusqlite::Connection::open(path).unwrap();
    for view in ["sqlite_schema", "kernels", "line_metrics", "findings"] {
        let query = format!("SELECT count(*) FROM {view}");
        let count: i64 = file.query_row(&query, [], |row| row.get(0)).unwrap();
        assert!(count > 0);
        assert_eq!(rows(&program, &query), [count.to_string()]);
    }
}
