//! Generates `page/types.d.ts` from the types that are serialised into the page.
//!
//! The file is checked in, so that the page's type checker needs no Rust build. A test fails while
//! the file is stale, and rewrites it if `WARPLENS_UPDATE_TYPES` is set.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::Command;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::{Config, TS, TypeVisitor};
use warplens_analysis::timeline::Kind;
use warplens_analysis::{Location, Profile};
use warplens_testkit::{repository, succeed};

use super::report::Report;
use super::timeline::{self, Drawing};

const TYPES: &str = "crates/export/page/types.d.ts";
const UPDATE: &str = "WARPLENS_UPDATE_TYPES=1 cargo test -p warplens-export --lib";

/// The timeline builds a label as untyped JSON. This is its shape, to which a test holds it.
#[derive(Deserialize, Serialize, TS)]
#[ts(optional_fields)]
pub struct DrawnLabel {
    #[ts(as = "Kind")]
    kind: String,
    name: String,
    subject: Option<String>,
    kernel: Option<usize>,
    color: Option<u32>,
    #[ts(as = "Option<Location>")]
    location: Option<Value>,
    address: Option<String>,
    facts: Option<Vec<(String, String)>>,
    probed: Option<bool>,
    count: u64,
    total_ns: u64,
}

/// The timeline builds a finding's place as untyped JSON too. This is its shape.
#[derive(Deserialize, Serialize, TS)]
pub struct DrawnPlace {
    labels: Vec<u32>,
    example: Option<(u32, u64)>,
    pause: Option<(u64, u64)>,
}

/// Collects the declaration of each type that it visits, and of all that those refer to.
struct Declarations {
    config: Config,
    by_name: BTreeMap<String, (TypeId, String)>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Numbers, strings and containers have no path, and need no declaration.
        if T::output_path().is_none() {
            return;
        }
        let (name, id) = (T::ident(&self.config), TypeId::of::<T::WithoutGenerics>());
        match self.by_name.insert(name.clone(), (id, T::decl(&self.config))) {
            None => T::visit_dependencies(self),
            Some((known, _)) => assert!(known == id, "two types are `{name}`; add a `ts(rename)`"),
        }
    }
}

fn generate() -> String {
    // `JSON.parse` makes a `number` of every integer.
    let config = Config::new().with_large_int("number").with_array_tuple_limit(0);
    let mut declarations = Declarations { config, by_name: BTreeMap::new() };
    declarations.visit::<Report>();
    declarations.visit::<Drawing>();
    let mut text =
        format!("// Generated from the Rust types that src/html serialises, by\n// {UPDATE}\n");
    for (_, declaration) in declarations.by_name.values() {
        text += &format!("\n{}\n", without_comments(declaration));
    }
    // A map may lack any key, and the type checker is to insist that the page allows for it.
    formatted(
        &text
            .replace("[key in string]", "[key in string]?")
            .replace("[key in number]", "[key in number]?"),
    )
}

/// Comments are left out, so that rewording one in Rust does not make the file stale.
fn without_comments(declaration: &str) -> String {
    let parts = declaration.split("\n/**");
    parts.map(|part| part.split_once("*/\n").map_or(part, |(_, code)| code)).collect()
}

fn formatted(text: &str) -> String {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, text).unwrap();
    let mut prettier = Command::new(repository("crates/export/node_modules/.bin/prettier"));
    prettier.arg("--stdin-filepath").arg(repository(TYPES)).stdin(File::open(&input).unwrap());
    String::from_utf8(succeed(&mut prettier).stdout).unwrap()
}

#[test]
fn the_pages_types_are_up_to_date() {
    let (path, generated) = (repository(TYPES), generate());
    if std::env::var_os("WARPLENS_UPDATE_TYPES").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == generated, "{TYPES} is stale; run `{UPDATE}`");
}

#[test]
fn untyped_json_has_its_declared_shape() {
    // Reading a recording may add files to it, so the test reads a copy.
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(repository("crates/export/tests/sample")).unwrap().flatten() {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let profile = Profile::open(copy.path()).unwrap();
    let mut timeline = profile.timeline();
    // Each kernel's label gets every optional field, so that a missing one shows.
    for label in timeline.labels.iter_mut().filter(|label| label.kind == Kind::Kernel) {
        (label.subject, label.address) = (Some("field".into()), Some("app+0x10".into()));
        label.location = Some(Location { file: "app.cu".into(), line: 1, quote: None });
        (label.color, label.is_probed) = (Some(0xff), true);
    }
    let report = Report::new(&profile, &timeline);
    let drawing: Value = serde_json::from_str(&timeline::fit(&timeline, &report)).unwrap();

    let labels = drawing["labels"].as_array().unwrap();
    let label = labels.iter().find(|label| label["kind"] == "kernel").unwrap();
    assert_eq!(&serde_json::to_value(DrawnLabel::deserialize(label).unwrap()).unwrap(), label);
    let place = drawing["places"].as_array().unwrap().iter().find(|it| !it.is_null()).unwrap();
    assert_eq!(&serde_json::to_value(DrawnPlace::deserialize(place).unwrap()).unwrap(), place);
}
