//! Compiled twins on disk, so that a second run does not wait for the compiler.

use std::ffi::CString;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::SystemTime;

use twox_hash::XxHash3_128;

use super::Reason;
use crate::cuda::context::Context;
use crate::cuda::driver;
use crate::session::Session;

/// The compiler runs inside the program, and takes a hundred times the text's size in memory.
const MAX_PTX_BYTES: usize = 24 << 20;

pub fn compile(
    session: &Session,
    context: &Context,
    ptx: &str,
    level: Option<u32>,
) -> Result<Vec<u8>, Reason> {
    if ptx.len() > MAX_PTX_BYTES {
        return Err("with probes its PTX is larger than 24 MiB: choose fewer with `--probe`".into());
    }
    let device = &context.device;
    let key = format!(
        "{:?} {} {} {level:?}\n{ptx}",
        driver::version().ok(),
        device.name,
        device.architecture
    );
    let name = format!("{:032x}", XxHash3_128::oneshot(key.as_bytes()));
    let directory = session.settings.cache.as_deref();
    if let Some(compiled) = directory.and_then(|directory| read(&directory.join(&name))) {
        return Ok(compiled);
    }
    let text = CString::new(ptx).map_err(|_| "its PTX holds a NUL byte")?;
    let compiled = driver::compile(&text, level)
        .map_err(|cause| format!("the probed build does not compile: {cause}"))?;
    if let Some(directory) = directory {
        // Without a cache the next run is only slower.
        let _ = write(directory, &name, &compiled);
    }
    Ok(compiled)
}

/// An entry ends with its hash: the driver must never be given a damaged image.
fn read(path: &Path) -> Option<Vec<u8>> {
    let (mut file, mut entry) = (File::open(path).ok()?, Vec::new());
    file.read_to_end(&mut entry).ok()?;
    // The command removes the entries that have gone unused for longest.
    let _ = file.set_modified(SystemTime::now());
    let (compiled, hash) = entry.split_last_chunk()?;
    (XxHash3_128::oneshot(compiled).to_le_bytes() == *hash).then(|| compiled.to_vec())
}

fn write(directory: &Path, name: &str, compiled: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(compiled)?;
    file.write_all(&XxHash3_128::oneshot(compiled).to_le_bytes())?;
    file.persist(directory.join(name))?;
    Ok(())
}
