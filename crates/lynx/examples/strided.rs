//! Counts the sectors that a kernel's stores touch at two strides.

use libloading::Library;
use warplens_lynx::{Instrumented, Launch};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A real program would get its context and memory from its own CUDA bindings.
fn allocate(driver: &Library, bytes: usize) -> Result<u64> {
    let (mut context, mut address) = (0usize, 0u64);
    // SAFETY: the signatures are those of `cuda.h`.
    let status =
        unsafe {
            driver.get::<unsafe extern "C" fn(u32) -> u32>(b"cuInit")?(0)
                | driver.get::<unsafe extern "C" fn(*mut usize, u32) -> u32>(
                    b"cuDevicePrimaryCtxRetain",
                )?(&mut context, 0)
                | driver.get::<unsafe extern "C" fn(usize) -> u32>(b"cuCtxSetCurrent")?(context)
                | driver.get::<unsafe extern "C" fn(*mut u64, usize) -> u32>(b"cuMemAlloc_v2")?(
                    &mut address,
                    bytes,
                )
        };
    if status == 0 { Ok(address) } else { Err("no GPU".into()) }
}

fn main() -> Result<()> {
    // SAFETY: the driver is made to be opened at run time.
    let driver = unsafe { Library::new("libcuda.so.1") }?;
    let mut output = allocate(&driver, 1 << 16)?;

    let own_probe = "{ ON_INSTRUCTION: MEM_WRITE: GLOBAL: count(stores); }";
    let module = Instrumented::new(include_str!("strided.ptx"), &["memory", own_probe])?;
    for mut stride in [1u32, 8] {
        let launch = Launch { grid: [1, 1, 1], block: [64, 1, 1], shared_bytes: 0 };
        // SAFETY: `fill` takes a device pointer and a stride, and stays within the allocation.
        let counters = unsafe {
            module.launch("fill", launch, &[(&raw mut output).cast(), (&raw mut stride).cast()])
        }?;
        let total = |name| counters.total(name).ok_or("no such counter");
        println!(
            "stride {stride}: {} stores in {} sectors",
            total("stores")?,
            total("global_store_sectors")?
        );
    }
    Ok(())
}
