//! Writes a recording's page, or its Perfetto trace if the file does not end in `.html`.

use std::error::Error;
use std::fs::File;
use std::path::Path;

use warplens_analysis::Profile;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, recording, file] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: export DIR FILE".into());
    };
    let export =
        if file.ends_with(".html") { warplens_export::html } else { warplens_export::perfetto };
    Ok(export(&Profile::open(Path::new(recording))?, &mut File::create(file)?)?)
}
