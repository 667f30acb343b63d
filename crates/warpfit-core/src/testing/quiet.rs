//! Catches a panic that is expected, without printing it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::thread;

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
}

/// As `catch_unwind`. The program's own hook still sees every other panic, on every thread.
pub fn catch_quietly<T>(call: impl FnOnce() -> T) -> thread::Result<T> {
    static WRAP_THE_HOOK: Once = Once::new();
    if !thread::panicking() {
        WRAP_THE_HOOK.call_once(|| {
            let own = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !IS_QUIET.get() {
                    own(info);
                }
            }));
        });
    }
    let was_quiet = IS_QUIET.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    IS_QUIET.set(was_quiet);
    result
}
