//! Contexts. They are names only: all share the device's memory and modules.

use std::cell::RefCell;

use parking_lot::Mutex;

use super::state::{Handle, new_handle, state};
use super::{Error, Status, check_device};
use crate::foreign::{In, Out, export, guard};

const PRIMARY: Handle = 0x1000;

/// The contexts that exist; the primary one is there once for each time it was retained.
static LIVING: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
/// By `CUlimit`: the stack, the `printf` buffer, the heap and four more. None is enforced.
static LIMITS: Mutex<[usize; 7]> = Mutex::new([1024, 1 << 20, 8 << 20, 2, 2048, 64, 0]);

thread_local! {
    static STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

/// Exit handlers make calls after the thread's own stack is gone; they get the primary context.
fn with_stack<T>(action: impl Fn(&mut Vec<Handle>) -> T) -> T {
    STACK
        .try_with(|stack| action(&mut stack.borrow_mut()))
        .unwrap_or_else(|_| action(&mut vec![PRIMARY]))
}

pub(super) fn current() -> Result<Handle, Error> {
    with_stack(|stack| stack.last().copied()).ok_or(Error::INVALID_CONTEXT)
}

fn create(context: Out<Handle>, device: i32) -> Status {
    check_device(device)?;
    let handle = new_handle();
    context.set(handle)?;
    LIVING.lock().push(handle);
    with_stack(|stack| stack.push(handle));
    Ok(())
}

/// The device is reset with its last context.
fn destroy(context: Handle) -> Status {
    let mut living = LIVING.lock();
    let index = living.iter().position(|&known| known == context).ok_or(Error::INVALID_CONTEXT)?;
    living.remove(index);
    if living.is_empty() {
        state().reset();
    }
    Ok(())
}

export! { guard;
    fn cuCtxCreate_v2(context: Out<Handle>, _flags: u32, device: i32) {
        create(context, device)
    }

    fn cuCtxCreate_v3(context: Out<Handle>, _hints: In<u8>, _count: i32, _flags: u32, device: i32) {
        create(context, device)
    }

    fn cuCtxCreate_v4(context: Out<Handle>, _parameters: In<u8>, _flags: u32, device: i32) {
        create(context, device)
    }

    fn cuCtxDestroy_v2(context: Handle) {
        with_stack(|stack| stack.pop_if(|top| *top == context));
        destroy(context)
    }

    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) {
        check_device(device)?;
        LIVING.lock().push(PRIMARY);
        context.set(PRIMARY)
    }

    fn cuDevicePrimaryCtxRelease + "_v2" (device: i32) {
        check_device(device).and_then(|()| destroy(PRIMARY))
    }

    fn cuDevicePrimaryCtxReset_v2(device: i32) {
        check_device(device).map(|()| state().reset())
    }

    fn cuDevicePrimaryCtxSetFlags + "_v2" (device: i32, _flags: u32) {
        check_device(device)
    }

    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) {
        check_device(device)?;
        flags.set(0).and(active.set(LIVING.lock().contains(&PRIMARY).into()))
    }

    fn cuCtxPushCurrent_v2(context: Handle) {
        Error::INVALID_CONTEXT.unless(LIVING.lock().contains(&context))?;
        with_stack(|stack| stack.push(context));
        Ok(())
    }

    fn cuCtxPopCurrent_v2(context: Out<Handle>) {
        context.offer(with_stack(Vec::pop).ok_or(Error::INVALID_CONTEXT)?);
        Ok(())
    }

    fn cuCtxSetCurrent(context: Handle) {
        with_stack(|stack| {
            stack.pop();
            stack.extend((context != 0).then_some(context));
        });
        Ok(())
    }

    fn cuCtxGetCurrent(context: Out<Handle>) {
        context.set(current().unwrap_or(0))
    }

    fn cuCtxGetDevice + "_v2" (device: Out<i32>) {
        current().and_then(|_| device.set(0))
    }

    fn cuCtxGetId(context: Handle, id: Out<u64>) {
        id.set(if context == 0 { current()? } else { context } as u64)
    }

    fn cuCtxGetFlags(flags: Out<u32>) {
        flags.set(0)
    }

    fn cuCtxGetApiVersion(_context: Handle, version: Out<u32>) {
        version.set(3020)
    }

    fn cuCtxSynchronize + "_v2" () {
        state().synchronize()
    }

    fn cuCtxGetLimit(value: Out<usize>, limit: u32) {
        value.set(*LIMITS.lock().get(limit as usize).ok_or(Error::INVALID_VALUE)?)
    }

    fn cuCtxSetLimit(limit: u32, value: usize) {
        *LIMITS.lock().get_mut(limit as usize).ok_or(Error::INVALID_VALUE)? = value;
        Ok(())
    }

    /// A preference that a device may ignore.
    fn cuCtxSetCacheConfig(_preference: u32) {
        Ok(())
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) {
        [least, greatest].into_iter().for_each(|bound| bound.offer(0));
        Ok(())
    }
}
