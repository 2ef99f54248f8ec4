//! For `#[serde(with)]` on a column whose rows are not plain bytes, which are then encoded one by one.

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Column;

pub fn serialize<T: Copy + Serialize, S: Serializer>(
    column: &Column<T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(column)
}

pub fn deserialize<'de, T: Copy + Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Column<T>, D::Error> {
    deserializer.deserialize_seq(RowVisitor(Column::new()))
}

struct RowVisitor<T: Copy>(Column<T>);

impl<'de, T: Copy + Deserialize<'de>> Visitor<'de> for RowVisitor<T> {
    type Value = Column<T>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut rows: A) -> Result<Column<T>, A::Error> {
        while let Some(row) = rows.next_element()? {
            self.0.push(row);
        }
        Ok(self.0)
    }
}
