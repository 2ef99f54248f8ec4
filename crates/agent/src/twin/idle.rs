//! Waits until a context is idle enough to load a module, as loading one waits for the device.

use std::time::Duration;

use parking_lot::Mutex;

use crate::cuda::{Context, IdleWatch};

const FIRST_TIMEOUT: Duration = Duration::from_secs(2);
const LEAST_TIMEOUT: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct IdleWait(Mutex<IdleWatch>);

impl IdleWait {
    /// Whether a module can be loaded now.
    pub fn wait(&self, context: &Context) -> bool {
        if !context.may_block() {
            return true;
        }
        let mut watch = self.0.lock();
        // A program that does this in a loop must not pay the full wait each time.
        let timeout = (FIRST_TIMEOUT / 10u32.saturating_pow(watch.timeouts)).max(LEAST_TIMEOUT);
        watch.wait(context.handle, timeout)
    }
}
