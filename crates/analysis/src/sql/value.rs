//! Values on their way into SQLite and out of it.

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Result, Row, ToSql};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
}

impl ToSql for Value {
    fn to_sql(&self, target: Assign) -> Result<()> {
        match self {
            Self::Null => ValueRef::Null.to_sql(target),
            Self::Integer(integer) => integer.to_sql(target),
            Self::Real(real) => real.to_sql(target),
            Self::Text(text) => text.to_sql(target),
        }
    }
}

pub fn of_row(row: &Row) -> Result<Vec<Value>> {
    let value = |value: ValueRef| match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Value::Text(String::from_utf8_lossy(bytes).into())
        }
    };
    (0..row.as_ref().column_count()).map(|column| row.get_ref(column).map(value)).collect()
}

/// SQLite's integers are signed, so the few that do not fit become reals.
pub struct Unsigned(pub u64);

impl ToSql for Unsigned {
    fn to_sql(&self, target: Assign) -> Result<()> {
        number(self.0).to_sql(target)
    }
}

/// Takes a number or an optional one.
#[inline]
pub fn number<'a>(value: impl Into<Option<u64>>) -> ValueRef<'a> {
    let known =
        |value: u64| value.try_into().map_or(ValueRef::Real(value as f64), ValueRef::Integer);
    value.into().map_or(ValueRef::Null, known)
}

#[inline]
pub fn small<'a>(value: impl Into<Option<u32>>) -> ValueRef<'a> {
    number(value.into().map(u64::from))
}

#[inline]
pub fn text<'a>(value: impl Into<Option<&'a str>>) -> ValueRef<'a> {
    value.into().map_or(ValueRef::Null, |text| ValueRef::Text(text.as_bytes()))
}
