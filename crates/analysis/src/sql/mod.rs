//! Read-only SQL over a profile, in a database in memory, and the same tables as a file.

mod annotations;
mod openacc;
mod probes;
mod views;

use std::io;
use std::path::Path;

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};

use self::views::{VIEWS, View};
use crate::Profile;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
}

#[derive(Debug)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("a recording is read-only; give one SELECT statement")]
    NotASelect,
    #[error("{0}; the views are {views}", views = view_names())]
    Failed(String),
}

fn view_names() -> String {
    VIEWS.iter().map(|view| view.name).collect::<Vec<_>>().join(", ")
}

impl From<rusqlite::Error> for QueryError {
    fn from(error: rusqlite::Error) -> Self {
        let denied = Some(ErrorCode::AuthorizationForStatementDenied);
        match error {
            rusqlite::Error::MultipleStatement => Self::NotASelect,
            error if error.sqlite_error_code() == denied => Self::NotASelect,
            error => Self::Failed(error.to_string()),
        }
    }
}

impl Profile {
    pub fn query(&self, sql: &str) -> Result<Table, QueryError> {
        // Only the views that the query names are filled, as some have millions of rows.
        let (mut database, lowercase) = (Connection::open_in_memory()?, sql.to_lowercase());
        self.fill(&mut database, |view| lowercase.contains(view))?;
        database.authorizer(Some(allow_reading))?;
        let mut statement = database.prepare(sql)?;
        if statement.column_count() == 0 || !statement.readonly() {
            return Err(QueryError::NotASelect);
        }
        let columns: Vec<_> = statement.column_names().map(String::from).collect();
        let rows = statement.query_map([], |row| {
            (0..columns.len()).map(|column| row.get_ref(column).map(value)).collect()
        })?;
        Ok(Table { rows: rows.collect::<Result<_, _>>()?, columns })
    }

    /// Writes every view as a table of a SQLite file. `path` is replaced in one step, or not at all.
    pub fn write_sqlite(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        // Renaming would replace a device such as `/dev/stdout`.
        if path.metadata().is_ok_and(|present| !present.is_file()) {
            return Err(io::Error::other("a SQLite database must be a regular file"));
        }
        let write = |draft: &Path| {
            let mut database = Connection::open(draft)?;
            database.execute_batch("PRAGMA journal_mode = OFF")?;
            self.fill(&mut database, |_| true)
        };
        crate::replace_file(&path, |draft| write(draft.path()).map_err(io::Error::other))
    }

    /// Creates a table for every view, and gives the wanted ones their rows.
    fn fill(
        &self,
        database: &mut Connection,
        wanted: impl Fn(&str) -> bool,
    ) -> rusqlite::Result<()> {
        let transaction = database.transaction()?;
        for View { name, columns, fill } in VIEWS {
            transaction.execute(&format!("CREATE TABLE {name} ({columns})"), [])?;
            if wanted(name) {
                let blanks = vec!["?"; columns.split(',').count()].join(", ");
                let mut insert =
                    transaction.prepare(&format!("INSERT INTO {name} VALUES ({blanks})"))?;
                fill(self, &mut |row| insert.execute(row).map(drop))?;
            }
        }
        transaction.commit()
    }
}

fn allow_reading(context: AuthContext) -> Authorization {
    match context.action {
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive
        | AuthAction::Pragma { pragma_name: "table_info", .. } => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

fn value(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Value::Text(String::from_utf8_lossy(bytes).into())
        }
    }
}
